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
