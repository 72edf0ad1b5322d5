import { resolve } from 'node:path';
import type { Store } from './store.ts';

/** False for a URL, mistyped or not. One letter before a colon is a Windows drive. */
export function isFilePath(location: string): boolean {
  return Boolean(location.trim()) && !/^[a-z][a-z\d+.-]+:|:\/\/|\bpassword=/i.test(location);
}

/** Opens the store at a file path, ':memory:' or a PostgreSQL URL, and sets it up if it is new. */
export async function openStore(location: string): Promise<Store> {
  if (/^postgres(ql)?:\/\//i.test(location)) {
    const { openPostgres } = await import('./postgres.ts');
    return openPostgres(location).catch(cannotOpen('the PostgreSQL store'));
  }
  // The location is not shown: a mistyped URL holds a password.
  if (typeof location !== 'string' || !isFilePath(location)) {
    throw new Error('The store must be a file path, such as .coppice/store.db, or a postgres:// URL.');
  }
  const { openSqlite } = await import('./sqlite.ts');
  const path = location === ':memory:' ? location : resolve(location);
  return openSqlite(path).catch(cannotOpen(`the store ${path}`));
}

function cannotOpen(what: string): (error: NodeJS.ErrnoException) => never {
  // No `cause`: a driver's error can carry the connection's settings.
  return (error) => {
    throw new Error(`Cannot open ${what}: ${error.message || error.code}`);
  };
}
