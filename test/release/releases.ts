// What each release left behind, and where.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { REPOSITORY } from '../support/command.ts';

const RECORDED = join(REPOSITORY, 'test/fixtures/recorded');

export interface Release {
  version: string;
  /** Default: the one that added this file. */
  commit?: string;
  engine: number;
  /** Of the frozen engine. */
  sha256: string;
  /** For each tree on the release's tapes, a digest of what its engine decided. */
  effects: string[];
}

export const recordedFile = (version: string, name = '') => join(RECORDED, version, name);
export const frozenFile = (engine: number) => join(REPOSITORY, `workflows/released/engine-${engine}.ts`);
export const checksumOf = (engine: number) =>
  createHash('sha256')
    .update(readFileSync(frozenFile(engine)))
    .digest('hex');

/** Oldest engine first. */
export function releases(): Release[] {
  return readdirSync(RECORDED)
    .map((version) => recordedFile(version, 'release.json'))
    .filter(existsSync)
    .map((file) => JSON.parse(readFileSync(file, 'utf8')))
    .sort((a, b) => a.engine - b.engine);
}

/** A check has a process of its own, because every use of a global is slow inside jest's sandbox. */
export async function runCheck(name: 'today' | 'frozen') {
  const main = join(REPOSITORY, 'test/release/main.js');
  return JSON.parse((await promisify(execFile)(process.execPath, [main, `check-${name}`])).stdout);
}
