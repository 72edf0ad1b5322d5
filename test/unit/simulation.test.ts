import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';

const MAIN = fileURLToPath(new URL('../simulation/main.js', import.meta.url));

/** A simulation that never gets to these would pass without showing anything. */
const SITUATIONS = [
  ...['done', 'incomplete', 'interrupted', 'closed', 'error'],
  ...['maxTokens', 'maxToolCalls', 'maxWallMs', 'maxTurns', 'maxChildren', 'maxDepth'].map((at) => `stopped by ${at}`),
  ...['maxUsd', 'perTurn.maxUsd', 'perTurn.maxTokens', 'perTurn.maxToolCalls'].map((at) => `stopped by ${at}`),
  ...['lowered cap', 'last answer', 'charge', 'extended', 'extended while suspended', 'stopped by allowance'],
  ...[
    'notice',
    'steer seen',
    'task_send',
    'task_wait',
    'task_stop',
    'wake at a date',
    'task of a caller',
    'remembered',
  ],
  ...['onBudget stop', 'onBudget extend', 'onBudget suspend'],
  ...['suspension', 'answer accepted', 'retry', 'salvage', 'continued', 'continued with jobs', 'depth 3'],
  ...['earlier parent', 'earlier child', 'migrated', 'failed save', 'context of a wake', 'wake with before'],
];

// It has a process of its own, because every use of a global is slow inside jest's sandbox.
test('2,000 random trees keep every promise', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [MAIN, '--count', '2000']);
  const { trees, seen } = JSON.parse(stdout);
  expect(trees).toBe(2000);
  expect(SITUATIONS.filter((situation) => !(seen[situation] >= 20))).toEqual([]);
}, 240_000);
