// Sharing a SQLite file with other connections.
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'libsql';
import { codeOf } from './faults.ts';

export const BUSY_TIMEOUT_MS = 15_000;
const MAX_DELAY_MS = 50;

export function isLocked(error: unknown): boolean {
  return codeOf(error)?.startsWith('SQLITE_BUSY') ?? false;
}

/** SQLite's own wait would block the event loop, and with it the heartbeats of every call on the worker. */
export async function whenUnlocked<T>(work: () => T): Promise<T> {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (let delayMs = 1; ; delayMs = Math.min(2 * delayMs, MAX_DELAY_MS)) {
    try {
      return work();
    } catch (error) {
      if (!isLocked(error) || performance.now() > deadline) throw error;
      await sleep(delayMs);
    }
  }
}

/**
 * Every write goes through this, so that no prepared statement meets a lock. The driver leaves one that did unfinished,
 * and the connection then reads an old snapshot and cannot commit.
 */
export function inTransaction<T>(db: Database.Database, work: () => T): T {
  db.exec('BEGIN IMMEDIATE');
  try {
    const result = work();
    db.exec('COMMIT');
    return result;
  } catch (error) {
    // On a full disk SQLite has rolled back already. The driver's `transaction` would hide the fault behind that.
    if (db.inTransaction) db.exec('ROLLBACK');
    throw error;
  }
}

/** Folds the write-ahead log into the file. SQLite reports a lock on it as a row, which this throws. */
export function emptyLog(db: Database.Database): void {
  const { busy } = db.prepare('PRAGMA wal_checkpoint(TRUNCATE)').get() as { busy: number };
  if (busy) throw new Database.SqliteError('database is locked', 'SQLITE_BUSY');
}
