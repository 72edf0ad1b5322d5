// After continue-as-new, Temporal no longer tells a parent that a child was terminated. So the parent has to look.
import { RESOURCES } from '../../protocol/usage.ts';
import { unspent } from '../budget/leases.ts';
import { ceilingOf } from '../budget/limits.ts';
import { isAtWork } from '../record/calls.ts';
import type { Child, HandleRecord } from '../record/record.ts';

const FIRST_PROBE_MS = 5_000;
const LONGEST_PROBE_MS = 300_000;

function hasYetToResume(h: HandleRecord, { pausedOn }: Child): boolean {
  return !!pausedOn?.some((id) => !Object.values(ceilingOf(h).paused).some((request) => request.id === id));
}

/** Something waits for this child, and Temporal will not tell us if it is terminated. */
function needsProbing(h: HandleRecord, child: Child): boolean {
  if (child.watched || child.stage !== 'live') return false;
  const holds = child.slot.wanted !== null || RESOURCES.some((resource) => unspent(child, resource) > 0);
  const owes =
    child.answers.length > 0 ||
    !!child.kept?.sends.length ||
    child.interruptsDone < child.interrupts ||
    h.closing !== null;
  return (
    holds ||
    owes ||
    hasYetToResume(h, child) ||
    child.abort !== undefined ||
    (!child.parked && child.mode !== 'spawned' && (!child.kept || isAtWork(child)))
  );
}

/** An order to a workflow that has ended fails, so a repeated order is the probe. */
export function advanceProbe(h: HandleRecord): void {
  const suspects = h.children.filter((child) => needsProbing(h, child));
  if (suspects.length === 0) {
    h.probe = null;
    return;
  }
  if (h.probe && h.now < h.probe.at) return;
  const allQuiet = suspects.every((child) => child.quiet);
  for (const child of suspects) {
    if (h.probe && child.quiet) child.orderDue = true;
    child.quiet = true;
  }
  const intervalMs = h.probe && allQuiet ? Math.min(h.probe.intervalMs * 2, LONGEST_PROBE_MS) : FIRST_PROBE_MS;
  h.probe = { at: h.now + intervalMs, intervalMs };
}
