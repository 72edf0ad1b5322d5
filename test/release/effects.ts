// What a core decides in the first 500 simulated trees.
import { readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import fc from 'fast-check';
import { scenario } from '../simulation/scenario.ts';
import type { Tape } from '../simulation/tape.ts';
import { simulateTree } from '../simulation/tree.ts';
import { recordedFile } from './releases.ts';

const TREES = 500;

/** For each tree, the tapes of its handles. */
export function simulatedTapes(): Tape[][] {
  return Array.from({ length: TREES }, (_, index) =>
    simulateTree({ ...fc.sample(scenario, { seed: index + 1, numRuns: 1, unbiased: true })[0], released: 0 }, {}),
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
