// The ledger's two tables, whose columns are the same in every database.
import type { Period } from './allowances.ts';
import type { Balance, Found, Line } from './ledger.ts';

export type Value = string | number | null;
export type Row = Record<string, Value>;

/** The statements that make the tables. A `schema` ends in a dot. */
export function ledgerTables(names: { schema: string; prefix: string; text: string; suffix: string }): string {
  const { schema, prefix, text, suffix } = names;
  const whole = (columns: string): string => columns.replace(/\w+/g, '$& bigint NOT NULL');
  const lines = `${prefix}allowance_lines`;
  return [
    `CREATE TABLE IF NOT EXISTS ${schema}${prefix}allowances (id ${text}, per ${text}, ` +
      `${whole('first_at, last_at, used_nano_usd, used_tokens, used_requests')}, ` +
      `${whole('held_nano_usd, held_tokens, held_requests')}, PRIMARY KEY (id, per))${suffix};`,
    `CREATE TABLE IF NOT EXISTS ${schema}${lines} (id ${text}, per ${text}, due bigint, hold ${text}, ` +
      `${whole('settled, at, ends, nano_usd, tokens, requests')}, leaves bigint, ` +
      `PRIMARY KEY (id, per, due, hold))${suffix};`,
    `CREATE INDEX IF NOT EXISTS ${lines}_hold ON ${schema}${lines} (hold) WHERE settled = 0;`,
    `CREATE INDEX IF NOT EXISTS ${lines}_leaves ON ${schema}${lines} (id, per, leaves) WHERE leaves IS NOT NULL;`,
  ].join(' ');
}

/** What follows an INSERT of balances. */
export const OR_UPDATE_BALANCE = `ON CONFLICT (id, per) DO UPDATE SET ${[
  'last_at',
  ...['used', 'held'].flatMap((sum) => [`${sum}_nano_usd`, `${sum}_tokens`, `${sum}_requests`]),
]
  .map((column) => `${column} = excluded.${column}`)
  .join(', ')}`;

/** In the order of the columns. */
export function balanceValues({ id, per, firstAt, lastAt, used, held }: Balance): Value[] {
  return [id, per, firstAt, lastAt, used.nanoUsd, used.tokens, used.requests, held.nanoUsd, held.tokens, held.requests];
}

/** In the order of the columns. */
export function lineValues({ id, per, due, hold, settled, at, ends, amounts, leaves }: Line): Value[] {
  return [id, per, due, hold, Number(settled), at, ends, amounts.nanoUsd, amounts.tokens, amounts.requests, leaves];
}

// PostgreSQL's driver gives a bigint as text.
const timeOrNull = (value: Value | undefined): number | null => (value == null ? null : Number(value));
const amountsOf = (row: Row, prefix = ''): Line['amounts'] => ({
  nanoUsd: Number(row[`${prefix}nano_usd`]),
  tokens: Number(row[`${prefix}tokens`]),
  requests: Number(row[`${prefix}requests`]),
});

export function balanceOf(row: Row): Found['balances'][number] {
  return {
    id: row.id as string,
    per: row.per as Period,
    firstAt: Number(row.first_at),
    lastAt: Number(row.last_at),
    used: amountsOf(row, 'used_'),
    held: amountsOf(row, 'held_'),
    nextLeaves: timeOrNull(row.next_leaves),
  };
}

export function lineOf(row: Row): Line {
  return {
    id: row.id as string,
    per: row.per as Period,
    hold: row.hold as string,
    settled: Number(row.settled) === 1,
    at: Number(row.at),
    ends: Number(row.ends),
    leaves: timeOrNull(row.leaves),
    due: Number(row.due),
    amounts: amountsOf(row),
  };
}
