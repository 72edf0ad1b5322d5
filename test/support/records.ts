// What a tree leaves behind, as text to search.
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Client } from '@temporalio/client';
import type { Tree } from '../../client/index.ts';

/** The histories of all of a tree's handles, with their payloads as the server holds them. */
export async function historyText(client: Client, tree: Tree) {
  const histories = [];
  for (const { id } of await tree.list()) {
    histories.push(await client.workflow.getHandle(tree.id + id.slice('root'.length)).fetchHistory());
  }
  return textsIn(histories).join('\n');
}

function textsIn(value: unknown): string[] {
  if (ArrayBuffer.isView(value)) return [Buffer.from(value as Uint8Array).toString()];
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(textsIn);
  return typeof value === 'string' ? [value] : [];
}

/** The bytes of a SQLite store and its journal. */
export async function storeText(store: string) {
  const files = await readdir(dirname(store));
  return (await Promise.all(files.map((file) => readFile(join(dirname(store), file), 'utf8')))).join('\n');
}
