import pg from 'pg';
import { codeOf } from './faults.ts';
import { ledgerAllowances } from './ledger-allowances.ts';
import { postgresEvents } from './postgres-events.ts';
import { postgresLedger } from './postgres-ledger.ts';
import { explainEventsFault, explainFilesFault, NO_TABLE, setUp } from './postgres-setup.ts';
import type { Entry, Store } from './store.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const QUERY_TIMEOUT_MS = 60_000;

// A commit reaches the disk unless the server is set to skip that. A flush ($6) overrides the setting for one commit.
const INSERT = `
  INSERT INTO coppice_entries VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING
  RETURNING CASE WHEN $6 AND current_setting('synchronous_commit') = 'off'
    THEN set_config('synchronous_commit', 'on', true) END`;

// LATERAL with LIMIT makes each step an index lookup. A plain join may scan the whole tree, here and in GET.
const CHAIN = `
  WITH RECURSIVE chain AS (
    SELECT id, prev, body, 0 AS depth FROM coppice_entries
    WHERE tree = $1 AND run = $2 AND id = $3 AND id IS DISTINCT FROM $4
    UNION ALL
    SELECT e.id, e.prev, e.body, depth + 1 FROM chain, LATERAL (
      SELECT id, prev, body FROM coppice_entries WHERE tree = $1 AND run = $2 AND id = chain.prev LIMIT 1
    ) e WHERE chain.prev IS DISTINCT FROM $4 AND ($5::bigint IS NULL OR depth + 1 < $5)
  )
  SELECT id, prev, body FROM chain ORDER BY depth DESC`;

const GET = `
  SELECT e.id, e.body FROM unnest($3::text[]) wanted (id), LATERAL (
    SELECT id, body FROM coppice_entries WHERE tree = $1 AND run = $2 AND id = wanted.id LIMIT 1
  ) e`;

export async function openPostgres(url: string): Promise<Store> {
  // Such a password would be read as a host or a database's name, which errors show.
  if (/^[^/]+\/\/[^@/?#]*:[^@]*[/?#][^@=]*@/.test(url)) {
    throw new Error('its password has a "/", "?" or "#". In a URL, write them as %2F, %3F and %23.');
  }
  const pool = new pg.Pool({
    connectionString: url,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
    keepAlive: true,
    fallback_application_name: 'coppice',
  });
  // The pool replaces a broken connection, and a query on it rejects. An error event that nobody hears ends the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  try {
    await setUp(pool);
  } catch (error) {
    await pool.end();
    throw error;
  }
  return postgresStore(pool);
}

/** A table that is missing holds nothing. */
const unlessNoTable =
  (explain: (error: unknown) => never) =>
  (error: unknown): undefined =>
    codeOf(error) === NO_TABLE ? undefined : explain(error);

function postgresStore(pool: pg.Pool): Store {
  const get: Store['get'] = async ({ tree, run }, ids) => {
    const { rows } = await pool.query<{ id: string; body: string }>(GET, [tree, run, ids]);
    return new Map(rows.map(({ id, body }) => [id, body]));
  };
  const closing = new AbortController();
  return {
    allowances: ledgerAllowances(postgresLedger(pool)),
    events: postgresEvents(pool, closing.signal),
    get,
    async put(scope, { id, prev, body }, options) {
      const values = [scope.tree, scope.run, id, prev, body, options?.flush ?? false];
      // The loop turns again only if the tree is erased between the two statements.
      while ((await pool.query(INSERT, values)).rowCount === 0) {
        const standing = (await get(scope, [id])).get(id);
        if (standing !== undefined) return standing;
      }
      return undefined;
    },
    async chain({ tree, run }, head, after, limit) {
      return (await pool.query<Entry>(CHAIN, [tree, run, head, after, limit ?? null])).rows;
    },
    async putFile({ tree, run }, id, bytes) {
      await pool
        .query('INSERT INTO coppice_files VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING', [tree, run, id, bytes])
        .catch(explainFilesFault);
    },
    async file({ tree, run }, id) {
      const select = 'SELECT bytes FROM coppice_files WHERE tree = $1 AND run = $2 AND id = $3';
      const found = await pool
        .query<{ bytes: Buffer }>(select, [tree, run, id])
        .catch(unlessNoTable(explainFilesFault));
      const bytes = found?.rows[0]?.bytes;
      return bytes && new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
    },
    async erase(tree) {
      // Events point to entries, so they go first.
      const eraseLog =
        'WITH gone AS (DELETE FROM coppice_positions WHERE tree = $1) DELETE FROM coppice_events WHERE tree = $1';
      const events = await pool.query(eraseLog, [tree]).catch(unlessNoTable(explainEventsFault));
      const entries = await pool.query('DELETE FROM coppice_entries WHERE tree = $1', [tree]);
      const files = await pool
        .query('DELETE FROM coppice_files WHERE tree = $1', [tree])
        .catch(unlessNoTable(explainFilesFault));
      return Boolean(entries.rowCount || files?.rowCount || events?.rowCount);
    },
    async close() {
      closing.abort();
      if (!pool.ending) await pool.end();
    },
  };
}
