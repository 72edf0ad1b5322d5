import type { AllowanceStore } from './allowances.ts';
import type { EventStore } from './events.ts';

/** One tree of all that have had its id. `tree` is the namespace and the tree's id; `run` is the id of the run that made it. */
export interface StoreScope {
  tree: string;
  run: string;
}

export interface Entry {
  id: string;
  /** The entry before this one in a transcript, or null for the first and for entries outside any chain. */
  prev: string | null;
  /** JSON text. */
  body: string;
}

/**
 * Storage for conversations, events and allowances, shared by all the workers of a task queue. Only `openStore` makes one.
 * Of its members only `close` is public: the rest may change in any release.
 */
export interface Store {
  /**
   * Adds the entry unless its id is taken. Resolves to undefined if it was added, else to the body that stands.
   * With `flush`, an added entry has reached the disk by then, so that it outlasts a power cut too.
   */
  put(scope: StoreScope, entry: Entry, options?: { flush?: boolean }): Promise<string | undefined>;
  /** The bodies of those of `ids` that exist, by id. */
  get(scope: StoreScope, ids: string[]): Promise<Map<string, string>>;
  /**
   * The entries from the first up to `head`, oldest first; empty if `head` is missing.
   * If `after` is on that chain, only the entries after it. With `limit`, only so many of the last are read.
   */
  chain(scope: StoreScope, head: string, after: string | null, limit?: number): Promise<Entry[]>;
  /** Adds the file unless its id is taken. Files and entries do not share ids. */
  putFile(scope: StoreScope, id: string, bytes: Uint8Array): Promise<void>;
  file(scope: StoreScope, id: string): Promise<Uint8Array | undefined>;
  /** Removes every entry, file and event of every tree that has had this id, and resolves to whether there were any. */
  erase(tree: string): Promise<boolean>;
  /** What all trees have used of each allowance. Erasing a tree gives nothing back. */
  allowances: AllowanceStore;
  events: EventStore;
  close(): Promise<void>;
}
