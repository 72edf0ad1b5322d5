// The ledger of allowances in PostgreSQL. A transaction takes two round trips, because all workers queue for its locks.
// Only statements without parameters can share a trip, so values are written as literals.
import pg from 'pg';
import type { Account } from './allowances.ts';
import {
  balanceOf,
  balanceValues,
  lineOf,
  lineValues,
  OR_UPDATE_BALANCE,
  type Row,
  type Value,
} from './ledger-rows.ts';
import type { Changes, Found, Ledger, Wanted } from './ledger.ts';
import { explainLedgerFault } from './postgres-setup.ts';

/** "Copp": the class of the advisory locks on accounts. Unlike a row's lock, one can be had before the account exists. */
const LOCK_CLASS = 0x436f7070;

// A commit that has not reached the disk outlasts a killed worker, and the next entry's commit takes it there.
// The timeout frees the accounts of a worker that freezes or is cut off between the two trips.
// The tables look tiny to the planner, which would then scan all the rows that have died since the last vacuum.
const BEGIN = `
  BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL synchronous_commit = off;
  SET LOCAL idle_in_transaction_session_timeout = '10s';
  SET LOCAL enable_seqscan = off;
  SET LOCAL enable_bitmapscan = off`;

const literal = (value: Value): string => (typeof value === 'string' ? pg.escapeLiteral(value) : String(value));
const tuples = (rows: Value[][]): string => rows.map((row) => `(${row.map(literal).join(', ')})`).join(', ');
const isAccount = ({ id, per }: Account): string => `id = ${literal(id)} AND per = ${literal(per)}`;
const isOfHold = (hold: string): string => `hold = ${literal(hold)} AND settled = 0`;

/** Every transaction takes its locks in the same order, so none can deadlock. */
const lock = (from: string): string =>
  `SELECT pg_advisory_xact_lock(${LOCK_CLASS}, hashtext(id)) FROM ${from} ORDER BY hashtext(id)`;

async function begin(client: pg.PoolClient, statements: string[]): Promise<Row[][]> {
  const results = (await client.query([BEGIN, ...statements].join(';'))) as unknown as pg.QueryResult<Row>[];
  return results.slice(-statements.length).map(({ rows }) => rows);
}

async function find(client: pg.PoolClient, wanted: Wanted): Promise<Found> {
  if (!wanted.accounts) {
    const [locks = [], rows = []] = await begin(client, [
      lock(`coppice_allowance_lines WHERE ${isOfHold(wanted.hold)}`),
      `SELECT * FROM coppice_allowance_lines JOIN coppice_allowances USING (id, per) WHERE ${isOfHold(wanted.hold)}`,
    ]);
    // A hold that was made between the two statements is not locked, and counts as made after this.
    const locked = locks.length ? rows : [];
    return { balances: locked.map(balanceOf), ofHold: locked.map(lineOf), due: [] };
  }
  const { hold, accounts, dueBy } = wanted;
  const [, ...results] = await begin(client, [
    lock(`(VALUES ${tuples(accounts.map(({ id }) => [id]))}) wanted (id)`),
    ...accounts.map((account) => selectAccount(account, dueBy)),
    ...(hold === undefined ? [] : [`SELECT * FROM coppice_allowance_lines WHERE ${isOfHold(hold)}`]),
  ]);
  const ofAccounts = results.slice(0, accounts.length);
  return {
    balances: ofAccounts.flatMap(([row]) => (row ? [balanceOf(row)] : [])),
    ofHold: (results[accounts.length] ?? []).map(lineOf),
    due: ofAccounts.flatMap((rows) => rows.filter((row) => row.hold !== null).map(lineOf)),
  };
}

/** The balance, beside each due line. No live line is due by `last_at`, so that bound skips the index's dead ones. */
function selectAccount(account: Account, dueBy: number): string {
  const nextLeaves = `(SELECT min(leaves) FROM coppice_allowance_lines WHERE ${isAccount(account)} AND leaves > ${dueBy})`;
  return `
    SELECT line.*, balance.*, ${account.per === 'minute' ? nextLeaves : 'NULL'} AS next_leaves
    FROM coppice_allowances balance LEFT JOIN LATERAL (
      SELECT * FROM coppice_allowance_lines WHERE ${isAccount(account)} AND due > last_at AND due <= ${dueBy} OFFSET 0
    ) line ON true
    WHERE balance.id = ${literal(account.id)} AND balance.per = ${literal(account.per)}`;
}

function writes({ ofHold, due }: Found, { balances, lines }: Changes): string[] {
  const removals = balances.flatMap((account) => {
    const times = due.filter(({ id, per }) => id === account.id && per === account.per).map((line) => line.due);
    return times.length ? [`${isAccount(account)} AND due IN (${[...new Set(times)].join(', ')})`] : [];
  });
  if (ofHold[0]) removals.push(isOfHold(ofHold[0].hold));
  const statements = removals.map((condition) => `DELETE FROM coppice_allowance_lines WHERE ${condition}`);
  if (lines.length) statements.push(`INSERT INTO coppice_allowance_lines VALUES ${tuples(lines.map(lineValues))}`);
  if (balances.length) {
    statements.push(
      `INSERT INTO coppice_allowances VALUES ${tuples(balances.map(balanceValues))} ${OR_UPDATE_BALANCE}`,
    );
  }
  return statements;
}

export function postgresLedger(pool: pg.Pool): Ledger {
  return {
    async transact(wanted, work) {
      const client = await pool.connect();
      try {
        const found = await find(client, wanted).catch(explainLedgerFault);
        const { result, changes } = work(found);
        await client.query([...(changes ? writes(found, changes) : []), 'COMMIT'].join(';')).catch(explainLedgerFault);
        client.release();
        return result;
      } catch (error) {
        // Ending the connection rolls back, whatever state it is in.
        client.release(true);
        throw error;
      }
    },
    async overdue(dueBy, most) {
      const select = 'SELECT DISTINCT id, per FROM coppice_allowance_lines WHERE due <= $1 LIMIT $2';
      return (await pool.query<Account>(select, [dueBy, most]).catch(explainLedgerFault)).rows;
    },
  };
}
