// An activity's heartbeats, and the two reasons for which it can be told to stop.
import { ApplicationFailure, Context } from '@temporalio/activity';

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
}

export async function withHeartbeats<T>(
  heartbeatMs: number,
  body: (activity: RunningActivity) => Promise<T>,
): Promise<T> {
  const context = Context.current();
  const ahead = Math.max(0, context.info.currentAttemptScheduledTimestampMs - Date.now());
  const activity: RunningActivity = {
    now: () => Date.now() + ahead,
    signal: context.cancellationSignal,
    attempt: context.info.attempt,
    handOverIfEvicted() {
      if (!activity.signal.aborted || context.cancellationDetails?.cancelRequested) return;
      throw ApplicationFailure.create({ message: 'the worker gave the call up', category: 'BENIGN' });
    },
  };
  const timer = setInterval(() => context.heartbeat(activity.details?.()), heartbeatMs);
  try {
    return await body(activity);
  } catch (error) {
    activity.handOverIfEvicted();
    throw error;
  } finally {
    clearInterval(timer);
  }
}
