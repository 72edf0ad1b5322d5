// The store's account of what each allowance has used. The limits are not stored: they come with each call.

/** All are whole numbers from 0 up. A dollar is 10⁹ `nanoUsd`. */
export interface Amounts {
  nanoUsd: number;
  tokens: number;
  requests: number;
}

/** `day` and `month` are UTC's, and `minute` slides. */
export type Period = 'minute' | 'day' | 'month' | 'ever';

/** One id with another period is another account. */
export interface Account {
  id: string;
  per: Period;
}

/** Where an account stands in the period that holds a given time. */
export interface Standing {
  /** By calls that were settled, and by those whose hold has lapsed, at all that they held. */
  used: Amounts;
  /** By calls in flight. */
  held: Amounts;
  /** When something next stops counting, if only time passes: the period's end, or a call's leaving the minute. */
  freesAt: number | null;
}

/** What is set aside for one attempt at a call. It counts in the period of `at`, whenever it is settled. */
export interface Hold {
  /** Unique in the store. */
  id: string;
  accounts: Account[];
  at: number;
  /** Unless it is renewed or settled by then, its worker counts as lost. */
  lapsesAt: number;
}

export interface AllowanceStore {
  /**
   * Holds what `decide` returns in every account, or nothing if it returns null, in one transaction that no other
   * `hold` of these accounts overlaps. `decide` gets their standings in order, and may be called more than once.
   * If the id has a hold already, lapsed or not, that one's amounts are returned and nothing changes. A settled
   * id is free again. An `at` before an account's latest hold counts there as the time of that hold.
   */
  hold(hold: Hold, decide: (standings: Standing[]) => Amounts | null): Promise<Amounts | null>;
  /** Moves a hold's lapse, to later or to earlier. It does nothing if the hold is settled or unknown. */
  renew(id: string, lapsesAt: number): Promise<void>;
  /** Counts `used` in place of what was held, also after a lapse. It does nothing if the hold is settled or unknown. */
  settle(id: string, used: Amounts, at: number): Promise<void>;
  /**
   * The account that last had a hold under this id, as it stands at `at` or at that hold's time, whichever is later.
   * `since` is the start of that period, or for `ever` the time of its first hold.
   */
  read(id: string, at: number): Promise<(Standing & { per: Period; since: number }) | undefined>;
}
