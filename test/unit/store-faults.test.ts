// A real SQLite file that is locked or full, under an activity's context.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { ActivityCancellationDetails } from '@temporalio/common';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import Database from 'libsql';
import { patience, patientStore } from '../../activities/patient-store.ts';
import { TreeStore } from '../../transcripts/tree-store.ts';
import { openStore } from '../../store/open.ts';
import { gate } from '../support/harness.ts';

const scope = { tree: 'default/t', run: 'r' };
const LONG = 'x'.repeat(100_000);
const usual = { ...patience };
let dir, store, tree, own, other;

beforeEach(async () => {
  dir = mkdtempSync(join(tmpdir(), 'coppice-faults-'));
  const prepare = jest.spyOn(Database.prototype, 'prepare');
  store = await openStore(join(dir, 'store.db'));
  own = prepare.mock.contexts[0];
  prepare.mockRestore();
  tree = new TreeStore(patientStore(store), scope);
  other = new Database(join(dir, 'store.db'));
});
afterEach(async () => {
  Object.assign(patience, usual);
  other.close();
  await store.close();
  rmSync(dir, { recursive: true });
});

const fillDisk = () => own.exec('PRAGMA max_page_count = 1');
const freeDisk = () => own.exec('PRAGMA max_page_count = 100000');

function activity(activityType = 'coppice.tool') {
  const { opened: waiting, open } = gate();
  const warnings = [];
  const logger = new DefaultLogger('WARN', ({ meta }) => meta.fault && (warnings.push(meta.fault), open()));
  const env = new MockActivityEnvironment({ activityType }, { logger });
  const run = (work) => env.run(work).catch((error) => error.code ?? error.message);
  return { env, run, waiting, warnings };
}

test('writes outlast a full disk, with one warning for the activity', async () => {
  const { run, waiting, warnings } = activity();
  fillDisk();
  const written = run(() => Promise.all([tree.put('a', LONG), tree.putFile(Buffer.from(LONG))]));
  await waiting;
  freeDisk();
  const [, file] = await written;
  expect([(await tree.get('a')).length, (await tree.file(file)).length]).toEqual([LONG.length, LONG.length]);
  expect(warnings).toEqual(['SQLITE_FULL']);
});

test('a lock holds up writes and not the event loop, and leaves the connection sound', async () => {
  other.exec('BEGIN IMMEDIATE');
  const written = Promise.all([store.putFile(scope, 'f', Uint8Array.of(1)), tree.put('a', 1), store.erase('another')]);
  await nextTick();
  expect(await tree.find('b')).toBeUndefined();
  other.exec(`INSERT INTO entries VALUES ('default/t', 'r', 'b', NULL, '2'); COMMIT`);
  expect(await tree.find('b')).toBe(2);
  await written;
  expect(other.prepare('SELECT id FROM entries UNION SELECT id FROM files').pluck().all()).toEqual(['a', 'b', 'f']);
});

test('an erase waits for a reader before it clears the log', async () => {
  await tree.put('a', 'private');
  other.exec('BEGIN; SELECT * FROM entries');
  const erased = store.erase(scope.tree);
  await nextTick();
  other.exec('COMMIT');
  await erased;
  expect(readFileSync(join(dir, 'store.db-wal'), 'latin1').includes('private')).toBe(false);
});

test.each([
  ['its time is up', 'SQLITE_FULL', () => (patience.holdingMs = 0)],
  ['its worker stops', 'SQLITE_FULL', (env) => env.cancel('WORKER_SHUTDOWN', details({ workerShutdown: true }))],
  ['the store is closed', 'The store is closed.', () => store.close()],
])('a write is given up once %s', async (_, fault, end) => {
  patience.cancelledMs = patience.holdingMs;
  const { env, run, waiting } = activity();
  fillDisk();
  const written = run(() => tree.put('a', LONG));
  await waiting;
  await end(env);
  expect(await written).toBe(fault);
});

const details = (reason) => new ActivityCancellationDetails(reason);

test('after an interrupt, a write outlasts a short fault and not a long one', async () => {
  const { env, run, waiting } = activity();
  env.cancel('CANCELLED', details({ cancelRequested: true }));
  fillDisk();
  const written = run(() => tree.put('a', LONG).then(() => 'stored'));
  await Promise.race([waiting, written]);
  freeDisk();
  expect(await written).toBe('stored');

  patience.cancelledMs = 10;
  fillDisk();
  expect(await run(() => tree.put('b', LONG))).toBe('SQLITE_FULL');
});

test.each(['coppice.save', 'coppice.errand'])('%s, which a caller waits for, does not wait', async (name) => {
  const { run, waiting } = activity(name);
  fillDisk();
  expect(await Promise.race([waiting, run(() => tree.put('a', LONG))])).toBe('SQLITE_FULL');
});

test('a missing table is not waited for', async () => {
  const { run, waiting } = activity();
  other.exec('DROP TABLE entries');
  expect(await Promise.race([waiting, run(() => tree.put('a', 1))])).toBe('SQLITE_ERROR');
});

test('a read is soon left to another attempt, unless this one has begun something', async () => {
  patience.emptyHandedMs = 0;
  const { run } = activity();
  const failOnce = () => jest.spyOn(store, 'get').mockRejectedValueOnce(new Error('Query read timeout'));
  failOnce();
  expect(await run(() => tree.hasBegun('a'))).toBe('Query read timeout');
  failOnce();
  expect(await run(() => tree.begin('a').then(() => tree.hasBegun('a')))).toBe(true);
});
