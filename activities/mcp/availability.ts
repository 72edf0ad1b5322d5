import { Fault } from './error.ts';

/** Long enough for a server that is back to serve the very call that finds it so. */
const RECHECK_WAIT_MS = 1_000;
/** A failure is remembered for a multiple of the time that it took, so one that costs nothing delays no recovery. */
const PAUSE_FACTOR = 10;
const MAX_PAUSE_MS = 5_000;

/** Keeps an optional server that is down or slow from holding up every caller. */
export class Availability<T> {
  readonly #firstWaitMs: number;
  /** The one attempt under way, as callers see it: it rejects once they have waited enough, while the work goes on. */
  #attempt?: Promise<T>;
  /** Set from a failure until the next success. */
  #outage?: { fault: Error; recheckAt: number };

  constructor(firstWaitMs: number) {
    this.#firstWaitMs = firstWaitMs;
  }

  check(work: () => Promise<T>): Promise<T> {
    if (this.#attempt) return this.#attempt;
    const startedAt = performance.now();
    const outage = this.#outage;
    if (outage && startedAt < outage.recheckAt) return Promise.reject(outage.fault);

    const waitMs = outage ? Math.min(RECHECK_WAIT_MS, this.#firstWaitMs) : this.#firstWaitMs;
    this.#attempt = new Promise<T>((resolve, reject) => {
      const late = (): Fault => new Fault(`no answer within ${waitMs} ms`, { isPassing: true, delivery: 'unsent' });
      const timer = setTimeout(() => reject(outage?.fault ?? late()), waitMs);
      work().then(
        (value) => {
          clearTimeout(timer);
          this.#attempt = this.#outage = undefined;
          resolve(value);
        },
        (fault: Error) => {
          clearTimeout(timer);
          const now = performance.now();
          this.#attempt = undefined;
          this.#outage = { fault, recheckAt: now + Math.min(PAUSE_FACTOR * (now - startedAt), MAX_PAUSE_MS) };
          reject(fault);
        },
      );
    });
    return this.#attempt;
  }
}
