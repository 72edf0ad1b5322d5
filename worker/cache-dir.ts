import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** A path in the folder for things that can be fetched or built again. The caller creates it. */
export function cacheDir(...parts: string[]): string {
  return resolve(process.env.COPPICE_CACHE_DIR || join(userCache(), 'coppice'), ...parts);
}

function userCache(): string {
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Caches');
  if (process.platform === 'win32') return process.env.LOCALAPPDATA || join(homedir(), 'AppData', 'Local');
  return process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
}
