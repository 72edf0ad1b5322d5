import { existsSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import Database from 'libsql';
import { codeOf, isPassing } from './faults.ts';
import { ledgerAllowances } from './ledger-allowances.ts';
import { checkSchemaVersion, SCHEMA_VERSION } from './schema.ts';
import { EVENT_TABLES, sqliteEvents } from './sqlite-events.ts';
import { LEDGER_TABLES, sqliteLedger } from './sqlite-ledger.ts';
import { BUSY_TIMEOUT_MS, emptyLog, inTransaction, isLocked, whenUnlocked } from './sqlite-locks.ts';
import type { Entry, Store } from './store.ts';

/** "Copp", in the header field by which SQLite files name their program. */
const APPLICATION_ID = 0x436f7070;

// The body comes last, so that walking a chain reads none of it.
const SCHEMA = `
  CREATE TABLE entries (
    tree TEXT NOT NULL, run TEXT NOT NULL, id TEXT NOT NULL, prev TEXT, body TEXT NOT NULL,
    PRIMARY KEY (tree, run, id)
  );
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${SCHEMA_VERSION};`;

// Added to a store that lacks it. Workers of earlier releases ignore it, so the schema's version stays.
const FILES = `
  CREATE TABLE IF NOT EXISTS files (
    tree TEXT NOT NULL, run TEXT NOT NULL, id TEXT NOT NULL, bytes BLOB NOT NULL,
    PRIMARY KEY (tree, run, id)
  )`;

// NORMAL outlasts a killed process without an fsync for each write. The log is folded in at 1 MB, to keep it small.
const SETTINGS = `
  PRAGMA synchronous = NORMAL;
  PRAGMA fullfsync = ON;
  PRAGMA wal_autocheckpoint = 256;
  PRAGMA secure_delete = ON;`;

const CHAIN = `
  WITH RECURSIVE chain (position, prev, depth) AS (
    SELECT rowid, prev, 0 FROM entries WHERE tree = :tree AND run = :run AND id = :head AND id IS NOT :after
    UNION ALL
    SELECT e.rowid, e.prev, depth + 1 FROM chain CROSS JOIN entries e
    WHERE e.tree = :tree AND e.run = :run AND e.id = chain.prev AND chain.prev IS NOT :after
      AND (:limit IS NULL OR depth + 1 < :limit)
  )
  SELECT e.id, e.prev, e.body FROM chain CROSS JOIN entries e WHERE e.rowid = position ORDER BY depth DESC`;

export async function openSqlite(path: string): Promise<Store> {
  if (path !== ':memory:') {
    if (existsSync(path) && statSync(path).isDirectory()) throw new Error('it is a folder. Name a file inside it.');
    await mkdir(dirname(path), { recursive: true });
  }
  const db = new Database(path, { timeout: BUSY_TIMEOUT_MS });
  try {
    if (isEmpty(db)) inTransaction(db, () => isEmpty(db) && db.exec(SCHEMA));
    // SQLite does not apply its busy timeout to this switch, and workers that start together all make it.
    await whenUnlocked(() => db.exec('PRAGMA journal_mode = WAL'));
    db.exec(SETTINGS);
    db.exec(FILES);
    db.exec(LEDGER_TABLES);
    db.exec(EVENT_TABLES);
    return sqliteStore(db);
  } catch (cause) {
    db.close();
    if (codeOf(cause) !== 'SQLITE_NOTADB') throw cause;
    throw new Error('it is not a SQLite database. Name a new file, or a store that Coppice made.', { cause });
  }
}

/** Throws if the database is neither empty nor a store that this code can use. */
function isEmpty(db: Database.Database): boolean {
  const { program, version, objects } = db
    .prepare(
      `SELECT application_id AS program, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS objects
       FROM pragma_application_id, pragma_user_version`,
    )
    .get() as { program: number; version: number; objects: number };
  if (program === 0 && version === 0 && objects === 0) return true;
  if (program !== APPLICATION_ID) throw new Error("it is another program's database. Name a new file.");
  checkSchemaVersion(version);
  return false;
}

function sqliteStore(db: Database.Database): Store {
  const insert = db.prepare('INSERT INTO entries VALUES (:tree, :run, :id, :prev, :body) ON CONFLICT DO NOTHING');
  const selectOne = db.prepare('SELECT body FROM entries WHERE tree = :tree AND run = :run AND id = :id');
  const selectChain = db.prepare(CHAIN);
  const insertFile = db.prepare('INSERT INTO files VALUES (:tree, :run, :id, :bytes) ON CONFLICT DO NOTHING');
  const selectFile = db.prepare('SELECT bytes FROM files WHERE tree = :tree AND run = :run AND id = :id');
  const removals = ['entries', 'files', 'events', 'positions'].map((table) =>
    db.prepare(`DELETE FROM ${table} WHERE tree = :tree`),
  );

  // From here on `whenUnlocked` does the waiting.
  db.exec('PRAGMA busy_timeout = 0');

  const bodyOf = (tree: string, run: string, id: string): string | undefined =>
    (selectOne.get({ tree, run, id }) as { body: string } | undefined)?.body;

  /** The driver is synchronous, and its statements go on working after close(). */
  const whileOpen = <T>(work: () => T): Promise<T> =>
    whenUnlocked(() => {
      if (!db.open) throw new Error('The store is closed.');
      return work();
    });

  return {
    allowances: ledgerAllowances(sqliteLedger(db, whileOpen)),
    events: sqliteEvents(db, whileOpen),
    put: ({ tree, run }, { id, prev, body }, options) =>
      whileOpen(() => {
        if (options?.flush) db.exec('PRAGMA synchronous = FULL');
        try {
          return inTransaction(db, () =>
            insert.run({ tree, run, id, prev, body }).changes === 0 ? bodyOf(tree, run, id) : undefined,
          );
        } finally {
          if (options?.flush) db.exec('PRAGMA synchronous = NORMAL');
        }
      }),
    get: ({ tree, run }, ids) =>
      whileOpen(() => {
        const bodies = new Map<string, string>();
        for (const id of ids) {
          const body = bodyOf(tree, run, id);
          if (body !== undefined) bodies.set(id, body);
        }
        return bodies;
      }),
    chain: ({ tree, run }, head, after, limit) =>
      whileOpen(() => selectChain.all({ tree, run, head, after, limit: limit ?? null }) as Entry[]),
    putFile: ({ tree, run }, id, bytes) =>
      whileOpen(() => {
        const blob = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
        inTransaction(db, () => insertFile.run({ tree, run, id, bytes: blob }));
      }),
    file: ({ tree, run }, id) =>
      whileOpen(() => {
        const bytes = (selectFile.get({ tree, run, id }) as { bytes: Buffer } | undefined)?.bytes;
        return bytes && new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
      }),
    async erase(tree) {
      const remove = (): number => removals.reduce((total, removal) => total + removal.run({ tree }).changes, 0);
      const changes = await whileOpen(() => inTransaction(db, remove));
      // The log still holds the erased text. If others keep it busy for too long, a later checkpoint clears it.
      await whileOpen(() => emptyLog(db)).catch((error: unknown) => {
        if (!isLocked(error)) throw error;
      });
      return changes > 0;
    },
    async close() {
      if (!db.open) return;
      await whileOpen(() => {
        // The file stays open until the statements are collected, so make it complete now, unless another is busy with it.
        try {
          db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
        } catch (error) {
          // On a full disk the log stays, and holds all that was written.
          if (!isPassing(error)) throw error;
        } finally {
          db.close();
        }
      });
    },
  };
}
