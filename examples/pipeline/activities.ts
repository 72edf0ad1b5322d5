// What the workflow needs of the disk.
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { heartbeat } from '@temporalio/activity';
import type { Result } from 'coppice/client';
import { type Row, toCsv } from './csv.ts';
import { listFiles, readDocument } from './documents.ts';
import type { Fields } from './extract.ts';
import { findRow, hashOf, keepRow } from './rows.ts';
import { say } from './terminal.ts';

/** Far below the 2 MB that Temporal allows a payload. */
const BATCH = { documents: 50, bytes: 400_000 };

export interface Document {
  path: string;
  hash: string;
  text: string;
}

export interface Batch {
  documents: Document[];
  /** The last path that was looked at. */
  after: string;
  /** The folder's files, and how many of them come after this batch. */
  total: number;
  left: number;
}

const draftOf = (csv: string): string => csv.replace(/\.csv$/, '.draft.csv');

/** The next documents that have no row yet. */
export async function nextBatch(folder: string, after: string): Promise<Batch> {
  const paths = await listFiles(folder);
  const documents: Document[] = [];
  let bytes = 0;
  for (const path of paths.filter((each) => each > after)) {
    if (documents.length === BATCH.documents || bytes > BATCH.bytes) break;
    heartbeat();
    after = path;
    const read = await readDocument(join(folder, path));
    if ('problem' in read) {
      say(`Skipped ${path}: ${read.problem}.`);
      continue;
    }
    const hash = hashOf(read.text);
    if (documents.some((other) => other.hash === hash) || (await findRow(hash))) continue;
    documents.push({ path, hash, text: read.text });
    bytes += Buffer.byteLength(JSON.stringify(read.text));
  }
  return { documents, after, total: paths.length, left: paths.filter((each) => each > after).length };
}

export async function keepRows(results: { path: string; hash: string; result: Result<Fields> }[]): Promise<void> {
  for (const { path, hash, result } of results) {
    if (result.status === 'done') await keepRow(hash, result.output);
    else if (result.limit !== 'maxUsd') say(`No row for ${path}: ${result.error}`);
  }
}

/** Writes the rows for a person to look at. There is no draft without rows, or if the CSV has just these already. */
export async function writeDraft(
  folder: string,
  csv: string,
): Promise<{ draft?: string; rows: number; missing: number }> {
  const rows: Row[] = [];
  let missing = 0;
  for (const file of await listFiles(folder)) {
    heartbeat();
    const read = await readDocument(join(folder, file));
    if ('problem' in read) continue;
    const fields = await findRow(hashOf(read.text));
    if (fields) rows.push({ file, ...fields });
    else missing++;
  }
  const [content, counts] = [Buffer.from(toCsv(rows)), { rows: rows.length, missing }];
  if (rows.length === 0 || (existsSync(csv) && content.equals(await readFile(csv)))) return counts;
  await mkdir(dirname(csv), { recursive: true });
  await writeFile(draftOf(csv), content);
  return { draft: draftOf(csv), ...counts };
}

export async function publishDraft(csv: string): Promise<void> {
  // An earlier attempt may have got this far.
  if (existsSync(draftOf(csv)) || !existsSync(csv)) await rename(draftOf(csv), csv);
}

export async function discardDraft(csv: string): Promise<void> {
  await rm(draftOf(csv), { force: true });
}
