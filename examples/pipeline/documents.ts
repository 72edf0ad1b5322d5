// Finds the documents of a folder, and reads them as text.
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';

/** About 25,000 tokens. */
const MAX_BYTES = 100_000;

/** Paths from `folder`, hidden ones apart. A subfolder that cannot be listed stands for its files. */
export async function listFiles(folder: string, prefix = ''): Promise<string[]> {
  const paths: string[][] = [];
  for (const entry of await readdir(join(folder, prefix), { withFileTypes: true })) {
    if (entry.name.startsWith('.')) continue;
    const path = prefix + entry.name;
    paths.push(entry.isDirectory() ? await listFiles(folder, `${path}/`).catch(() => [path]) : [path]);
  }
  return paths.flat().sort();
}

export async function readDocument(file: string): Promise<{ text: string } | { problem: string }> {
  try {
    const stats = await stat(file);
    if (!stats.isFile()) return { problem: 'it cannot be read as a file' };
    if (stats.size > MAX_BYTES) return { problem: `it is over ${MAX_BYTES / 1000} kB` };
    // UTF-8, unless a byte order mark says otherwise. Bytes that do not decode become U+FFFD.
    const text = legacyHookDecode(await readFile(file)).replace(/\r\n?/g, '\n');
    if (/[\0\uFFFD]/.test(text)) return { problem: 'it is binary, or text that needs saving as UTF-8' };
    return text.trim() ? { text } : { problem: 'it is empty' };
  } catch (error) {
    return { problem: `it cannot be read (${(error as NodeJS.ErrnoException).code})` };
  }
}
