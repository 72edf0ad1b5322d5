// A wake with `before`. The store says where that message is, and the turn that takes the wake goes on from there.
import type { JobOutcome } from '../../protocol/jobs.ts';
import type { Refused, VerbInputs } from '../../protocol/verbs.ts';
import { addJob, closedRefusal, hasJob, newEntryId } from '../record/access.ts';
import type { HandleRecord, VerbRecord } from '../record/record.ts';
import { tell, verbById } from '../record/replies.ts';
import { positionOf } from '../turn/transcript.ts';
import { wakeNow } from './wakes.ts';

/** A wake that overtook the one with `before` would be cut off by it, and the record has no room to keep it in line. */
export function refuseOvertaking(h: HandleRecord): Refused | null {
  if (!hasJob(h, 'branch')) return null;
  return { ok: false, error: `${h.id} is taking a wake with before; send this one when that has its reply` };
}

export function requestRewind(h: HandleRecord, record: VerbRecord, before: string, wake: VerbInputs['wake']): null {
  record.wait = { until: 'branched', wake };
  addJob(h, 'branch', { entry: newEntryId(h), before, ...positionOf(h) }, { kind: 'verb', id: record.id });
  return null;
}

export function hearBranch(h: HandleRecord, verb: number, found: JobOutcome<'branch'>): void {
  const record = verbById(h, verb);
  if (record?.wait?.until !== 'branched') return;
  if (h.closing) return tell(h, record, closedRefusal(h));
  if ('error' in found) return tell(h, record, { ok: false, error: `wake: before: ${found.error}` });

  const { wake } = record.wait;
  const earlierPrompts = [...(h.turn?.drained ?? []), ...h.inbox].filter(({ prompt }) => prompt);
  // If the wake is refused the marks do no harm: only a later one acts on them, and it would set them itself.
  for (const item of [...earlierPrompts, ...(h.turn?.steers ?? [])]) item.droppedBy ??= verb;
  const reply = wakeNow(h, wake, record);
  if (reply) tell(h, record, reply);
  if (reply?.ok === false) return;
  // With no reply yet, the wake has opened a turn that the budget may still refuse.
  if (!reply && h.turn) h.turn.rewindIfRefused = h.rewind ?? null;
  h.rewind = { ...found, verb, ...(!wake.prompt && { onlyForTurn: reply?.turn ?? h.turn?.number }) };
}
