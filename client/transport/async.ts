// Cancellable waiting. Nothing started here outlives the promise that it serves.
import { setMaxListeners } from 'node:events';
import pMap from 'p-map';

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const FAN_OUT = 16;

export type Task<T> = (signal: AbortSignal) => Promise<T>;

/** Given to every abort, because the default reason takes a stack trace each time. */
const OUTRUN = new Error('Another task settled first.');

/** Rejects with the signal's reason. Node's own would make an error of it, and most of these sleeps are aborted. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason as Error);
    };
    const onTime = (): void => {
      signal?.removeEventListener('abort', onAbort);
      resolve(ms > LONGEST_TIMER_MS ? sleep(ms - LONGEST_TIMER_MS, signal) : undefined);
    };
    const timer = setTimeout(onTime, Math.min(Math.max(0, ms), LONGEST_TIMER_MS));
    signal?.addEventListener('abort', onAbort);
  });
}

/** Settles as the first of the tasks does, or with the reason of an `outer` signal, and then aborts them all. */
export async function race<T>(tasks: Task<T>[], ...outer: (AbortSignal | undefined)[]): Promise<T> {
  for (const signal of outer) signal?.throwIfAborted();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  let onAbort: (event: Event) => void = () => {};
  const aborted = new Promise<never>((_, reject) => {
    onAbort = ({ target }) => reject((target as AbortSignal).reason as Error);
  });
  for (const signal of outer) signal?.addEventListener('abort', onAbort);
  try {
    return await Promise.race([aborted, ...tasks.map((task) => task(controller.signal))]);
  } finally {
    for (const signal of outer) signal?.removeEventListener('abort', onAbort);
    controller.abort(OUTRUN);
  }
}

/** A task that gives `value()` after a time. */
export function after<T>(ms: number, value: () => T): Task<T> {
  return (signal) => sleep(ms, signal).then(value);
}

/** Pauses that double from `firstMs` to `longestMs`, with jitter so that callers spread out. */
export function backOff(firstMs: number, longestMs: number): Task<void> {
  let ms = firstMs / 2;
  return (signal) => sleep((ms = Math.min(ms * 2, longestMs)) * (0.75 + Math.random() / 2), signal);
}

/** `map` with a bounded number of calls in flight. */
export function mapBounded<T, U>(items: T[], map: (item: T) => Promise<U>): Promise<U[]> {
  return pMap(items, map, { concurrency: FAN_OUT });
}

/** Remembers a ring until somebody has heard it. */
export class Bell {
  #rung = false;
  #listener = (): void => {};

  ring(): void {
    this.#rung = true;
    this.#listener();
  }

  /** Returns whether it had rung. */
  reset(): boolean {
    const rung = this.#rung;
    this.#rung = false;
    return rung;
  }

  heard(): Promise<void> {
    return this.#rung ? Promise.resolve() : new Promise((resolve) => (this.#listener = resolve));
  }
}
