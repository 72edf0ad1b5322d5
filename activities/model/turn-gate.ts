import { ApplicationFailure } from '@temporalio/activity';
import { untilAborted } from '../abort.ts';

/** Lets a fixed number of model calls run at once, first in first out. */
export class TurnGate {
  #running = 0;
  readonly #waiting = new Set<() => void>();

  /** A waiting call holds an activity slot, so only `maxSlots` calls may run or wait. The other slots stay for tools. */
  constructor(
    private readonly maxRunning: number,
    private readonly maxSlots: number,
  ) {}

  /** Resolves to the function that gives the place up. */
  async enter(signal: AbortSignal): Promise<() => void> {
    if (this.#running + this.#waiting.size >= this.maxSlots) {
      throw ApplicationFailure.create({
        message: 'waiting for maxConcurrentTurns',
        category: 'BENIGN',
        nextRetryDelay: 1000,
      });
    }
    if (this.#running < this.maxRunning) this.#running++;
    else await this.#wait(signal);
    return () => this.#leave();
  }

  async #wait(signal: AbortSignal): Promise<void> {
    let admit = (): void => {};
    const admitted = new Promise<void>((resolve) => (admit = resolve));
    this.#waiting.add(admit);
    try {
      await untilAborted(signal, () => admitted);
    } catch (error) {
      // The place may have been handed over in the same moment.
      if (!this.#waiting.delete(admit)) this.#leave();
      throw error;
    }
  }

  #leave(): void {
    const [admit] = this.#waiting;
    if (!admit) return void this.#running--;
    this.#waiting.delete(admit);
    admit();
  }
}
