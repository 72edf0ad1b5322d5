// The event log in PostgreSQL. An append is one round trip, because all workers queue for the counter's lock.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { eventReads, OR_MOVE_POSITION, rangeOf, takeNumbers, UNDER_PREFIX } from './event-sql.ts';
import type { EventStore, NewEvent, NewPosition } from './events.ts';
import { explainEventsFault } from './postgres-setup.ts';

const CHANNEL = 'coppice_events';
/** For notifications that are lost, as they are through a pooler that shares connections between transactions. */
const POLL_MS = 500;

/** Only statements without parameters can share a trip, so the rows go as one literal. */
const rowsOf = (rows: object[], columns: string): string =>
  `json_to_recordset(${pg.escapeLiteral(JSON.stringify(rows))}) AS given (tree text, run text, ${columns})`;

function appendEvents(events: NewEvent[]): string[] {
  const numbered = events.map((event, index) => ({ ...event, back: events.length - 1 - index }));
  const closing = events.flatMap(({ tree, run, closes }) => (closes ? { tree, run, key: closes } : []));
  const columns = 'key text, handle text, kind text, body text, unless text, opens boolean, back integer';
  const isSame = 'known.tree = given.tree AND known.run = given.run';
  return [
    takeNumbers('coppice_', `${events.length}`),
    `INSERT INTO coppice_events
     SELECT counter.seq - back, tree, run, key, handle, kind, NULL, (opens IS TRUE)::integer, body
     FROM coppice_event_counter counter, ${rowsOf(numbered, columns)}
     WHERE unless IS NULL
       OR NOT EXISTS (SELECT FROM coppice_events known WHERE ${isSame} AND known.key = given.unless OFFSET 0)
     ORDER BY back DESC ON CONFLICT DO NOTHING`,
    ...(closing.length > 0
      ? [
          `UPDATE coppice_events known SET is_open = 0 FROM ${rowsOf(closing, 'key text')}
           WHERE ${isSame} AND known.key = given.key`,
        ]
      : []),
    `NOTIFY ${CHANNEL}`,
  ];
}

function movePositions(positions: NewPosition[]): string {
  return `INSERT INTO coppice_positions AS known
    SELECT DISTINCT ON (tree, run, handle) * FROM ${rowsOf(positions, 'handle text, version bigint, body text')}
    ORDER BY tree, run, handle, version DESC ${OR_MOVE_POSITION}`;
}

/** Holds one of the pool's connections until `signal` aborts, and takes another if that breaks. */
async function listen(pool: pg.Pool, listener: () => void, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    let client: pg.PoolClient | undefined;
    let end = (): void => {};
    try {
      client = await pool.connect();
      const ended = new Promise<void>((resolve) => (end = resolve));
      signal.addEventListener('abort', end);
      client.on('notification', listener).on('end', end);
      await client.query(`LISTEN ${CHANNEL}`);
      listener();
      if (!signal.aborted) await ended;
      await client.off('notification', listener).off('end', end).query(`UNLISTEN ${CHANNEL}`);
      client.release();
    } catch {
      // The poll goes on meanwhile, and the listener's own read says what is wrong.
      client?.release(true);
      await sleep(POLL_MS, undefined, { signal }).catch(() => {});
    } finally {
      signal.removeEventListener('abort', end);
    }
  }
}

/** `closing` aborts before the pool ends, which waits for every connection that is held. */
export function postgresEvents(pool: pg.Pool, closing: AbortSignal): EventStore {
  const query = async <Row>(sql: string, values?: unknown[]): Promise<Row[]> =>
    (await pool.query(sql, values).catch(explainEventsFault)).rows as Row[];
  return {
    ...eventReads(query, 'coppice_'),
    async append(events, positions) {
      // The statements of one query are one transaction. Each sees what was committed while the lock was waited for.
      const statements = [
        'SET TRANSACTION ISOLATION LEVEL READ COMMITTED',
        ...(positions.length > 0 ? [movePositions(positions)] : []),
        ...(events.length > 0 ? appendEvents(events) : []),
      ];
      await query(statements.join(';'));
    },
    async fold({ tree, run }, prefix, { first, seq, body }) {
      const sql = `WITH gone AS (DELETE FROM coppice_events WHERE ${UNDER_PREFIX} AND seq >= $5 AND seq < $6)
        UPDATE coppice_events SET first = $5, body = $7 WHERE seq = $6`;
      await query(sql, [tree, run, ...rangeOf(prefix), first, seq, body]);
    },
    onWrite(listener) {
      const over = new AbortController();
      const timer = setInterval(listener, POLL_MS);
      const stop = (): void => over.abort();
      closing.addEventListener('abort', stop);
      if (!closing.aborted) void listen(pool, listener, over.signal);
      return () => {
        clearInterval(timer);
        closing.removeEventListener('abort', stop);
        stop();
      };
    },
  };
}
