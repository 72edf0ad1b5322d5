import { randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, expect, jest, test } from '@jest/globals';
import { agent } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { createWorker } from 'coppice/worker';
import { workflowBundle } from '../../worker/bundle.ts';
import { freePort } from '../../worker/server/ports.ts';
import { harness } from '../support/harness.ts';

const dir = mkdtempSync(join(tmpdir(), 'coppice-worker-'));
const address = process.env.COPPICE_TEST_ADDRESS!;
const agents = [agent('echo', { does: 'repeats', model: scriptedModel(({ prompt }) => prompt) })];
const usual = { agents, connection: { address }, store: join(dir, 'store.db'), taskQueue: randomUUID() };
const support = (name: string) => fileURLToPath(new URL(`../support/${name}`, import.meta.url));
const setEnv = (values: object) => jest.replaceProperty(process, 'env', { ...process.env, ...values });

afterEach(() => void jest.restoreAllMocks());
afterAll(() => rmSync(dir, { recursive: true }));

test.each([
  [{ taskqueue: 'a' }, /no option taskqueue\. The options are .*taskQueue/],
  [{ temporal: { taskQueue: 'a' } }, /temporal\.taskQueue cannot be set/],
  [{ temporal: { activities: { 'coppice.model': () => 1 } } }, /has coppice\.model/],
])('refuses an option that cannot work, by name (%#)', async (options, message) => {
  await expect(createWorker({ ...usual, ...options } as never)).rejects.toThrow(message);
});

test('names the address where no server listens', async () => {
  const nowhere = `127.0.0.1:${await freePort()}`;
  const created = createWorker({ ...usual, connection: { address: nowhere } });
  await expect(created).rejects.toThrow(`Cannot connect to Temporal at ${nowhere}`);
});

test('takes its server and store from the environment, and runs once', async () => {
  const store = join(dir, 'from-env.db');
  setEnv({ TEMPORAL_ADDRESS: address, COPPICE_STORE: store });
  const worker = await createWorker({ agents, taskQueue: randomUUID() });
  expect(await worker.runUntil(async () => worker.address)).toBe(address);
  expect(existsSync(store)).toBe(true);
  await expect(worker.run()).rejects.toThrow('has stopped');
});

test('a worker that never ran can be shut down, twice', async () => {
  const worker = await createWorker(usual);
  await Promise.all([worker.shutdown(), worker.shutdown()]);
  await expect(worker.run()).rejects.toThrow('has stopped');
});

test('the bundle is built once and then read from the cache', async () => {
  setEnv({ COPPICE_CACHE_DIR: dir });
  expect((await workflowBundle()).code).toContain('agentTree');
  const [file, ...others] = readdirSync(join(dir, 'bundles'));
  expect(others).toEqual([]);
  writeFileSync(join(dir, 'bundles', file), 'cached');
  expect(await workflowBundle()).toEqual({ code: 'cached' });
});

test("a user's workflow interceptors, sinks and payload converter reach the workflows", async () => {
  const started = new Set();
  const { coppice, client } = await harness({
    agents,
    temporal: {
      interceptors: { workflowModules: [support('own-interceptors.ts')] },
      sinks: { audit: { started: { fn: (_: unknown, type: string) => void started.add(type) } } },
      dataConverter: { payloadConverterPath: support('tagged-converter.cjs') },
    },
  });
  const { text, tree } = await coppice.run('echo', 'Hello');
  expect(text).toBe('Hello');
  expect([...started]).toEqual(expect.arrayContaining(['agentTree', 'agentHandle']));
  const { events } = await client.workflow.getHandle(`${tree}/echo.1`).fetchHistory();
  expect(events![0].workflowExecutionStartedEventAttributes!.input!.payloads![0].metadata).toHaveProperty('tagged');
});
