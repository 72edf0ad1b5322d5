// The handle as a state machine with no I/O. Start reading here.
//
// `step` and `verb` take what happened and change the record. `effects` (effects.ts) then lists what to do about it,
// and the outcomes come back as further events.
import type { Order, Report } from '../protocol/messages.ts';
import type { HandleState, Reply } from '../protocol/types.ts';
import type { Verb } from '../protocol/verbs.ts';
import { advanceAppeals } from './budget/appeals.ts';
import { releaseSlack } from './budget/leases.ts';
import { ceilingOf, lastDeadline, workEndsAt } from './budget/limits.ts';
import { mayAppeal } from './budget/pools.ts';
import { advanceChildren, hearEnded, hearOrderLost, hearReport, hearStarted } from './children/children.ts';
import { advanceSpawns, grantSlots } from './children/spawn.ts';
import { advanceCommissions } from './commissions/commissions.ts';
import { advanceLog } from './log.ts';
import { dropUnstartedJobs, failChild, hearChildEnd, hearJob, type JobFailure } from './outcomes.ts';
import { hearOrder, hearParentGone } from './parent/orders.ts';
import { childOf, holdsSlot, idOf, isBusy, isClosedForGood, isSingleTurn, trace } from './record/access.ts';
import { allCalls } from './record/calls.ts';
import { least } from './record/lists.ts';
import { endingOf, hasStarted } from './record/phase.ts';
import type { HandleRecord } from './record/record.ts';
import { expireRequests, expiryOf } from './requests/answers.ts';
import { advanceRequests } from './requests/requests.ts';
import { hearStay } from './turn/calls.ts';
import { graceEndsAt } from './turn/steering.ts';
import { enforceDeadlines } from './turn/stop.ts';
import { advanceTurn, launchTask } from './turn/turn.ts';
import { advanceClosing, beginClosing, requestClose } from './verbs/closing.ts';
import { advanceReplies, takeVerb } from './verbs/verbs.ts';
import { canFireWakes, fireWakes } from './verbs/wakes.ts';

export type Event =
  | { type: 'order'; order: Order }
  | { type: 'report'; report: Report }
  | { type: 'jobDone'; job: number; outcome: unknown }
  | ({ type: 'jobFailed'; job: number } & JobFailure)
  | { type: 'childStarted' | 'childEnded' | 'orderLost'; child: number }
  | { type: 'childNotStarted'; child: number; error: string }
  | { type: 'reportDelivered'; seq: number }
  | { type: 'reportLost' | 'parentGone' | 'timer' }
  /** Temporal's Cancel of this workflow, or its Reset of one in the tree. */
  | { type: 'cancelled' | 'reset' }
  /** The record has moved to a new run. No timer, job or news of a child's end comes along. */
  | { type: 'continued' };

function hear(h: HandleRecord, event: Event): void {
  const { parent } = h;
  const child = 'child' in event ? childOf(h, event.child) : undefined;
  const job = 'job' in event ? h.jobs.find(({ id }) => id === event.job) : undefined;
  switch (event.type) {
    case 'order':
      return parent ? hearOrder(h, parent, event.order) : undefined;
    case 'report': {
      const sender = h.children.find((each) => idOf(h, each) === event.report.from);
      const { outcome, closed } = event.report;
      if (!sender || !hearReport(h, sender, event.report)) return;
      if (sender.kept) hearStay(h, sender, event.report);
      else if (closed) hearChildEnd(h, sender, outcome ?? 'the child closed without a result');
      else if (h.turn && outcome && sender.mode === 'relayed') h.turn.relayed = outcome;
      return;
    }
    case 'jobDone':
      return job && hearJob(h, job, event.outcome);
    case 'jobFailed':
      return job && hearJob(h, job, null, event);
    case 'childStarted':
      return child && hearStarted(h, child);
    case 'childNotStarted':
      return child && failChild(h, child, event.error);
    case 'childEnded':
      return child && hearEnded(h, child);
    case 'orderLost':
      return hearOrderLost(h, event.child);
    case 'reportDelivered':
      if (parent) parent.delivered = Math.max(parent.delivered, event.seq);
      return;
    case 'reportLost':
      if (parent) parent.digest = '';
      return;
    case 'parentGone':
      return parent ? hearParentGone(h, parent) : undefined;
    case 'cancelled':
    case 'reset':
      return void requestClose(h, event.type);
    case 'continued':
      for (const each of h.children) each.watched = each.launch !== undefined;
      for (const each of h.jobs) if (each.started) each.again = true;
      return;
    case 'timer':
      return;
  }
}

function stateOf(h: HandleRecord, closed: boolean): HandleState {
  if (closed) return 'closed';
  if (!h.turn || !hasStarted(h.turn)) return 'idle';
  // A turn is never seen to go from idle straight to suspended.
  return holdsSlot(h) || h.state === 'idle' ? 'running' : 'suspended';
}

function enter(h: HandleRecord, state: HandleState): void {
  if (state !== h.state) trace(h, `${h.state}→${state}`);
  h.state = state;
}

/** Does everything that the record allows, in an order where each part sees what the ones before it did. */
export function advance(h: HandleRecord): void {
  do {
    advanceAppeals(h);
    advanceSpawns(h);
    fireWakes(h);
    advanceTurn(h);
    enter(h, stateOf(h, h.state === 'closed'));
    if (isSingleTurn(h) && !h.turn) {
      beginClosing(h, 'finished', h.now + h.shutdownMs);
      // Its limits stand now, so the claims that waited for an appeal can be refused.
      advanceTurn(h);
    }
    advanceCommissions(h);
    advanceAppeals(h);
    grantSlots(h, launchTask);
    releaseSlack(h);
    advanceRequests(h);
    advanceChildren(h);
    advanceReplies(h);
    advanceLog(h);
    enter(h, stateOf(h, advanceClosing(h)));
    advanceReplies(h);
  } while (dropUnstartedJobs(h) || canFireWakes(h));
}

/** Time passes first, so that nothing which comes after a deadline is taken to be in time. */
function at<T>(h: HandleRecord, now: number, act: () => T): T {
  h.now = Math.max(h.now, now);
  enforceDeadlines(h);
  expireRequests(h);
  const result = act();
  advance(h);
  return result;
}

export function step(h: HandleRecord, event: Event, now: number): void {
  at(h, now, () => hear(h, event));
}

/** Takes a verb with any input at all. The returned object has the reply, now or after later steps. */
export function verb(
  h: HandleRecord,
  name: Verb,
  input: unknown,
  now: number,
  fallbackKey?: string,
): { reply?: Reply } {
  return at(h, now, () => takeVerb(h, name, input, fallbackKey));
}

/** When the handle next needs a `timer` event. A handle with nothing to do needs none. */
export function nextTimer(h: HandleRecord): number | null {
  const times = [h.probe?.at, h.log.retryAt, h.wakes.find(({ at }) => at > h.now)?.at];
  const { turn } = h;
  const isAtWork = turn && !endingOf(turn);
  if (isAtWork || h.background.length > 0) times.push(ceilingOf(h).deadline?.at, h.closing?.by);
  if (isAtWork)
    times.push(
      lastDeadline(h)?.at,
      graceEndsAt(turn),
      turn.phase.name === 'modelDue' ? turn.phase.notBefore : undefined,
    );
  for (const each of [...allCalls(h).map(([, call]) => call), ...h.commissions.asking]) {
    if ('request' in each) times.push(expiryOf(each.request) ?? undefined);
  }
  if (mayAppeal(h) && isBusy(h)) times.push(workEndsAt(h) ?? undefined);
  return least(times.filter((time) => time !== undefined && time > h.now));
}

/** The workflow can end, once the effects that it has started are done. */
export function isFinished(h: HandleRecord): boolean {
  const unsent = h.waiters.length + h.commissions.outbox.length + h.log.outbox.length + h.jobs.length;
  return isClosedForGood(h) && unsent === 0 && h.children.length === 0;
}
