// The workflow around the core: it performs effects, keeps one timer, and chooses when to continue as new.
import {
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  setCurrentDetails,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { effects } from '../core/effects.ts';
import { isFinished, nextTimer } from '../core/machine.ts';
import type { HandleRecord } from '../core/record/record.ts';
import { jsonBytes } from '../protocol/text.ts';
import { type Carried, deflated, fits, withVerbs } from './carry.ts';
import { detailsOf } from './details.ts';
import { setHandlers, takeSignal } from './handlers.ts';
import { perform } from './perform.ts';
import type { WorkflowRun } from './workflow-run.ts';

const MiB = 1024 * 1024;
const YEAR_MS = 365 * 86_400_000;
/** A workflow task of over 4 MB terminates the workflow, and one more effect can add a little over 1 MiB. */
const TASK_BYTES = MiB;
const SENDS_IN_FLIGHT = 100;
/** For a server that never suggests a new run. */
const LONG_HISTORY_EVENTS = 8000;
/** A run can have 2,000 Updates, 10,000 signals, 51,200 events and 50 MiB. */
const NEAR_HARD_LIMITS = { updates: 1900, signals: 9000, events: 40_000, bytes: 40 * MiB };
const LULL = { ms: 250, tries: 8 };

function keepTimer(run: WorkflowRun): (at: number | null) => void {
  let armed: { at: number; scope: CancellationScope } | null = null;
  return (at) => {
    if (at === (armed?.at ?? null)) return;
    // A timer that is due is left to fire. The time-skipping server sticks if one is cancelled just as it fires.
    if (armed && armed.at > Date.now()) armed.scope.cancel();
    armed = null;
    if (at === null) return;
    const timer = (armed = { at, scope: new CancellationScope() });
    const fire = (): void => {
      if (armed === timer) armed = null;
      run.step({ type: 'timer' });
    };
    timer.scope.run(() => sleep(Math.min(Math.max(1, at - Date.now()), YEAR_MS))).then(fire, () => {});
  };
}

/** Performs effects until the workflow task is full. The rest stay in the record for a later one. */
function batchEffects(run: WorkflowRun): () => void {
  let task = { historyLength: 0, bytes: 0 };
  return () => {
    const { historyLength } = workflowInfo();
    if (historyLength !== task.historyLength) task = { historyLength, bytes: 0 };
    if (task.bytes > TASK_BYTES || run.sends >= SENDS_IN_FLIGHT) return;
    for (const effect of effects(run.h)) {
      perform(run, effect);
      task.bytes += jsonBytes(effect);
      if (task.bytes > TASK_BYTES) return run.send(() => sleep(1));
      if (run.sends >= SENDS_IN_FLIGHT) return;
    }
  };
}

/**
 * A long history or an earlier engine is left behind at the next moment without a job or an Update in flight; until then all goes on as
 * usual. Only next to Temporal's hard limits is that moment forced. The next run then starts the jobs again, and the
 * store keeps them from doing anything twice.
 */
function wantsNewRun(run: WorkflowRun): boolean {
  const { continueAsNewSuggested, historyLength, historySize, cronSchedule } = workflowInfo();
  const { updates, signals, events, bytes } = NEAR_HARD_LIMITS;
  const forced = run.updates >= updates || run.signals >= signals || historyLength >= events || historySize >= bytes;
  // The next run would have no cron schedule.
  const calm = !cronSchedule && run.jobs.size === 0 && !run.hasUnansweredUpdates && !run.h.closing;
  return forced || (calm && (continueAsNewSuggested || historyLength >= LONG_HISTORY_EVENTS || run.mustMove));
}

/** Null if the record is too large, which puts the new run off until it has shrunk. */
function nextRunInput({ h, deferred, retryInput }: WorkflowRun): [unknown, Carried] | null {
  for (const pack of [(whole: HandleRecord): Carried => whole, deflated]) {
    const input: [unknown, Carried] = [retryInput, withVerbs(pack(h), deferred)];
    if (fits(input)) return input;
  }
  return null;
}

/**
 * The server refuses a new run if an event came during the workflow task, and the worker then replays the whole history.
 * Quick tasks make that likely, so no more are started until their reports have died down. Returns whether to wait.
 */
function awaitLull(run: WorkflowRun): () => boolean {
  let [tries, signals] = [0, -1];
  return () => {
    const { running, finished } = run.h.commissions;
    if (running.length + finished.length === 0 || signals === run.signals || ++tries > LULL.tries) return false;
    signals = run.signals;
    run.send(() => sleep(LULL.ms));
    return true;
  };
}

async function drive(run: WorkflowRun): Promise<void> {
  const { h, host } = run;
  const [setTimer, performEffects, waitsForLull] = [keepTimer(run), batchEffects(run), awaitLull(run)];
  for (;;) {
    await condition(
      () => host.resetError() !== null || (run.changed && (run.hasUnansweredUpdates || allHandlersFinished())),
    );
    if (host.resetError()) return host.endAfterReset({ tree: h.tree, run: h.run, handle: h.id }, h.waiters);
    run.changed = false;
    const input = wantsNewRun(run) && !isFinished(h) && nextRunInput(run);
    if (input) {
      // A signal that is still in flight would be lost.
      if (run.sends === 0 && !waitsForLull()) return continueAsNew(...input);
      continue;
    }
    performEffects();
    setTimer(nextTimer(h));
    setCurrentDetails(detailsOf(h));
    // Taking the effects can be what lets a reply go.
    const wasWaiting = run.hasUnansweredUpdates;
    run.answerUpdates();
    if (wasWaiting && !run.hasUnansweredUpdates) run.changed = true;
    else if (isFinished(h) && run.sends === 0 && run.children.size === 0) return;
  }
}

/** Runs a handle until it has closed, or continues as new. */
export async function driveHandle(run: WorkflowRun, earlier: Carried | null): Promise<void> {
  if (earlier) run.step({ type: 'continued' });
  for (const { verb, input } of earlier && 'record' in earlier ? earlier.verbs : []) takeSignal(run, verb, input);
  setHandlers(run);
  let cancellation: Error | undefined;
  CancellationScope.current().cancelRequested.catch((error: Error) => {
    cancellation = error;
    run.step({ type: 'cancelled' });
  });
  await CancellationScope.nonCancellable(() => drive(run));
  if (cancellation) throw cancellation;
}
