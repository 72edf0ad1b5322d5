// The store's allowances, on any database's ledger.
import { createHash, randomUUID } from 'node:crypto';
import type { Account, AllowanceStore, Amounts, Standing } from './allowances.ts';
import { advance, type Call, newBalance, putIn, REMEMBERED_MS, takeOut } from './balances.ts';
import type { Balance, Changes, Found, Ledger, Line } from './ledger.ts';
import { calendarPeriod, PERIODS, periodStart } from './periods.ts';

const PRUNE_EVERY_MS = 3_600_000;
const PRUNED_AT_ONCE = 32;

/** Two of these fit in an entry of a PostgreSQL index. */
const LONGEST_KEY = 300;

/** An id as text that every database keeps and can index: with no NUL or lone surrogate, and not too long. */
function keyOf(id: string): string {
  const escaped = JSON.stringify(id).slice(1, -1);
  // No escaped text starts with this backslash.
  return escaped.length <= LONGEST_KEY ? escaped : `\\#${createHash('sha256').update(escaped).digest('hex')}`;
}

/** One bad number would spoil an account's sums for good. */
function whole(name: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw new RangeError(`An allowance's ${name} must be a whole number from 0 up, not ${value}.`);
}
const timeOf = (time: number): number => whole('time', Math.floor(time));
const checked = ({ nanoUsd, tokens, requests }: Amounts): Amounts => ({
  nanoUsd: whole('nanoUsd', nanoUsd),
  tokens: whole('tokens', tokens),
  requests: whole('requests', requests),
});

const isOf =
  ({ id, per }: Account) =>
  (other: Account): boolean =>
    other.id === id && other.per === per;

function standingOf(balance: Balance, found: Found): Standing {
  const freesAt = calendarPeriod(balance.per, balance.lastAt)?.end ?? found.balances.find(isOf(balance))?.nextLeaves;
  return { used: { ...balance.used }, held: { ...balance.held }, freesAt: freesAt ?? null };
}

/** Counts each of these lines anew, as `put` says. */
function recounted({ balances }: Found, old: Line[], put: (balance: Balance, line: Line) => Line[]): Changes {
  const lines = balances.flatMap((balance) =>
    old.filter(isOf(balance)).flatMap((line) => {
      takeOut(balance, line);
      return put(balance, line);
    }),
  );
  return { balances, lines };
}

export function ledgerAllowances(ledger: Ledger): AllowanceStore {
  let prunedAt = -Infinity;

  /** A hold clears the old lines of its own accounts. This clears those of accounts that have gone quiet. */
  async function prune(at: number): Promise<void> {
    prunedAt = at;
    const dueBy = at - REMEMBERED_MS;
    const accounts = await ledger.overdue(dueBy, PRUNED_AT_ONCE);
    if (accounts.length === 0) return;
    await ledger.transact({ accounts, dueBy }, (found) => ({
      result: undefined,
      changes: recounted(found, found.due, (balance, line) => putIn(balance, line, Infinity)),
    }));
    if (accounts.length === PRUNED_AT_ONCE) prunedAt = -Infinity;
  }

  function revise(id: string, change: Partial<Call>): Promise<void> {
    return ledger.transact({ hold: keyOf(id) }, (found) => ({
      result: undefined,
      changes: found.ofHold.length
        ? recounted(found, found.ofHold, (balance, line) => putIn(balance, { ...line, ...change }))
        : undefined,
    }));
  }

  return {
    async hold(asked, decide) {
      const [hold, at, lapsesAt] = [keyOf(asked.id), timeOf(asked.at), timeOf(asked.lapsesAt)];
      const named = asked.accounts.map(({ id, per }) => ({ id: keyOf(id), per }));
      const accounts = named.filter((account, index) => named.findIndex(isOf(account)) === index);
      if (accounts.length === 0) return decide([]);
      if (at - prunedAt >= PRUNE_EVERY_MS) await prune(at);

      return ledger.transact<Amounts | null>({ hold, accounts, dueBy: at }, (found) => {
        if (found.ofHold[0]) return { result: found.ofHold[0].amounts };
        const balances = accounts.map((account) => found.balances.find(isOf(account)) ?? newBalance(account, at));
        const aged = balances.flatMap((balance) => advance(balance, found.due.filter(isOf(balance)), at));
        const decided = decide(named.map((account) => standingOf(balances.find(isOf(account))!, found)));
        if (!decided) return { result: null };
        const amounts = checked(decided);
        const added = balances.flatMap((balance) =>
          putIn(balance, { hold, settled: false, at: balance.lastAt, ends: lapsesAt, amounts }),
        );
        return { result: amounts, changes: { balances, lines: [...aged, ...added] } };
      });
    },
    renew: async (id, lapsesAt) => revise(id, { ends: timeOf(lapsesAt) }),
    settle: async (id, used, at) =>
      revise(id, { hold: randomUUID(), settled: true, ends: timeOf(at), amounts: checked(used) }),
    async read(id, time) {
      const at = timeOf(time);
      const accounts = PERIODS.map((per) => ({ id: keyOf(id), per }));
      return ledger.transact({ accounts, dueBy: at }, (found) => {
        // Of accounts that one call held together, the longest period says most.
        const [balance] = found.balances.toSorted(
          (a, b) => b.lastAt - a.lastAt || PERIODS.indexOf(a.per) - PERIODS.indexOf(b.per),
        );
        if (!balance) return { result: undefined };
        advance(balance, found.due.filter(isOf(balance)), at);
        const { per, lastAt, firstAt } = balance;
        return { result: { ...standingOf(balance, found), per, since: periodStart(per, lastAt, firstAt) } };
      });
    },
  };
}
