// Writes the events of all of a worker's activities, one transaction at a time, so that more of them make larger
// writes and not more.
import { setTimeout as sleep } from 'node:timers/promises';
import type { EventStore, NewEvent, NewPosition } from '../../store/events.ts';
import { isPassing } from '../../store/faults.ts';

/** Deltas wait for this long after the last write. */
const GAP_MS = 20;
/** After these, the handle writes what matters. */
const RETRY_MS = [50, 200, 500];

export interface Source {
  /** Gives up what it has for the next write. */
  take(): { events: NewEvent[]; position?: NewPosition };
  /** Is told how that write went. */
  written(fault?: Error): void;
}

/** `now` is for what an activity waits for, `soon` for what a reader does, and `later` for the rest. */
export type Urgency = 'now' | 'soon' | 'later';

export class EventWriter {
  readonly #sources = new Set<Source>();
  readonly #chores = new Set<Promise<unknown>>();
  #dueAt = Infinity;
  #lastAt = -Infinity;
  #cancel = (): void => {};
  #writing: Promise<void> | undefined;

  constructor(readonly store: EventStore) {}

  request(source: Source, urgency: Urgency): void {
    this.#sources.add(source);
    const dueAt = { now: 0, soon: this.#lastAt + GAP_MS, later: performance.now() + GAP_MS }[urgency];
    if (dueAt >= this.#dueAt) return;
    this.#dueAt = dueAt;
    this.#arm();
  }

  /** Work that nobody waits for, and that does no harm if it fails. */
  meanwhile(chore: Promise<unknown>): void {
    const settled: Promise<unknown> = chore.catch(() => {}).then(() => this.#chores.delete(settled));
    this.#chores.add(settled);
  }

  async close(): Promise<void> {
    while (this.#writing || this.#sources.size > 0) await (this.#writing ?? this.#start());
    await Promise.all(this.#chores);
  }

  #arm(): void {
    this.#cancel();
    if (this.#writing || this.#dueAt === Infinity) return;
    const ms = this.#dueAt - performance.now();
    if (ms > 0) {
      const timer = setTimeout(() => void this.#start(), ms);
      this.#cancel = () => clearTimeout(timer);
    } else {
      const immediate = setImmediate(() => void this.#start());
      this.#cancel = () => clearImmediate(immediate);
    }
  }

  #start(): Promise<void> {
    this.#cancel();
    const sources = [...this.#sources];
    this.#sources.clear();
    [this.#dueAt, this.#lastAt] = [Infinity, performance.now()];
    return (this.#writing = this.#write(sources).then((fault) => {
      this.#writing = undefined;
      for (const source of sources) source.written(fault);
      this.#arm();
    }));
  }

  async #write(sources: Source[]): Promise<Error | undefined> {
    const taken = sources.map((source) => source.take());
    const [events, positions] = [
      taken.flatMap(({ events }) => events),
      taken.flatMap(({ position }) => position ?? []),
    ];
    for (let tries = 0; events.length + positions.length > 0; tries++) {
      try {
        return void (await this.store.append(events, positions));
      } catch (error) {
        if (!isPassing(error) || tries === RETRY_MS.length) return error as Error;
        await sleep(RETRY_MS[tries]);
      }
    }
    return undefined;
  }
}
