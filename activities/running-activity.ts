// An activity's heartbeats, and the two reasons for which it can be told to stop.
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import type { JobLog } from './log/job-log.ts';

/** Temporal records a cancellation a moment after the store has word of it. */
const ASK_AFTER_MS = [5, 20, 50, 150, 400, 1000];

/** What an activity's body knows of its own execution. */
export interface RunningActivity {
  signal: AbortSignal;
  attempt: number;
  /** The time, which is the server's if that is later, as it is when a test skips time. */
  now(): number;
  /** Sent with each heartbeat. */
  details?: () => unknown;
  /** Throws if the worker is stopping or has lost the activity. Then another attempt must go on: it is no interrupt. */
  handOverIfEvicted(): void;
  /** Asks Temporal a few times whether it is cancelled, without waiting for a heartbeat to be due. */
  expectCancellation(): void;
}

/** The activity of a handle's job. */
export interface RunningJob extends RunningActivity {
  log: JobLog;
}

export async function withHeartbeats<T>(
  heartbeatMs: number,
  body: (activity: RunningActivity) => Promise<T>,
): Promise<T> {
  const context = Context.current();
  const ahead = Math.max(0, context.info.currentAttemptScheduledTimestampMs - Date.now());
  const stop = new AbortController();
  const onCancel = (): void => stop.abort(context.cancellationSignal.reason);
  if (context.cancellationSignal.aborted) onCancel();
  context.cancellationSignal.addEventListener('abort', onCancel);
  let [isOver, isCancelled] = [false, false];

  // The worker's own heartbeats are throttled, so these go through its client.
  async function ask(): Promise<void> {
    for (const ms of ASK_AFTER_MS) {
      await sleep(ms, undefined, { ref: false });
      if (isOver || stop.signal.aborted) return;
      await context.client.activity.heartbeat(context.info.taskToken, activity.details?.()).catch((error: Error) => {
        isCancelled = error.name === 'ActivityCancelledError';
        if (isCancelled) stop.abort(new CancelledFailure('CANCELLED'));
      });
    }
  }
  const activity: RunningActivity = {
    now: () => Date.now() + ahead,
    signal: stop.signal,
    attempt: context.info.attempt,
    handOverIfEvicted() {
      if (!stop.signal.aborted || isCancelled || context.cancellationDetails?.cancelRequested) return;
      throw ApplicationFailure.create({ message: 'the worker gave the call up', category: 'BENIGN' });
    },
    expectCancellation: () => void ask().catch(() => {}),
  };
  const timer = setInterval(() => context.heartbeat(activity.details?.()), heartbeatMs);
  try {
    return await body(activity);
  } catch (error) {
    activity.handOverIfEvicted();
    if (!isCancelled) throw error;
    // Until the worker has heard of the cancellation too, it would report this as a failure.
    context.heartbeat(activity.details?.());
    await context.cancelled.catch(() => {});
    throw error;
  } finally {
    isOver = true;
    clearInterval(timer);
  }
}
