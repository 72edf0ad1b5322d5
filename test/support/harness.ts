import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { Coppice } from '../../client/index.ts';
import type { CreateWorkerOptions } from '../../worker/index.ts';
import { quietLogs } from '../../worker/testing/quiet-logs.ts';
import { startTestWorker } from '../../worker/testing/test-worker.ts';

type Options = Omit<CreateWorkerOptions, 'connection'> & {
  /** A server other than the shared one. */
  address?: string;
  /** Leaves it open after the test, for a harness made in `beforeAll`. */
  keep?: boolean;
};

const open = new Set<() => Promise<void>>();

quietLogs();
afterEach(async () => void (await Promise.all([...open].map((close) => close()))));

/** A worker and a client on the shared dev server, with a task queue and a store of their own. */
export async function harness({ address = process.env.COPPICE_TEST_ADDRESS, keep, ...options }: Options) {
  if (!address) throw new Error('The harness needs the shared server: put this test in test/integration.');
  const dir = await mkdtemp(join(tmpdir(), 'coppice-harness-'));
  const { taskQueue = `test-${randomUUID()}`, store = join(dir, 'store.db'), namespace } = options;
  const connection = Connection.lazy({ address });
  const client = new Client({ connection, namespace, dataConverter: options.temporal?.dataConverter });
  const coppice = new Coppice({ client, taskQueue });
  let stop: (() => Promise<void>) | undefined;

  async function stopWorker() {
    const stopping = stop?.();
    stop = undefined;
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
      await stopWorker();
    } finally {
      await coppice.close();
      await connection.close();
      await rm(dir, { recursive: true, force: true });
    }
  }

  if (!keep) open.add(close);
  await restartWorker();
  return { coppice, client, address, taskQueue, store, stopWorker, restartWorker, close };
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
