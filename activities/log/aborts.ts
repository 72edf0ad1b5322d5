// An interrupt reaches an activity through the store, sooner than with its next heartbeat. The store only says when to
// ask: the workflow task that wrote the word may yet fail, so it is Temporal that decides.
import type { EventStore } from '../../store/events.ts';
import type { StoreScope } from '../../store/store.ts';
import { hiddenRow } from '../../transcripts/events/rows.ts';
import { LogWatch } from '../../transcripts/events/watch.ts';
import { EVENT_KEY } from '../../workflows/protocol/events.ts';

/** Most activities are over by then, and cost nothing here. */
const WATCH_AFTER_MS = 50;
const PACE = { withinMs: 25, restMs: 25 };

export class Aborts {
  readonly #watch: LogWatch;

  constructor(private readonly store: EventStore) {
    this.#watch = new LogWatch(store, PACE);
  }

  async announce(scope: StoreScope, handle: string, jobs: number[]): Promise<null> {
    const rows = jobs.map((job) => hiddenRow(scope, handle, EVENT_KEY.abort(handle, job)));
    await this.store.append(rows, []);
    return null;
  }

  /** Calls `onAbort` once, if the job's abort is announced. Returns what ends the listening. */
  listen(scope: StoreScope, handle: string, job: number, onAbort: () => void): () => void {
    let isOver = false;
    let unlisten = (): void => {};
    const stop = (): void => {
      isOver = true;
      clearTimeout(timer);
      unlisten();
    };
    const look = async (): Promise<void> => {
      const found = await this.store.find(scope, [EVENT_KEY.abort(handle, job)]).catch(() => []);
      if (found.length === 0 || isOver) return;
      stop();
      onAbort();
    };
    const timer = setTimeout(() => {
      unlisten = this.#watch.listen(
        ({ tree, kind }) => kind === 'hidden' && tree === scope.tree,
        () => void look(),
      );
      void look();
    }, WATCH_AFTER_MS);
    return stop;
  }
}
