// An activity's heartbeats, and the two reasons for which it can be told to stop.
import { ApplicationFailure, Context } from '@temporalio/activity';

/** What an activity's body knows of its own execution. */
export interface Life {
  signal: AbortSignal;
  attempt: number;
  /** Sent with each heartbeat. */
  details?: () => unknown;
  /** Throws if the worker is stopping or has lost the activity. Then another attempt must go on: it is no interrupt. */
  handOverIfEvicted(): void;
}

export async function living<T>(heartbeatMs: number, body: (life: Life) => Promise<T>): Promise<T> {
  const context = Context.current();
  const life: Life = {
    signal: context.cancellationSignal,
    attempt: context.info.attempt,
    handOverIfEvicted() {
      if (!life.signal.aborted || context.cancellationDetails?.cancelRequested) return;
      throw ApplicationFailure.create({ message: 'the worker gave the call up', category: 'BENIGN' });
    },
  };
  const timer = setInterval(() => context.heartbeat(life.details?.()), heartbeatMs);
  try {
    return await body(life);
  } catch (error) {
    life.handOverIfEvicted();
    throw error;
  } finally {
    clearInterval(timer);
  }
}
