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

/** Settles as `work` does, or rejects at the abort: user code that ignores the signal must not hold a turn up. */
export async function untilAborted<T>(signal: AbortSignal, work: () => T | PromiseLike<T>): Promise<T> {
  signal.throwIfAborted();
  let onAbort = (): void => {};
  const aborted = new Promise<never>((_, reject) => (onAbort = () => reject(signal.reason as Error)));
  signal.addEventListener('abort', onAbort);
  try {
    return await Promise.race([aborted, work()]);
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

/** Like `untilAborted`, with a signal for the work that also aborts after `timeoutMs`. */
export async function withTimeout<T>(
  signal: AbortSignal,
  timeoutMs: number,
  work: (signal: AbortSignal) => T | PromiseLike<T>,
): Promise<T> {
  signal.throwIfAborted();
  // AbortSignal.any would make a second signal, and on Node 20 they are slow to make.
  const either = new AbortController();
  const onAbort = (): void => either.abort(signal.reason);
  signal.addEventListener('abort', onAbort);
  const timer = setTimeout(() => either.abort(new Error(`timed out after ${timeoutMs} ms`)), timeoutMs);
  try {
    return await untilAborted(either.signal, () => work(either.signal));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', onAbort);
  }
}
