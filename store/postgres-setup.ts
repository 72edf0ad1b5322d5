// Makes the tables of a PostgreSQL store, and adds those that an earlier release did not have.
import type pg from 'pg';
import { eventTables } from './event-sql.ts';
import { NoEventLog } from './events.ts';
import { codeOf } from './faults.ts';
import { ledgerTables } from './ledger-rows.ts';
import { checkSchemaVersion, SCHEMA_VERSION } from './schema.ts';

/** "Copp": the advisory lock under which one of several new workers creates the tables. */
const SETUP_LOCK = 0x436f7070;

export const NO_PRIVILEGE = '42501';
export const NO_TABLE = '42P01';

// The names have a prefix, so that the store can share an application's database.
const SCHEMA = `
  CREATE TABLE coppice_schema (version integer NOT NULL);
  INSERT INTO coppice_schema VALUES (${SCHEMA_VERSION});
  CREATE TABLE coppice_entries (
    tree text COLLATE "C", run text COLLATE "C", id text COLLATE "C", prev text COLLATE "C", body text NOT NULL,
    PRIMARY KEY (tree, run, id)
  )`;

const FILE_COLUMNS =
  'tree text COLLATE "C", run text COLLATE "C", id text COLLATE "C", bytes bytea NOT NULL, PRIMARY KEY (tree, run, id)';

const filesIn = (schema: string): string => `CREATE TABLE ${schema}coppice_files (${FILE_COLUMNS});`;
const ledgerIn = (schema: string): string =>
  ledgerTables({ schema, prefix: 'coppice_', text: 'text COLLATE "C"', suffix: '' });
const eventsIn = (schema: string): string =>
  eventTables({ schema, prefix: 'coppice_', text: 'text COLLATE "C"', number: 'bigint' });

export async function setUp(pool: pg.Pool): Promise<void> {
  const client = await pool.connect();
  try {
    await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(${SETUP_LOCK})`);
    if ((await schemaOf(client, 'coppice_schema')) === undefined) await client.query(SCHEMA);
    const { rows } = await client.query<{ version: number }>('SELECT version FROM coppice_schema');
    for (const { version } of rows) checkSchemaVersion(version);
    await addIfMissing(client, 'coppice_files', filesIn);
    await addIfMissing(client, 'coppice_allowance_lines', ledgerIn);
    await addIfMissing(client, 'coppice_events', eventsIn);
    await client.query('COMMIT');
  } finally {
    client.release();
  }
}

/** The quoted name of the first schema on the search path that has this table. */
async function schemaOf(client: pg.PoolClient, table: string): Promise<string | undefined> {
  const { rows } = await client.query<{ name: string }>(
    `SELECT quote_ident(schemaname) AS name FROM pg_tables
     WHERE tablename = $1 AND schemaname = ANY (current_schemas(false))
     ORDER BY array_position(current_schemas(false), schemaname)`,
    [table],
  );
  return rows[0]?.name;
}

async function addIfMissing(client: pg.PoolClient, table: string, create: (schema: string) => string): Promise<void> {
  if ((await schemaOf(client, table)) !== undefined) return;
  // Beside the other tables: in a schema of this role's own, workers with other roles would not find it.
  const schema = await schemaOf(client, 'coppice_schema');
  await client.query('SAVEPOINT adding');
  try {
    await client.query(create(`${schema}.`));
  } catch (error) {
    // A role that may only read and write entries can do all its other work.
    if (codeOf(error) !== NO_PRIVILEGE) throw error;
    await client.query('ROLLBACK TO adding');
  }
}

/** Rethrows the error of a statement, saying what to do if its table is closed to this role, or missing. */
function explain(
  cause: unknown,
  ifClosed: string,
  ifMissing: string,
  Fault: typeof NoEventLog | typeof Error = Error,
): never {
  if (codeOf(cause) === NO_PRIVILEGE) throw new Fault(ifClosed, { cause });
  throw codeOf(cause) === NO_TABLE ? new Fault(ifMissing, { cause }) : cause;
}

export function explainFilesFault(cause: unknown): never {
  const grant = "GRANT SELECT, INSERT, DELETE ON coppice_files TO the worker's role.";
  explain(
    cause,
    `The store's role may not use the table of files. Have the table's owner run: ${grant}`,
    "The store has no table for files, and its role may not create one. Have the store's owner run: " +
      `${filesIn('')} ${grant}`,
  );
}

export function explainLedgerFault(cause: unknown): never {
  const grant =
    "GRANT SELECT, INSERT, UPDATE, DELETE ON coppice_allowances, coppice_allowance_lines TO the worker's role.";
  explain(
    cause,
    `The store's role may not use the tables of allowances. Have their owner run: ${grant}`,
    "The store has no tables for allowances, and its role may not create them. Have the store's owner run: " +
      `${ledgerIn('')} ${grant}`,
  );
}

export function explainEventsFault(cause: unknown): never {
  const grant =
    "GRANT SELECT, INSERT, UPDATE, DELETE ON coppice_events, coppice_event_counter, coppice_positions TO the worker's role.";
  explain(
    cause,
    `The store's role may not use the tables of events. Have their owner run: ${grant}`,
    "The store has no tables for events, and its role may not create them. Have the store's owner run:" +
      `${eventsIn('')} ${grant}`,
    NoEventLog,
  );
}
