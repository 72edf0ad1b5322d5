// The ledger of allowances in a SQLite file, whose one write lock keeps transactions apart.
import type Database from 'libsql';
import type { Account } from './allowances.ts';
import {
  balanceOf,
  balanceValues,
  ledgerTables,
  lineOf,
  lineValues,
  OR_UPDATE_BALANCE,
  type Row,
} from './ledger-rows.ts';
import type { Changes, Found, Ledger, Wanted } from './ledger.ts';
import { inTransaction } from './sqlite-locks.ts';

export const LEDGER_TABLES = ledgerTables({ schema: '', prefix: '', text: 'TEXT', suffix: ' WITHOUT ROWID' });

export function sqliteLedger(db: Database.Database, whileOpen: <T>(work: () => T) => Promise<T>): Ledger {
  const selectBalance = db.prepare(
    `SELECT *,
       (SELECT min(leaves) FROM allowance_lines WHERE id = :id AND per = :per AND leaves > :dueBy) AS next_leaves,
       EXISTS (SELECT 1 FROM allowance_lines WHERE id = :id AND per = :per AND due <= :dueBy) AS has_due
     FROM allowances WHERE id = :id AND per = :per`,
  );
  const selectOfHold = db.prepare('SELECT * FROM allowance_lines WHERE hold = :hold AND settled = 0');
  const selectDue = db.prepare('SELECT * FROM allowance_lines WHERE id = :id AND per = :per AND due <= :dueBy');
  const selectOverdue = db.prepare('SELECT DISTINCT id, per FROM allowance_lines WHERE due <= :dueBy LIMIT :most');
  const removeLine = db.prepare(
    'DELETE FROM allowance_lines WHERE id = :id AND per = :per AND due = :due AND hold = :hold',
  );
  const insertLine = db.prepare('INSERT INTO allowance_lines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)');
  const putBalance = db.prepare(`INSERT INTO allowances VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ${OR_UPDATE_BALANCE}`);

  function find(wanted: Wanted): Found {
    const ofHold = wanted.hold === undefined ? [] : (selectOfHold.all({ hold: wanted.hold }) as Row[]).map(lineOf);
    const dueBy = wanted.accounts ? wanted.dueBy : -1;
    const rows = (wanted.accounts ?? ofHold)
      .map(({ id, per }) => selectBalance.get({ id, per, dueBy }) as Row | undefined)
      .filter((row) => row !== undefined);
    const due = rows.flatMap(({ id, per, has_due }) => (has_due ? (selectDue.all({ id, per, dueBy }) as Row[]) : []));
    return { balances: rows.map(balanceOf), ofHold, due: due.map(lineOf) };
  }

  function write(found: Found, { balances, lines }: Changes): void {
    for (const { id, per, due, hold } of [...found.ofHold, ...found.due]) removeLine.run({ id, per, due, hold });
    for (const line of lines) insertLine.run(lineValues(line));
    for (const balance of balances) putBalance.run(balanceValues(balance));
  }

  return {
    transact: (wanted, work) =>
      whileOpen(() =>
        inTransaction(db, () => {
          const found = find(wanted);
          const { result, changes } = work(found);
          if (changes) write(found, changes);
          return result;
        }),
      ),
    overdue: (dueBy, most) => whileOpen(() => selectOverdue.all({ dueBy, most }) as Account[]),
  };
}
