// Events as rows of the log, and the folding of a reply's deltas into few rows.
import { type EventRow, type EventStore, FOLD_SPAN, type NewEvent } from '../../store/events.ts';
import type { StoreScope } from '../../store/store.ts';
import { EVENT_KEY, type Happening, type WireEvent } from '../../workflows/protocol/events.ts';

/** An event as it was written, with its place in the log. */
export type StoredEvent = Happening & Omit<EventRow, 'body' | 'first' | 'key'> & Pick<WireEvent, 'at' | 'turn'>;

type Delta = Extract<StoredEvent, { type: `${string}-delta` }>;

/** Each delta keeps its own number and time, counted from the row's, so that a cursor among them stays good. */
interface Folded extends Pick<WireEvent, 'at' | 'turn'> {
  type: 'folded';
  deltas: [seq: number, at: number, text: string, isReasoning?: 1][];
}

const LIVE: Happening['type'][] = ['text-delta', 'reasoning-delta', 'text', 'reset', 'tool-progress'];
const FOLD_BYTES = 64 * 1024;
const BYTES_PER_DELTA = 16;

export function rowOf(scope: StoreScope, { key, unless, handle, isCertain, ...event }: WireEvent): NewEvent {
  return {
    ...scope,
    key,
    unless,
    handle,
    kind: LIVE.includes(event.type) ? 'live' : 'lasting',
    body: JSON.stringify(event),
    ...(event.type === 'request' && { opens: true }),
    ...(event.type === 'request-closed' && { closes: EVENT_KEY.request(event.id) }),
  };
}

/** A mark for workers, which says all by its key. No reader of events gets it. */
export function hiddenRow(scope: StoreScope, handle: string, key: string): NewEvent {
  return { ...scope, handle, key, kind: 'hidden', body: '{}' };
}

/** One event, unless the row is a folded one. */
export function eventsIn({ body, first, key, ...place }: EventRow): StoredEvent[] {
  const event = JSON.parse(body) as StoredEvent | Folded;
  if (event.type !== 'folded') return [{ ...event, ...place }];
  return event.deltas.map(([seq, at, text, isReasoning]) => ({
    ...place,
    type: isReasoning ? 'reasoning-delta' : 'text-delta',
    text,
    turn: event.turn,
    seq: (first ?? 0) + seq,
    at: event.at + at,
  }));
}

export const isDelta = (event: Happening): event is Delta => event.type.endsWith('-delta');

async function deltasOf(store: EventStore, scope: StoreScope, attemptId: string): Promise<Delta[]> {
  return (await store.under(scope, EVENT_KEY.deltas(attemptId))).flatMap(eventsIn).filter(isDelta);
}

/** The text that readers have been shown of a model attempt. */
export async function shownText(store: EventStore, scope: StoreScope, attemptId: string): Promise<string> {
  const deltas = await deltasOf(store, scope, attemptId);
  return deltas.map(({ type, text }) => (type === 'text-delta' ? text : '')).join('');
}

/** The groups follow from the deltas alone, so two workers that fold at once do the same. */
export async function foldDeltas(store: EventStore, scope: StoreScope, attemptId: string): Promise<void> {
  const groups: [Delta, ...Delta[]][] = [];
  let bytes = 0;
  for (const delta of await deltasOf(store, scope, attemptId)) {
    const group = groups.at(-1);
    const size = delta.text.length + BYTES_PER_DELTA;
    const fits = group && bytes + size <= FOLD_BYTES && delta.seq - group[0].seq < FOLD_SPAN;
    if (fits) group.push(delta);
    else groups.push([delta]);
    bytes = fits ? bytes + size : size;
  }
  for (const group of groups.filter(({ length }) => length > 1)) {
    const [{ seq: first, at, turn }] = group;
    const deltas = group.map(({ seq, at: time, text, type }): Folded['deltas'][number] =>
      type === 'text-delta' ? [seq - first, time - at, text] : [seq - first, time - at, text, 1],
    );
    const body = JSON.stringify({ type: 'folded', at, turn, deltas } satisfies Folded);
    await store.fold(scope, EVENT_KEY.deltas(attemptId), { first, seq: group.at(-1)?.seq ?? first, body });
  }
}
