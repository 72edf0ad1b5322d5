import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { Coppice } from '../../client/index.ts';
import { deadlines } from '../../client/transport/deadlines.ts';
import type { CreateWorkerOptions } from '../../worker/index.ts';
import { quietLogs } from '../../worker/testing/quiet-logs.ts';
import { startTestWorker } from '../../worker/testing/test-worker.ts';
import { SharedWorker } from './shared-worker.ts';

type Options = Omit<CreateWorkerOptions, 'connection'> & {
  /** A server other than the shared one. */
  address?: string;
  /** Leaves it open after the test, for a harness made in `beforeAll`. */
  keep?: boolean;
  /**
   * `shared` is the file's worker, and `none` leaves the start to `restartWorker()`. The default is `shared` on the
   * shared server, unless an option needs a worker of its `own`.
   */
  worker?: 'shared' | 'own' | 'none';
};

/** The options that can change while a worker runs. */
const SHAREABLE = [
  'agents',
  'model',
  'prices',
  'allowances',
  'beforeTool',
  'maxConcurrentTurns',
  'maxToolOutputBytes',
  'telemetry',
  'store',
];

const open = new Set<() => Promise<void>>();
/** By the address of their server. */
const sharedWorkers = new Map<string, SharedWorker>();
/** All that this file's tests have used. */
export const taskQueues = new Set<string>();

quietLogs();
afterEach(async () => void (await Promise.all([...open].map((close) => close()))));
afterAll(async () => void (await Promise.all([...sharedWorkers.values()].map((worker) => worker.stop()))));

function sharedWorkerAt(address: string) {
  if (!sharedWorkers.has(address)) sharedWorkers.set(address, new SharedWorker(address));
  const worker = sharedWorkers.get(address)!;
  return worker.isLent ? undefined : worker;
}

/** A client, and a worker that serves these agents from a store of their own. */
export async function harness({ address = process.env.COPPICE_TEST_ADDRESS, keep, worker, ...options }: Options) {
  if (!address) throw new Error('The harness needs the shared server: put this test in test/integration.');
  const isShareable = !keep && Object.keys(options).every((name) => SHAREABLE.includes(name));
  if (worker === 'shared' && !isShareable) throw new Error(`A shared worker takes only ${SHAREABLE.join(', ')}.`);
  worker ??= isShareable && address === process.env.COPPICE_TEST_ADDRESS ? 'shared' : 'own';

  const dir = await mkdtemp(join(tmpdir(), 'coppice-harness-'));
  let shared = worker === 'shared' ? sharedWorkerAt(address) : undefined;
  const { store = join(dir, 'store.db'), namespace, ...host } = options;
  const taskQueue = shared?.taskQueue ?? options.taskQueue ?? `test-${randomUUID()}`;
  taskQueues.add(taskQueue);
  const connection = Connection.lazy({ address });
  const client = new Client({ connection, namespace, dataConverter: options.temporal?.dataConverter });
  const coppice = new Coppice({ client, taskQueue });
  let stop: (() => Promise<void>) | undefined;

  async function stopWorker() {
    // The task queue then stays with this test, and the next one starts another worker to share.
    if (shared) sharedWorkers.delete(address);
    const stopping = shared ? shared.stop() : stop?.();
    shared = stop = undefined;
    await stopping;
  }
  /** `changes` are laid over the options that the harness was made with. */
  async function restartWorker(changes: Partial<CreateWorkerOptions> = {}) {
    await stopWorker();
    stop = await startTestWorker({ ...options, connection: { address }, taskQueue, store, ...changes });
  }
  async function close() {
    open.delete(close);
    try {
      await coppice.close();
      const lent = shared;
      shared = undefined;
      await (lent ? lent.takeBack() : stopWorker());
    } finally {
      await connection.close();
      await rm(dir, { recursive: true, force: true });
    }
  }

  if (!keep) open.add(close);
  if (shared) await shared.lend(host, store);
  else if (worker !== 'none') await restartWorker();
  return { coppice, client, address, taskQueue, store, stopWorker, restartWorker, close };
}

/** Runs calls that must fail for want of a server or a worker, without sitting out the client's usual deadlines. */
export async function impatiently<T>(calls: () => Promise<T>) {
  const usual = { ...deadlines };
  Object.assign(deadlines, { slowMs: 200, workerGraceMs: 200, answerMs: 2000, connectMs: 1000, serverGraceMs: 2000 });
  try {
    return await calls();
  } finally {
    Object.assign(deadlines, usual);
  }
}

/** Polls until `condition` gives something truthy, and returns that. */
export async function until<T>(condition: () => T | Promise<T>, timeoutMs = 45_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Never came true: ${condition}`);
    await sleep(25);
  }
}

/** Holds a tool or a model at `await opened` until the test calls `open()`. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}
