// The rows that have been paid for. A tree's names end with the tree, so these are kept on disk.
import { createHash, randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Fields, recipe } from './extract.ts';

const ROWS = join('.coppice', 'pipeline', 'rows');

export function hashOf(text: string): string {
  return createHash('sha256').update(recipe).update(text).digest('hex');
}

export async function findRow(hash: string): Promise<Fields | undefined> {
  const json = await readFile(join(ROWS, `${hash}.json`), 'utf8').catch(() => undefined);
  return json ? (JSON.parse(json) as Fields) : undefined;
}

export async function keepRow(hash: string, fields: Fields): Promise<void> {
  // A crash must not leave half a row under the real name.
  const partial = join(ROWS, randomUUID());
  await mkdir(ROWS, { recursive: true });
  await writeFile(partial, JSON.stringify(fields));
  await rename(partial, join(ROWS, `${hash}.json`));
}
