import { ApplicationFailure } from '@temporalio/activity';
import PQueue from 'p-queue';

/** Lets a fixed number of model calls run at once, first in first out. */
export class TurnGate {
  readonly #queue: PQueue;

  /** A waiting call holds an activity slot, so only `maxSlots` calls may run or wait. The other slots stay for tools. */
  constructor(
    maxRunning: number,
    private readonly maxSlots: number,
  ) {
    this.#queue = new PQueue({ concurrency: maxRunning });
  }

  /** Resolves to the function that lets the next call in. An abort does that too. */
  async enter(signal: AbortSignal): Promise<() => void> {
    if (this.#queue.pending + this.#queue.size >= this.maxSlots) {
      throw ApplicationFailure.create({
        message: 'waiting for maxConcurrentTurns',
        category: 'BENIGN',
        nextRetryDelay: 1000,
      });
    }
    return new Promise((admit, reject) => {
      this.#queue.add(() => new Promise<void>((leave) => admit(leave)), { signal }).catch(reject);
    });
  }
}
