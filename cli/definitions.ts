import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { createWorker } from '../worker/index.ts';
import { messageOf } from '../workflows/protocol/text.ts';
import { UsageError } from './exit.ts';
import { commandLine } from './hints.ts';

export type Definitions = Parameters<typeof createWorker>[0];

const USUAL_FILES = ['agents.ts', 'agents.mts', 'agents.js', 'agents.mjs'];

/** The file that was named, or else the usual one if this folder has it. */
export function findDefinitions(named: string | undefined): string | undefined {
  if (named === undefined) return USUAL_FILES.find((file) => existsSync(file));
  if (!existsSync(named)) throw new UsageError(`There is no file ${resolve(named)}.`);
  return named;
}

export function noDefinitions(): string {
  return `${process.cwd()} has no agents.ts. Name your definitions with --file, or write some with: ${commandLine({}, 'init')}`;
}

export async function loadDefinitions(file: string): Promise<Definitions> {
  const { createJiti } = await import('jiti');
  const loaded = await createJiti(import.meta.url)
    .import<Partial<Definitions> | null>(resolve(file), { default: true })
    .catch((cause: unknown) => {
      throw new UsageError(`Cannot load ${file}: ${messageOf(cause).trim()}`, { cause });
    });
  if (!Array.isArray(loaded?.agents)) {
    throw new UsageError(`${file} must export the worker's options, as in: export default { agents: [assistant] }`);
  }
  return loaded as Definitions;
}
