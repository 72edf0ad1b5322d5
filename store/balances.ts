// How calls and the passing of time change an account's sums.
import type { Account, Amounts } from './allowances.ts';
import type { Balance, Line } from './ledger.ts';
import { calendarPeriod, DAY_MS, leavesMinuteAt } from './periods.ts';

/** How long the id of a lapsed hold is known, so that its worker can still settle it. */
export const REMEMBERED_MS = DAY_MS;

export type Call = Pick<Line, 'hold' | 'settled' | 'at' | 'ends' | 'amounts'>;

const nothing = (): Amounts => ({ nanoUsd: 0, tokens: 0, requests: 0 });

export function newBalance({ id, per }: Account, at: number): Balance {
  return { id, per, firstAt: at, lastAt: at, used: nothing(), held: nothing() };
}

/** The sum that a call is in at a time, if any. */
function sumOf(balance: Balance, call: Call, now: number): Amounts | undefined {
  if (call.at < (calendarPeriod(balance.per, balance.lastAt)?.start ?? -Infinity)) return undefined;
  if (!call.settled && now < call.ends) return balance.held;
  return balance.per === 'minute' && now >= leavesMinuteAt(call.at, call.ends) ? undefined : balance.used;
}

function add(sum: Amounts | undefined, { nanoUsd, tokens, requests }: Amounts, sign: 1 | -1): void {
  if (!sum) return;
  sum.nanoUsd += sign * nanoUsd;
  sum.tokens += sign * tokens;
  sum.requests += sign * requests;
}

export function takeOut(balance: Balance, call: Call): void {
  add(sumOf(balance, call, balance.lastAt), call.amounts, -1);
}

/** Counts a call as it stands at `now`. Returns its line, or none if nothing can change it any more. */
export function putIn(balance: Balance, call: Call, now = balance.lastAt): Line[] {
  const { id, per } = balance;
  const { hold, settled, at, amounts } = call;
  const ends = Math.max(at, call.ends);
  add(sumOf(balance, { ...call, ends }, now), amounts, 1);

  const leaves = per === 'minute' && leavesMinuteAt(at, ends) > now ? leavesMinuteAt(at, ends) : null;
  const due = (settled ? [leaves] : [ends, leaves, ends + REMEMBERED_MS]).find((time) => time !== null && time > now);
  return due == null ? [] : [{ id, per, hold, settled, at, ends, leaves, due, amounts }];
}

/** Brings a balance forward to `at`, given its lines that are due by then. Returns what is left of those lines. */
export function advance(balance: Balance, due: Line[], at: number): Line[] {
  for (const line of due) takeOut(balance, line);
  if (at >= (calendarPeriod(balance.per, balance.lastAt)?.end ?? Infinity)) {
    balance.used = nothing();
    balance.held = nothing();
  }
  // A worker whose clock is behind joins the account's present, so it can neither reopen a period nor count in a past one.
  balance.lastAt = Math.max(balance.lastAt, at);
  return due.flatMap((line) => putIn(balance, line));
}
