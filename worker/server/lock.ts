import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Runs `work` while no other caller, in any process, holds `file`. Node has no file locks, so this borrows SQLite's.
 * The system drops it when its holder dies, so it is never stale.
 */
export async function withLock<T>(file: string, work: () => Promise<T>): Promise<T> {
  const { default: Database } = await import('libsql');
  await mkdir(dirname(file), { recursive: true });
  const lock = new Database(file, { timeout: 0 });
  const acquire = (): boolean => {
    try {
      lock.exec('BEGIN IMMEDIATE');
      return true;
    } catch (error) {
      if ((error as { code?: string }).code === 'SQLITE_BUSY') return false;
      throw error;
    }
  };
  try {
    while (!acquire()) await sleep(50);
    return await work();
  } finally {
    lock.close();
  }
}
