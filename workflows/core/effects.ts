import type { SettledSignal } from '../protocol/commissions.ts';
import type { Scope } from '../protocol/jobs.ts';
import type { HandleInput, Order, Report } from '../protocol/messages.ts';
import { SIGNAL } from '../protocol/names.ts';
import type { WireResult } from '../protocol/queries.ts';
import { nextOrder, retireIfDone, startInput } from './children/children.ts';
import { riderOf, waitsForLog } from './log.ts';
import { advance } from './machine.ts';
import { nextReport } from './parent/reports.ts';
import { childOfJob, idOf } from './record/access.ts';
import { contextOfCall, contextOfChild } from './record/contexts.ts';
import { remove } from './record/lists.ts';
import type { HandleRecord, Job } from './record/record.ts';
import { resultOfTurn } from './turn/results.ts';

export type Effect =
  | { type: 'startJob'; job: Job; scope: Scope }
  | { type: 'cancelJob'; job: number }
  | { type: 'startChild'; child: number; input: HandleInput }
  | { type: 'order'; child: number; to: string; order: Order }
  | { type: 'report'; report: Report }
  | { type: 'result'; to: string; result: WireResult }
  | { type: 'settled'; to: string; signal: string; message: SettledSignal };

/** Ten of the largest fit in a signal. */
const SETTLED_PER_SIGNAL = 10;

function scopeOf(h: HandleRecord, job: Job): Scope {
  const context = job.owner?.kind === 'call' ? contextOfCall(h, job.owner.id) : h.context;
  const own = { tree: h.tree, run: h.run, handle: h.id, agent: h.agent?.name ?? '', context, log: riderOf(h, job) };
  const child = childOfJob(h, job);
  if (!child) return own;
  return { ...own, handle: idOf(h, child), agent: child.agent, context: contextOfChild(h, child) };
}

function* jobEffects(h: HandleRecord): Generator<Effect> {
  for (const job of [...h.jobs]) {
    if (waitsForLog(h, job)) continue;
    if (!job.started || job.again) {
      job.started = true;
      delete job.again;
      job.cancel &&= 'due';
      yield { type: 'startJob', job, scope: scopeOf(h, job) };
    }
    if (job.cancel === 'due') {
      job.cancel = 'sent';
      yield { type: 'cancelJob', job: job.id };
    }
  }
}

function* childEffects(h: HandleRecord): Generator<Effect> {
  for (const child of [...h.children]) {
    if (child.stage === 'due' && child.launch) {
      child.stage = 'starting';
      yield { type: 'startChild', child: child.number, input: startInput(h, child, child.launch) };
    } else if (child.orderDue && (child.stage === 'live' || child.stage === 'closed')) {
      const order = nextOrder(h, child);
      // The last confirmation may be all that this handle's own close was waiting for.
      if (retireIfDone(h, child)) advance(h);
      yield { type: 'order', child: child.number, to: idOf(h, child), order };
    }
  }
}

function* settledEffects({ run, commissions }: HandleRecord): Generator<Effect> {
  for (let first = commissions.outbox[0]; first; first = commissions.outbox[0]) {
    const { replyTo: to, replySignal } = first;
    const others = commissions.outbox.findIndex((each) => each.replyTo !== to || each.replySignal !== replySignal);
    const batch = commissions.outbox.splice(0, Math.min(others < 0 ? Infinity : others, SETTLED_PER_SIGNAL));
    const message = { run, settled: batch.map(({ settled }) => settled) };
    yield { type: 'settled', to, signal: replySignal ?? SIGNAL.settled, message };
  }
}

/**
 * What the handle wants done. The record notes each effect as it is taken, so the caller may stop at any point, and
 * what it left is there the next time, in this run or the next. Many steps between two takes make one message.
 */
export function* effects(h: HandleRecord): Generator<Effect> {
  yield* childEffects(h);
  yield* jobEffects(h);
  yield* settledEffects(h);
  const report = h.parent && nextReport(h, h.parent);
  if (report) yield { type: 'report', report };
  for (const waiter of [...h.waiters]) {
    const result = resultOfTurn(h, waiter.turn);
    if (!result) continue;
    remove(h.waiters, waiter);
    yield { type: 'result', to: waiter.replyTo, result };
  }
}
