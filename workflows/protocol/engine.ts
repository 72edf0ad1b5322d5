// What every engine, frozen or not, has in common with the code that picks it. Frozen engines rely on this as it is.
import type { Address } from './messages.ts';
import type { Result } from './types.ts';

/** Today's engine. A release freezes it, and the first change to its commands after that raises the number. */
export const ENGINE = 2;

/**
 * A worker that cannot go on with a run quotes its patch ids or its record's version in the error. Clients of every
 * version take these words as the sign to ask again, so during a rolling deploy their queries reach a newer worker.
 */
export const NOT_READY = ', for which an older worker is not ready';

/** A later engine, as an earlier one sees it. */
export interface Successor {
  /** The verbs that it takes. */
  verbs: string[];
  /** Whether the run is to move to it. It is false while history from before the successor is replayed. */
  isDue(): boolean;
}

export interface EngineHost {
  /** Null for the newest engine. */
  successor: Successor | null;
  /** What callers are told, from the first workflow task after Temporal's Reset; otherwise null. */
  resetError(): string | null;
  endAfterReset(address: Address, waiters: { replyTo: string; turn?: number }[]): Promise<never>;
}

/** `carried` is what the run before this one handed over. */
export interface Engine {
  runTree(host: EngineHost, input: unknown, carried: unknown): Promise<Result | undefined>;
  runHandle(host: EngineHost, input: unknown, carried: unknown): Promise<void>;
}
