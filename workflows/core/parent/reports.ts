// What a handle tells its parent, and when.
import { ENGINE } from '../../protocol/engine.ts';
import { WINDOWS } from '../../protocol/limits.ts';
import type { OpenRequest, Report } from '../../protocol/messages.ts';
import { askerPathOf, pathOf } from '../../protocol/names.ts';
import { jsonBytes } from '../../protocol/text.ts';
import { RESOURCES } from '../../protocol/usage.ts';
import { isRecalled } from '../budget/leases.ts';
import { modeOf } from '../children/spawn.ts';
import { holdsSlot, isBusy, isSingleTurn } from '../record/access.ts';
import type { HandleRecord, ParentLink } from '../record/record.ts';
import { hasUnlistedRequests, openRequests } from '../requests/requests.ts';
import { isInterruptDone } from '../turn/stop.ts';

function firstRequests(all: OpenRequest[]): OpenRequest[] {
  let bytes = 0;
  return all.filter((open) => (bytes += jsonBytes(open)) <= WINDOWS.reportedRequestBytes);
}

function pausedOn(h: HandleRecord): string[] | undefined {
  const shown = new Set(
    [h.turn?.pending?.outcome.pending?.id ?? [], ...h.children.map((child) => child.pausedOn ?? [])].flat(),
  );
  const ids = [...shown].filter((id) => (askerPathOf(h.run, id)?.length ?? Infinity) < pathOf(h.id).length);
  return ids.length > 0 ? ids : undefined;
}

function standing(h: HandleRecord, parent: ParentLink): Omit<Report, 'seq'> {
  const all = openRequests(h);
  const requests = firstRequests(all);
  const closed = h.state === 'closed';
  const report: Omit<Report, 'seq'> = {
    engine: ENGINE,
    run: h.run,
    from: h.id,
    confirm: parent.confirm,
    slot: h.turn?.slot ?? null,
    // A task stays busy until its last report, which saves one between its turn's end and its close.
    busy: isBusy(h) || (isSingleTurn(h) && !closed),
    parked: !!h.turn?.pending,
    pausedOn: pausedOn(h),
    usage: h.usage,
    returned: {},
    asks: {},
    requests,
    moreRequests: requests.length < all.length || h.children.some(hasUnlistedRequests),
    verdicts: parent.answerReplies.flatMap(({ route, reply }) => (reply ? [{ route, reply }] : [])),
    interrupts: parent.interrupts.done,
    closed,
  };
  for (const resource of RESOURCES) {
    const { claim, returned } = h.ledgers[resource];
    if (returned !== 0) report.returned[resource] = returned;
    if (claim) report.asks[resource] = { id: claim.id, amount: claim.amount, least: claim.least, last: claim.last };
  }
  if (h.task?.stays) {
    const outcomes = h.results.flatMap(({ outcome }) => (outcome.turn > (parent.order.heardTurn ?? 0) ? outcome : []));
    report.stay = { outcomes, heardSend: parent.heardSend ?? 0, inTurn: h.turn !== null };
  } else if (h.task && (closed || modeOf(h.task) === 'relayed'))
    report.outcome = (closed ? h.results[0] : h.turn?.pending)?.outcome;
  return report;
}

/** The part of a report that the parent has to hear of. Usage alone waits, unless the parent may be waiting for it. */
function digestOf(h: HandleRecord, parent: ParentLink, report: Omit<Report, 'seq'>): string {
  const { confirm, slot, busy, parked, returned, asks, moreRequests, interrupts, closed } = report;
  const used = RESOURCES.map((each) => (isRecalled(h, each) || !holdsSlot(h) ? h.usage[each] : 0));
  const requests = report.requests.map(({ request, passed }) => [request.id, passed]);
  const routes = report.verdicts.map(({ route }) => route);
  const flags = [busy, parked, moreRequests, closed, report.pausedOn];
  const stay = report.stay && [h.results.at(-1)?.outcome.turn, report.stay.heardSend, report.stay.inTurn];
  return JSON.stringify([
    confirm,
    slot,
    flags,
    returned,
    asks,
    used,
    requests,
    routes,
    interrupts,
    parent.order.resends,
    stay,
  ]);
}

/** Notes that the parent knows how a new handle stands, so that the start needs no report. */
export function assumeReported(h: HandleRecord, parent: ParentLink): void {
  parent.digest = digestOf(h, parent, standing(h, parent));
}

/** The next report, if one is due. */
export function nextReport(h: HandleRecord, parent: ParentLink): Report | null {
  if (parent.gone) return null;
  if (isInterruptDone(h, parent.interrupts.throughTurn)) parent.interrupts.done = parent.order.interrupts;
  const report = standing(h, parent);
  const digest = digestOf(h, parent, report);
  if (digest === parent.digest) return null;
  parent.digest = digest;
  if (report.closed) parent.lastReport ??= parent.seq + 1;
  return { ...report, seq: ++parent.seq };
}
