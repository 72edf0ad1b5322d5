// What a database must do to keep allowances. The rules are in balances.ts, and are the same for every database.
import type { Account, Amounts } from './allowances.ts';

/** An account's running sums, so that no call has to add up the calls before it. */
export interface Balance extends Account {
  firstAt: number;
  /** The latest time of any hold, as of which the sums stand. It never goes back. */
  lastAt: number;
  used: Amounts;
  held: Amounts;
}

/** One call in one account, for as long as time or its worker can still change what it counts for. */
export interface Line extends Account {
  /** The hold's id, or a random one once it is settled. */
  hold: string;
  settled: boolean;
  at: number;
  /** When it lapses, or when it was settled. */
  ends: number;
  /** When it stops counting. Null unless it counts in a minute. */
  leaves: number | null;
  /** When time alone next changes it. Always after its account's `lastAt`. */
  due: number;
  amounts: Amounts;
}

/** A hold's lines and their accounts; or these accounts, with their lines that are due by then. */
export type Wanted = { hold: string; accounts?: undefined } | { hold?: string; accounts: Account[]; dueBy: number };

export interface Found {
  /** Of the accounts that exist. `nextLeaves` is the least `leaves` after `dueBy`. */
  balances: (Balance & { nextLeaves: number | null })[];
  ofHold: Line[];
  due: Line[];
}

/** The lines that were found give way to `lines`: those of the hold, and the due ones. */
export interface Changes {
  balances: Balance[];
  lines: Line[];
}

export interface Ledger {
  /** Reads, and writes any changes, in a transaction that no other on these accounts overlaps. */
  transact<T>(wanted: Wanted, work: (found: Found) => { result: T; changes?: Changes }): Promise<T>;
  /** Up to `most` accounts that have a line due by then. */
  overdue(dueBy: number, most: number): Promise<Account[]>;
}
