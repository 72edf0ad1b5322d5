// The events of a handle, a tree or a namespace.
import type { EventFilter } from '../../store/events.ts';
import { publicEvent, type TreeEvent } from '../../transcripts/events/public.ts';
import { eventsIn, isDelta, type StoredEvent } from '../../transcripts/events/rows.ts';
import { scopeOf, TreeStore } from '../../transcripts/tree-store.ts';
import { FAILURE } from '../../workflows/protocol/names.ts';
import { preview } from '../../workflows/protocol/text.ts';
import { refusal } from '../errors.ts';
import { hasFailure } from '../transport/faults.ts';
import type { Link } from '../transport/link.ts';
import type { Target } from '../transport/target.ts';
import type { Source } from './errands.ts';
import { fromLog, requireStore, useStore } from './from-store.ts';
import { checkOptions } from './input.ts';
import { LogReader } from './log-reader.ts';

export interface EventsOptions {
  /** The `cursor` of the last event that you have, or `now`. Default: start with the first. */
  after?: string;
  /** With false, it ends when it has caught up. Default: it waits for more. */
  follow?: boolean;
  /** Ends the loop by throwing the signal's reason. */
  signal?: AbortSignal;
}

/** The rows of a handle and of those below it: in one tree if `run` is given, or else in all of its id. */
export function filterOf({ link, tree, handle, run = '' }: Target & { run?: string }): EventFilter {
  return { ...scopeOf(link.namespace, { tree, run }), handle };
}

/** The events with these keys, in the log's order. */
export async function findEvents(source: Source, keys: string[]): Promise<StoredEvent[]> {
  return ((await fromLog(source, (log, scope) => log.find(scope, keys))) ?? []).flatMap(eventsIn);
}

/** Undefined if what it points to is gone, since its tree is being deleted. */
export async function filledEvent(
  link: Link,
  event: StoredEvent,
  signal?: AbortSignal,
  isPatient = signal !== undefined,
): Promise<TreeEvent | undefined> {
  const store = new TreeStore(requireStore(link, 'events'), { tree: event.tree, run: event.run });
  const fill = (): Promise<TreeEvent> => publicEvent(store, event.tree.slice(link.namespace.length + 1), event);
  if (isDelta(event)) return fill();
  return useStore(link, fill, { signal, isPatient }).catch((error: unknown) => {
    if (!hasFailure(error, FAILURE.missingEntry)) throw error;
    return undefined;
  });
}

/** The number of the log's last row. */
export function lastRow(link: Link, signal?: AbortSignal): Promise<number> {
  return useStore(link, ({ events }) => events.last(), { signal });
}

/** The number of the row that `cursor` names. */
export async function rowOfCursor(link: Link, what: string, cursor: unknown, signal?: AbortSignal): Promise<number> {
  if (typeof cursor !== 'string' || !/^(now|\d{1,15})$/.test(cursor))
    throw refusal({ error: `${what}: after: "${preview(String(cursor), 80)}" is not an event's cursor, as text` });
  const last = await lastRow(link, signal);
  if (cursor === 'now' || Number(cursor) <= last) return cursor === 'now' ? last : Number(cursor);
  const cause = 'it belongs to another store, or this one was restored from a backup';
  throw refusal({ error: `${what}: after: the cursor ${cursor} is past the end of the log, so ${cause}` });
}

async function startOf(link: Link, options: EventsOptions): Promise<number> {
  checkOptions('events', options, ['after', 'follow', 'signal']);
  requireStore(link, 'events');
  const { after = '0', follow = true, signal } = options;
  if (typeof follow !== 'boolean') throw refusal({ error: 'events: follow: expected true or false' });
  return rowOfCursor(link, 'events', after, signal);
}

export function events(
  link: Link,
  filter: EventFilter,
  options: EventsOptions,
): AsyncGenerator<TreeEvent, void, undefined> {
  // `now` is the time of the call, though a generator does nothing until it is read. That is also when it fails.
  const start = startOf(link, options);
  start.catch(() => {});
  return (async function* () {
    const after = await start;
    const { follow = true, signal } = options;
    const reader = Object.assign(new LogReader(link, filter, after, signal), { isPatient: follow });
    try {
      do {
        for (const stored of await reader.read()) {
          signal?.throwIfAborted();
          const event = await filledEvent(link, stored, signal, follow);
          if (event) yield event;
        }
      } while (follow ? await reader.waitForMore() : !reader.isCaughtUp);
    } finally {
      reader.close();
    }
  })();
}
