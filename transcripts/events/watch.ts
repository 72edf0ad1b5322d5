// Tells those who wait which part of the log has grown. It asks the store once for all of them.
import { setTimeout as sleep } from 'node:timers/promises';
import type { EventChange, EventStore } from '../../store/events.ts';

interface Listener {
  wants: (change: EventChange) => boolean;
  wake: () => void;
}

export class LogWatch {
  /** Every row up to this number has been committed, and its listeners have been woken. */
  seen = 0;
  /** Counts the times that listeners have been woken. A read that began after the last is as good as a new one. */
  round = 0;
  readonly #listeners = new Set<Listener>();
  #stop: (() => void) | undefined;
  #isFresh = true;
  #isLooking = false;
  #isDue = false;

  /** `withinMs` is how soon a listener should hear of a write, and `restMs` the least time between two looks. */
  constructor(
    private readonly store: EventStore,
    private readonly pace: { withinMs: number; restMs: number },
  ) {}

  /** `wake` may also be called for nothing, as it is when the store fails. Returns what ends the listening. */
  listen(wants: Listener['wants'], wake: () => void): () => void {
    const listener = { wants, wake };
    this.#listeners.add(listener);
    if (!this.#stop) {
      this.#isFresh = true;
      this.#stop = this.store.onWrite(this.#poke, this.pace.withinMs);
      this.#poke();
    }
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#stop?.();
      this.#stop = undefined;
    };
  }

  readonly #poke = (): void => {
    this.#isDue = true;
    if (this.#isLooking) return;
    this.#isLooking = true;
    void (async () => {
      while (this.#isDue && this.#stop) {
        this.#isDue = false;
        await this.#look();
        if (this.pace.restMs > 0) await sleep(this.pace.restMs, undefined, { ref: false });
      }
      this.#isLooking = false;
    })();
  };

  /** What was written while nobody listened is of any size, so a fresh look skips it and wakes everybody. */
  async #look(): Promise<void> {
    let changes: EventChange[] | undefined;
    try {
      if (this.#isFresh) {
        this.#isFresh = false;
        this.seen = await this.store.last();
      } else changes = await this.store.changes(this.seen);
    } catch {
      this.#isFresh = true;
    }
    if (changes?.length === 0) return;
    for (const { seq } of changes ?? []) this.seen = Math.max(this.seen, seq);
    this.round++;
    for (const { wants, wake } of this.#listeners) if (changes?.some(wants) ?? true) wake();
  }
}
