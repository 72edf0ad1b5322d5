import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestWorkflowEnvironment } from '@temporalio/testing';
import type { Coppice } from '../../client/index.ts';
import { openStore, type Store } from '../../store/index.ts';
import type { CreateWorkerOptions } from '../create-worker.ts';

type WorkerSettings = Omit<CreateWorkerOptions, 'connection' | 'namespace'>;

export interface TestKitOptions extends WorkerSettings {
  /** An environment of your own, which you also tear down. Default: a new time-skipping one. */
  env?: TestWorkflowEnvironment;
}

export interface TestKit {
  readonly coppice: Coppice;
  readonly env: TestWorkflowEnvironment;
  /** Moves the server's clock on, firing the timers on the way. Nothing else skips time. */
  skip(ms: number): Promise<void>;
  /** Replaces the worker with one that has nothing in memory, as a deploy does. The store stays. */
  restartWorker(changes?: Partial<Omit<WorkerSettings, 'store' | 'taskQueue'>>): Promise<void>;
  /** Stops and removes all that the kit started. */
  close(): Promise<void>;
}

/** A Temporal test server, a worker in this process and a client for them, which has the worker's store. */
export async function testKit({ env: given, ...options }: TestKitOptions): Promise<TestKit> {
  // Loaded here so that a program that wants only scriptedModel loads no native module.
  const { Client, Connection } = await import('@temporalio/client');
  const { Coppice } = await import('../../client/index.ts');
  const { timeSkippingEnvironment } = await import('../server/time-skipping.ts');
  const { startTestWorker } = await import('./test-worker.ts');
  (await import('./quiet-logs.ts')).quietLogs();

  const env = given ?? (await timeSkippingEnvironment());
  const dir = await mkdtemp(join(tmpdir(), 'coppice-test-'));
  // Named outright, or the worker would follow TEMPORAL_NAMESPACE.
  const { namespace = 'default', nativeConnection } = env;
  const { taskQueue = `coppice-${randomUUID()}` } = options;
  // The client and each worker open the store for themselves, so one in memory would not be the same for them.
  const store = options.store === undefined || options.store === ':memory:' ? join(dir, 'store.db') : options.store;
  // The environment's own client skips time whenever a result is awaited, which would expire requests unasked.
  // Coppice retries by itself. The SDK's retries are left out, since one that is due after close throws uncaught.
  const connection = Connection.lazy({ ...env.connectionOptions, address: env.address, interceptors: [] });
  const dataConverter = options.temporal?.dataConverter ?? env.client.options.dataConverter;
  const client = new Client({ connection, namespace, dataConverter, interceptors: env.client.options.interceptors });
  let coppice: Coppice | undefined;
  let clientStore: Store | undefined;
  let stopWorker: (() => Promise<void>) | undefined;
  let closing: Promise<void> | undefined;

  async function restartWorker(changes = {}): Promise<void> {
    if (closing) throw new Error('This test kit is closed.');
    await stopWorker?.();
    options = { ...options, ...changes };
    // The time-skipping server keeps sending queries to the worker that cached a workflow, even after it has gone.
    const temporal = { ...(env.supportsTimeSkipping && { maxCachedWorkflows: 0 }), ...options.temporal };
    const where = { connection: nativeConnection, namespace, taskQueue, store };
    stopWorker = await startTestWorker({ ...options, ...where, temporal });
  }

  async function skip(ms: number): Promise<void> {
    if (!Number.isFinite(ms) || ms < 0) throw new RangeError(`skip takes milliseconds, from 0 up, not ${ms}.`);
    await env.sleep(ms);
  }

  async function closeAll(): Promise<void> {
    try {
      await coppice?.close();
      await stopWorker?.();
    } finally {
      await Promise.all([connection.close(), clientStore?.close()]);
      if (!given) await env.teardown();
      await rm(dir, { recursive: true, force: true });
    }
  }
  const close = (): Promise<void> => (closing ??= closeAll());

  try {
    await restartWorker();
    clientStore = await openStore(store);
    coppice = new Coppice({ client, taskQueue, store: clientStore });
    return { coppice, env, skip, restartWorker, close };
  } catch (error) {
    await close();
    throw error;
  }
}
