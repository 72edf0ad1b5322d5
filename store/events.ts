// The event log, as both databases keep it. Rows are numbered in the order of their commits, so a reader that has seen
// one number can never meet a lower one later.
import type { StoreScope } from './store.ts';

/** A `live` row is left out across trees. A `hidden` one is for workers, and is found only by its key. */
export type EventKind = 'lasting' | 'live' | 'hidden';

export interface NewEvent extends StoreScope {
  /** A row whose key is taken in its tree is not added. */
  key: string;
  handle: string;
  kind: EventKind;
  /** JSON text. */
  body: string;
  /** Nor is it added if this key was taken before the write began. */
  unless?: string;
  /** It stays in `open` until a row names it as `closes`. */
  opens?: true;
  closes?: string;
}

export interface EventRow extends Pick<NewEvent, 'tree' | 'run' | 'key' | 'handle' | 'body'> {
  seq: number;
  /** Set if earlier rows were folded into this one: the number of the first. */
  first: number | null;
}

/** Where a handle's transcript ends. It replaces one with a lower version. */
export interface NewPosition extends StoreScope {
  handle: string;
  version: number;
  body: string;
}

/** One tree id, or part of it, or the lasting rows of all trees whose ids start with `prefix`. */
export type EventFilter = { tree: string; run?: string; handle?: string } | { prefix: string };

/** The rows of one tree and kind have reached this number. */
export type EventChange = Pick<NewEvent, 'tree' | 'kind'> & { seq: number };

/** A folded row is less than this far from its first, which bounds the search for those that reach into a page. */
export const FOLD_SPAN = 65_536;

export interface EventStore {
  /** One transaction, with the rows in order. */
  append(events: NewEvent[], positions: NewPosition[]): Promise<void>;
  /** The next `limit` rows, and if there are so many, the folded rows after them that began among them. */
  read(filter: EventFilter, after: number, limit: number): Promise<EventRow[]>;
  find(scope: StoreScope, keys: string[]): Promise<EventRow[]>;
  /** The rows whose keys start with `prefix`, which must end in a slash, in order. */
  under(scope: StoreScope, prefix: string): Promise<EventRow[]>;
  /** Replaces those of them from `first` to `seq` with one row that has the last one's number. */
  fold(scope: StoreScope, prefix: string, row: { first: number; seq: number; body: string }): Promise<void>;
  open(scope: StoreScope): Promise<EventRow[]>;
  position(scope: StoreScope, handle: string): Promise<string | undefined>;
  /** The run of the tree id's last row. */
  latestRun(tree: string): Promise<string | undefined>;
  /** The highest number that has been given out. */
  last(): Promise<number>;
  changes(after: number): Promise<EventChange[]>;
  /** Calls `listener` soon after each write by anybody, and now and then without one. Returns what ends that. */
  onWrite(listener: () => void, withinMs: number): () => void;
}

/** The role may not use the log's tables, or they are missing. Trees run all the same. */
export class NoEventLog extends Error {
  override readonly name = 'NoEventLog';
}
