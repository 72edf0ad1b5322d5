// The event log in a SQLite file.
import type Database from 'libsql';
import { LRUCache } from 'lru-cache';
import { eventReads, eventTables, OR_MOVE_POSITION, rangeOf, takeNumbers, UNDER_PREFIX } from './event-sql.ts';
import type { EventStore } from './events.ts';
import { inTransaction } from './sqlite-locks.ts';

export const EVENT_TABLES = eventTables({ schema: '', prefix: '', text: 'TEXT', number: 'INTEGER' });

export function sqliteEvents(db: Database.Database, whileOpen: <T>(work: () => T) => Promise<T>): EventStore {
  const statements = new LRUCache<string, Database.Statement<unknown[]>>({
    max: 50,
    memoMethod: (sql) => db.prepare(sql.replaceAll('$', '?')),
  });
  const select = <Row>(sql: string, values: unknown[]): Row[] => statements.memo(sql).all(values) as Row[];
  const execute = (sql: string, values: unknown[]): unknown => statements.memo(sql).run(values);
  const listeners = new Set<() => void>();

  const append: (...args: Parameters<EventStore['append']>) => void = (events, positions) => {
    const wanted = events.filter(
      ({ tree, run, unless }) =>
        !unless ||
        select('SELECT 1 FROM events WHERE tree = $1 AND run = $2 AND key = $3', [tree, run, unless]).length === 0,
    );
    let seq = (select<{ seq: number }>(takeNumbers('', '$1'), [wanted.length])[0]?.seq ?? 0) - wanted.length;
    for (const { tree, run, key, handle, kind, body, opens, closes } of wanted) {
      const insert = 'INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, NULL, $7, $8) ON CONFLICT DO NOTHING';
      execute(insert, [++seq, tree, run, key, handle, kind, opens ? 1 : 0, body]);
      if (closes)
        execute('UPDATE events SET is_open = 0 WHERE tree = $1 AND run = $2 AND key = $3', [tree, run, closes]);
    }
    for (const { tree, run, handle, version, body } of positions) {
      const insert = `INSERT INTO positions AS known VALUES ($1, $2, $3, $4, $5) ${OR_MOVE_POSITION}`;
      execute(insert, [tree, run, handle, version, body]);
    }
  };

  return {
    ...eventReads((sql, values) => whileOpen(() => select(sql, values)), ''),
    async append(events, positions) {
      await whileOpen(() => inTransaction(db, () => append(events, positions)));
      // `data_version` does not count this connection's own writes.
      for (const listener of listeners) listener();
    },
    fold: ({ tree, run }, prefix, { first, seq, body }) =>
      whileOpen(() =>
        inTransaction(db, () => {
          const values = [tree, run, ...rangeOf(prefix), first, seq];
          // The plus keeps the planner on the index of keys.
          execute(`DELETE FROM events WHERE ${UNDER_PREFIX} AND +seq >= $5 AND +seq < $6`, values);
          execute('UPDATE events SET first = $1, body = $2 WHERE seq = $3', [first, body, seq]);
        }),
      ),
    onWrite(listener, withinMs) {
      let seen: unknown;
      const look = (): void => {
        let version: unknown = NaN;
        try {
          if (db.open) version = select<{ data_version: number }>('PRAGMA data_version', [])[0]?.data_version;
        } catch {
          // The listener's own read says what is wrong.
        }
        if (version !== seen) listener();
        seen = version;
      };
      const timer = setInterval(look, withinMs);
      listeners.add(listener);
      return () => {
        clearInterval(timer);
        listeners.delete(listener);
      };
    },
  };
}
