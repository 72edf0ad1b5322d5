// The child's side of the link: orders that come down and reports that go up.
import { WINDOWS } from '../protocol/limits.ts';
import type { OpenRequest, Order, Report } from '../protocol/messages.ts';
import { jsonBytes } from '../protocol/text.ts';
import { holdsSlot, isBusy } from './basics.ts';
import { RESOURCES } from './budget.ts';
import { beginClosing } from './closing.ts';
import { endTurn, interrupt, isInterruptDone } from './ending.ts';
import type { Handle, Uplink } from './record.ts';
import { openVerb } from './replies.ts';
import { hasUnlistedRequests, openRequests, takeAnswer } from './requests.ts';

export function hearOrder(h: Handle, parent: Uplink, order: Order): void {
  if (order.seq <= parent.order.seq) return;
  const interrupted = order.interrupts > parent.order.interrupts;
  // The answers are acted on here and now, so the record need not keep them.
  parent.order = { ...order, answers: [] };
  parent.verdicts = parent.verdicts.filter(({ route }) => order.answers.some((routed) => routed.route === route));
  for (const { route, answer } of order.answers) {
    if (parent.verdicts.some((verdict) => verdict.route === route)) continue;
    parent.verdicts.push({ route, reply: null });
    takeAnswer(h, openVerb(h, 'answer', { route }), answer);
  }
  if (order.abort) endTurn(h, order.abort);
  if (interrupted) {
    interrupt(h, true);
    parent.interrupts.throughTurn = h.counters.turn;
  }
  if (order.closeBy !== undefined) beginClosing(h, order.closeBy);
  // The parent has stopped waiting, so children that callers spawned under this task get no grace.
  if (order.abort) beginClosing(h, h.now);
}

/** With nobody above to grant, confirm or hear anything, the handle closes. */
export function hearParentGone(h: Handle, parent: Uplink): void {
  parent.gone = true;
  beginClosing(h, h.now);
}

function firstRequests(all: OpenRequest[]): OpenRequest[] {
  let bytes = 0;
  return all.filter((open) => (bytes += jsonBytes(open)) <= WINDOWS.reportedRequestBytes);
}

function standing(h: Handle, parent: Uplink): Omit<Report, 'seq'> {
  const all = openRequests(h);
  const requests = firstRequests(all);
  const closed = h.state === 'closed';
  const report: Omit<Report, 'seq'> = {
    run: h.run,
    from: h.id,
    confirm: parent.confirm,
    slot: h.turn?.slot ?? null,
    // A task stays busy until its last report, which saves one between its turn's end and its close.
    busy: isBusy(h) || (h.task !== null && !closed),
    parked: !!h.turn?.pending,
    usage: h.usage,
    returned: {},
    asks: {},
    requests,
    moreRequests: requests.length < all.length || h.children.some(hasUnlistedRequests),
    verdicts: parent.verdicts.flatMap(({ route, reply }) => (reply ? [{ route, reply }] : [])),
    interrupts: parent.interrupts.done,
    closed,
  };
  for (const resource of RESOURCES) {
    const { ask, returned } = h.ledgers[resource];
    if (returned !== 0) report.returned[resource] = returned;
    if (ask) report.asks[resource] = { id: ask.id, amount: ask.amount };
  }
  // A one-shot root shows its agent's pending result as its own.
  if (h.task && (closed || h.task.key === undefined))
    report.outcome = (closed ? h.results[0] : h.turn?.pending)?.outcome;
  return report;
}

/** The part of a report that the parent has to hear of. Usage alone waits, unless the parent may be waiting for it. */
function digestOf(h: Handle, parent: Uplink, report: Omit<Report, 'seq'>): string {
  const { confirm, slot, busy, parked, returned, asks, moreRequests, interrupts, closed } = report;
  const used = RESOURCES.map((each) => (parent.order.leases[each]?.tight || !holdsSlot(h) ? h.usage[each] : 0));
  const requests = report.requests.map(({ request, passed }) => [request.id, passed]);
  const verdicts = report.verdicts.map(({ route }) => route);
  const flags = [busy, parked, moreRequests, closed];
  return JSON.stringify([
    confirm,
    slot,
    flags,
    returned,
    asks,
    used,
    requests,
    verdicts,
    interrupts,
    parent.order.resends,
  ]);
}

/** Notes that the parent knows how a new handle stands, so that the start needs no report. */
export function assumeReported(h: Handle, parent: Uplink): void {
  parent.digest = digestOf(h, parent, standing(h, parent));
}

/** The next report, if one is due. */
export function nextReport(h: Handle, parent: Uplink): Report | null {
  if (parent.gone) return null;
  if (isInterruptDone(h, parent.interrupts.throughTurn)) parent.interrupts.done = parent.order.interrupts;
  const report = standing(h, parent);
  const digest = digestOf(h, parent, report);
  if (digest === parent.digest) return null;
  parent.digest = digest;
  if (report.closed) parent.lastReport ??= parent.seq + 1;
  return { ...report, seq: ++parent.seq };
}
