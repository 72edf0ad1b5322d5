// What a core decides in the first 500 simulated trees.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import fc from 'fast-check';
import { scenario } from '../simulation/scenario.ts';
import { type Core, digestOf, type Tape } from '../simulation/tape.ts';
import { simulateTree } from '../simulation/tree.ts';
import { REPOSITORY } from '../support/command.ts';
import { recordedFile } from './releases.ts';

const TREES = 500;

/** For each tree, the tapes of its handles. */
export function simulatedTapes(): Tape[][] {
  return Array.from({ length: TREES }, (_, index) =>
    simulateTree({ ...fc.sample(scenario, { seed: index + 1, numRuns: 1, unbiased: true })[0], released: 0 }, {}),
  );
}

/** Today's digests, which are recorded anew for each change that is meant. */
export const TODAYS_EFFECTS = join(REPOSITORY, 'test/fixtures/effects.json');

/** The seeds of the trees in which `core` decides otherwise than was recorded. */
export function seedsThatDiffer(core: Core, trees: Tape[][], recorded: string[]): number[] {
  const digest = (tapes: Tape[] = []) => {
    try {
      return digestOf(core, tapes);
    } catch {
      // A core that has gone its own way can be given the outcome of another job than it started.
      return null;
    }
  };
  return Array.from({ length: TREES }, (_, at) => at + 1).filter(
    (seed) => digest(trees[seed - 1]) !== recorded[seed - 1],
  );
}

/** A release keeps its tapes, so that its effects can be checked however the simulation changes. */
export function writeTapes(version: string, trees: Tape[][]) {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 };
  const text = trees.map((tapes) => tapes.map((tape) => tape.join('\t')).join('\n')).join('\n\n');
  writeFileSync(recordedFile(version, 'tapes.br'), brotliCompressSync(text, { params }));
}

export function readTapes(version: string): Tape[][] {
  const text = brotliDecompressSync(readFileSync(recordedFile(version, 'tapes.br'))).toString();
  return text.split('\n\n').map((tree) => tree.split('\n').map((tape) => tape.split('\t')));
}
