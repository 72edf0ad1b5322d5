// What every engine, frozen or not, has in common with the code that picks it. Frozen engines rely on this as it is.
import type { Address } from './messages.ts';
import type { Result } from './types.ts';

/** Today's engine. A release freezes it, and the first change to its commands after that raises the number. */
export const ENGINE = 2;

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
  /** True from the first workflow task after Temporal's Reset. */
  wasReset(): boolean;
  endAfterReset(address: Address): Promise<never>;
}

/** `carried` is what the run before this one handed over. */
export interface Engine {
  runTree(host: EngineHost, input: unknown, carried: unknown): Promise<Result | undefined>;
  runHandle(host: EngineHost, input: unknown, carried: unknown): Promise<void>;
}
