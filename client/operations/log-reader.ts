// Reads the event log a page at a time. The readers of one client share one watch, and those in step share their reads.
import type { EventFilter, EventRow } from '../../store/events.ts';
import { eventsIn, isDelta, type StoredEvent } from '../../transcripts/events/rows.ts';
import { LogWatch } from '../../transcripts/events/watch.ts';
import { after, Bell } from '../transport/async.ts';
import type { Link } from '../transport/link.ts';
import { requireStore, useStore } from './from-store.ts';

const PAGE_ROWS = 100;
const MERGED_CHARS = 16 * 1024;
const PACE = { withinMs: 10, restMs: 0 };

interface Page {
  rows: EventRow[];
  /** No row that the filter lets through lies between the last of these and this number. */
  through: number;
}

interface Shared {
  watch: LogWatch;
  reads: Map<string, Promise<Page>>;
}

const sharedByLink = new WeakMap<Link, Shared>();

function merged(events: StoredEvent[]): StoredEvent[] {
  const result: StoredEvent[] = [];
  for (const event of events) {
    const last = result.at(-1);
    const isSame = last?.type === event.type && last.handle === event.handle && last.run === event.run;
    if (isSame && isDelta(last) && isDelta(event) && last.turn === event.turn && last.text.length < MERGED_CHARS)
      result[result.length - 1] = { ...event, text: last.text + event.text };
    else result.push(event);
  }
  return result;
}

/** Until it is closed, or `signal` aborts, it keeps the process alive. */
export class LogReader {
  /** The last `read` reached the end of the log. */
  isCaughtUp = false;
  /** It sits out any fault that may pass, however long. Once it has waited, it always does. */
  isPatient = false;
  readonly #shared: Shared;
  readonly #bell = new Bell();
  readonly #over = new AbortController();
  #isListening = false;

  constructor(
    private readonly link: Link,
    private readonly filter: EventFilter,
    /** The number of the last row that has been read. */
    private cursor: number,
    private readonly signal?: AbortSignal,
  ) {
    const { events } = requireStore(link, 'events');
    this.#shared = sharedByLink.get(link) ?? { watch: new LogWatch(events, PACE), reads: new Map() };
    sharedByLink.set(link, this.#shared);
  }

  /** The next events, which may be none. */
  async read(): Promise<StoredEvent[]> {
    const wasWoken = this.#bell.reset();
    const options = { signal: this.signal, isPatient: this.isPatient || this.#isListening };
    const { rows, through } = await useStore(this.link, () => this.#page(wasWoken), options);
    const events = rows.flatMap(eventsIn).filter(({ seq }) => seq > this.cursor && seq <= through);
    this.cursor = Math.max(this.cursor, through);
    this.isCaughtUp = rows.length < PAGE_ROWS;
    return merged(events.sort((a, b) => a.seq - b.seq));
  }

  /** Resolves to true when there may be more to read, or to false after `ms`. */
  async waitForMore(ms = Infinity): Promise<boolean> {
    if (!this.isCaughtUp) return true;
    if (!this.#isListening) return this.#listen();
    const heard = (): Promise<boolean> => this.#bell.heard().then(() => true);
    return this.link.race(ms === Infinity ? [heard] : [heard, after(ms, () => false)], this.signal);
  }

  close(): void {
    this.#over.abort();
  }

  /** What was written since the last read rang no bell, so there may be more. */
  #listen(): true {
    const { filter } = this;
    this.#isListening = true;
    const stop = this.#shared.watch.listen(
      ({ tree, kind }) => ('prefix' in filter ? kind === 'lasting' : tree === filter.tree && kind !== 'hidden'),
      () => this.#bell.ring(),
    );
    const closed = (): Promise<unknown> =>
      new Promise((resolve) => this.#over.signal.addEventListener('abort', resolve));
    void this.link.race([closed], this.signal).then(stop, stop);
    return true;
  }

  #page(mayShare: boolean): Promise<Page> {
    const { watch, reads } = this.#shared;
    const key = JSON.stringify([this.filter, this.cursor, watch.round]);
    const known = mayShare && reads.get(key);
    if (known) return known;
    const committed = watch.seen;
    const reading = requireStore(this.link, 'events')
      .events.read(this.filter, this.cursor, PAGE_ROWS)
      .then((rows) => ({ rows, through: rows[PAGE_ROWS - 1]?.seq ?? Math.max(committed, rows.at(-1)?.seq ?? 0) }))
      .finally(() => reads.delete(key));
    reads.set(key, reading);
    return reading;
  }
}
