// Runs the tests that depend on the AI SDK again, on its version 7 and on the Node that this asks for.
import { mkdtemp, readFile, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { REPOSITORY } from '../support/command.ts';
import { sh, withNode } from '../support/npm.ts';
import { FILES } from './jest.config.js';

const PACKAGES = [
  'ai@7',
  '@ai-sdk/amazon-bedrock@5',
  '@ai-sdk/anthropic@4',
  '@ai-sdk/google@4',
  '@ai-sdk/mistral@4',
  '@ai-sdk/openai@4',
  '@ai-sdk/openai-compatible@3',
  '@ai-sdk/otel@1',
  '@openrouter/ai-sdk-provider@3',
];
const scratch = await realpath(await mkdtemp(join(tmpdir(), 'coppice-ai7-')));

afterAll(() => rm(scratch, { recursive: true, force: true }));

test('the provider, tracing and chat tests pass with ai 7 on Node 22', async () => {
  const env = { ...(await withNode(scratch, 22)), COPPICE_TEST_AI7_DIR: scratch };
  await sh(scratch, ['npm', 'install', '--prefix', scratch, ...PACKAGES], env);
  const report = join(scratch, 'report.json');

  const jest = ['node', '--experimental-vm-modules', 'node_modules/jest/bin/jest.js'];
  await sh(
    REPOSITORY,
    [...jest, '--config', 'test/ai7/jest.config.js', '--runInBand', '--json', '--outputFile', report],
    env,
  );

  const { testResults, numPassedTests, numTotalTests } = JSON.parse(await readFile(report, 'utf8'));
  expect(testResults.map(({ name }) => basename(name, '.test.ts')).sort()).toEqual(FILES.toSorted());
  expect(numPassedTests).toBe(numTotalTests);
}, 900_000);
