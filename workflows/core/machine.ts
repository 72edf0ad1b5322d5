// The handle as a state machine with no I/O. Start reading here.
//
// `step` and `verb` take what happened and change the record. `effects` (effects.ts) then lists what to do about it,
// and the outcomes come back as further events.
import type { Order, Report } from '../protocol/messages.ts';
import type { HandleState, Reply } from '../protocol/types.ts';
import type { Verb } from '../protocol/verbs.ts';
import { childOf, hasHook, holdsSlot, idOf, isBusy, least, trace } from './basics.ts';
import { advanceBudget, ceilingOf } from './budget.ts';
import { advanceChildren, hearEnded, hearNotStarted, hearOrderLost, hearReport, hearStarted } from './children.ts';
import { advanceClosing, beginClosing, isClosedForGood } from './closing.ts';
import { releaseSlack } from './leases.ts';
import { dropUnstartedJobs, hearJob, type JobFailure } from './outcomes.ts';
import { hearOrder, hearParentGone } from './parent.ts';
import type { Handle } from './record.ts';
import { advanceRequests, expireRequests, expiryOf } from './requests.ts';
import { advanceSpawns, grantSlots } from './spawn.ts';
import { advanceTurn, enforceDeadlines } from './turn.ts';
import { advanceReplies, takeVerb } from './verbs.ts';

export type Event =
  | { type: 'order'; order: Order }
  | { type: 'report'; report: Report }
  | { type: 'jobDone'; job: number; outcome: unknown }
  | ({ type: 'jobFailed'; job: number } & JobFailure)
  | { type: 'childStarted' | 'childEnded' | 'orderLost'; child: number }
  | { type: 'childNotStarted'; child: number; error: string }
  | { type: 'reportDelivered'; seq: number }
  | { type: 'reportLost' | 'parentGone' | 'timer' }
  /** The record has moved to a new run. No timer, job or news of a child's end comes along. */
  | { type: 'continued' };

function hear(h: Handle, event: Event): void {
  const { parent } = h;
  const child = 'child' in event ? childOf(h, event.child) : undefined;
  const job = 'job' in event ? h.jobs.find(({ id }) => id === event.job) : undefined;
  switch (event.type) {
    case 'order':
      return parent ? hearOrder(h, parent, event.order) : undefined;
    case 'report': {
      const sender = h.children.find((each) => idOf(h, each) === event.report.from);
      return sender && hearReport(h, sender, event.report);
    }
    case 'jobDone':
      return job && hearJob(h, job, event.outcome);
    case 'jobFailed':
      return job && hearJob(h, job, null, event);
    case 'childStarted':
      return child && hearStarted(h, child);
    case 'childNotStarted':
      return child && hearNotStarted(h, child, event.error);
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
    case 'continued':
      for (const each of h.children) each.watched = each.launch !== undefined;
      for (const each of h.jobs) if (each.started) each.again = true;
      return;
    case 'timer':
      return;
  }
}

function stateOf(h: Handle, closed: boolean): HandleState {
  if (closed) return 'closed';
  if (!h.turn?.started) return 'idle';
  // A turn is never seen to go from idle straight to suspended.
  return holdsSlot(h) || h.state === 'idle' ? 'running' : 'suspended';
}

function enter(h: Handle, state: HandleState): void {
  if (state !== h.state) trace(h, `${h.state}→${state}`);
  h.state = state;
}

/** Does everything that the record allows, in an order where each part sees what the ones before it did. */
export function advance(h: Handle): void {
  do {
    advanceBudget(h);
    advanceSpawns(h);
    advanceTurn(h);
    enter(h, stateOf(h, h.state === 'closed'));
    if ((h.task || h.oneShot) && !h.turn) {
      beginClosing(h, h.now + h.shutdownMs);
      // Its limits stand now, so the asks that waited for `onBudget` can be refused.
      advanceTurn(h);
    }
    advanceBudget(h);
    grantSlots(h);
    releaseSlack(h);
    advanceRequests(h);
    advanceChildren(h);
    advanceReplies(h);
    enter(h, stateOf(h, advanceClosing(h)));
    advanceReplies(h);
  } while (dropUnstartedJobs(h));
}

/** Time passes first, so that nothing which comes after a deadline is taken to be in time. */
function at<T>(h: Handle, now: number, act: () => T): T {
  h.now = Math.max(h.now, now);
  enforceDeadlines(h);
  expireRequests(h);
  const result = act();
  advance(h);
  return result;
}

export function step(h: Handle, event: Event, now: number): void {
  at(h, now, () => hear(h, event));
}

/** Takes a verb with any input at all. The returned object has the reply, now or after later steps. */
export function verb(h: Handle, name: Verb, input: unknown, now: number, fallbackKey?: string): { reply?: Reply } {
  return at(h, now, () => takeVerb(h, name, input, fallbackKey));
}

/** When the handle next needs a `timer` event. A handle with nothing to do needs none. */
export function nextTimer(h: Handle): number | null {
  const times = [h.probe?.at];
  const { turn } = h;
  if (turn && !turn.ending) {
    const expiries = turn.calls.map((call) =>
      call.stage === 'asking' ? (expiryOf(call.request) ?? undefined) : undefined,
    );
    times.push(ceilingOf(h).deadline?.at, h.closing?.by, turn.model?.notBefore, ...expiries);
  }
  if (hasHook(h, 'onBudget') && isBusy(h)) {
    times.push(h.deadlineAt ?? undefined);
  }
  return least(times.filter((time) => time !== undefined && time > h.now));
}

/** The workflow can end, once the effects that it has started are done. */
export function isFinished(h: Handle): boolean {
  return isClosedForGood(h) && h.waiters.length === 0 && h.children.length === 0;
}
