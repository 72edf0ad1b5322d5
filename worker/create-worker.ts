import { Worker, type NativeConnection, type NativeConnectionOptions, type WorkerOptions } from '@temporalio/worker';
import { type Activities, openActivities } from '../activities/activities.ts';
import type { HostOptions } from '../activities/host.ts';
import { resolveNamespace } from '../client/transport/resolve.ts';
import { DEFAULTS } from '../workflows/protocol/limits.ts';
import { workflowBundle } from './bundle.ts';
import { connect, type Server } from './connect.ts';
import { storeLocation } from './store-location.ts';

const CACHED_WORKFLOWS = 1_000;

const SET_BY_COPPICE = ['connection', 'namespace', 'taskQueue', 'workflowBundle'] as const;

export interface CreateWorkerOptions extends HostOptions {
  /** A file path or a `postgres://` URL. Default: COPPICE_STORE, else `.coppice/store.db`. */
  store?: string;
  /** A connection, or the options for one. Default: what TEMPORAL_* or a profile names, else the embedded server. */
  connection?: NativeConnection | NativeConnectionOptions;
  /** Default: TEMPORAL_NAMESPACE or the profile's, else `default`. */
  namespace?: string;
  /** Default: `coppice`. */
  taskQueue?: string;
  /** Passed on to Temporal's worker. Its `activities` and `workflowsPath` run beside Coppice's. */
  temporal?: Omit<WorkerOptions, (typeof SET_BY_COPPICE)[number]>;
}

export interface CoppiceWorker {
  /** Undefined when the caller made the connection. */
  readonly address: string | undefined;
  /** The Web UI, when the server is the embedded one. */
  readonly uiUrl: string | undefined;
  /** Works until `shutdown()`, SIGINT or SIGTERM. A worker runs once. */
  run(): Promise<void>;
  /** Works until `work` settles, then shuts down and gives its outcome. */
  runUntil<T>(work: Promise<T> | (() => Promise<T>)): Promise<T>;
  /** Takes no more work, and resolves once the worker has stopped and closed what it opened. */
  shutdown(): Promise<void>;
}

const OPTIONS = Object.keys({
  agents: true,
  model: true,
  prices: true,
  allowances: true,
  store: true,
  connection: true,
  namespace: true,
  taskQueue: true,
  maxConcurrentTurns: true,
  beforeTool: true,
  maxToolOutputBytes: true,
  heartbeatMs: true,
  heartbeatTimeoutMs: true,
  telemetry: true,
  temporal: true,
} satisfies Record<keyof CreateWorkerOptions, true>);

/** A Temporal worker that runs these agents and their teams. */
export async function createWorker(options: CreateWorkerOptions): Promise<CoppiceWorker> {
  checkNames(options);
  const { store, connection, namespace, taskQueue = DEFAULTS.taskQueue, temporal = {}, ...host } = options;
  const location = storeLocation(store);
  const ours = await openActivities(host, location, { slots: temporal.maxConcurrentActivityTaskExecutions, taskQueue });
  let server: Server | undefined;
  const release = async (): Promise<void> => void (await Promise.all([ours.close(), server?.close()]));
  try {
    const settings = await settingsFor(ours, temporal);
    const where = { namespace: resolveNamespace(namespace), taskQueue };
    server = await connect(connection, where.namespace);
    return wrap(await Worker.create({ ...settings, ...where, connection: server.connection }), server, release);
  } catch (error) {
    await release();
    throw error;
  }
}

function checkNames(options: CreateWorkerOptions): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError('createWorker takes an object of options, such as { agents: [support] }.');
  }
  const unknown = Object.keys(options).filter((name) => !OPTIONS.includes(name));
  if (unknown.length > 0) {
    const known = `The options are ${OPTIONS.join(', ')}; Temporal's own go inside temporal.`;
    throw new TypeError(`createWorker has no option ${unknown.join(', ')}. ${known}`);
  }
  const taken = SET_BY_COPPICE.find((name) => name in (options.temporal ?? {}));
  if (taken) {
    const instead = taken === 'workflowBundle' ? 'temporal.workflowsPath' : `${taken} to createWorker itself`;
    throw new TypeError(`temporal.${taken} cannot be set. Give ${instead}.`);
  }
}

async function settingsFor(
  ours: Activities,
  temporal: NonNullable<CreateWorkerOptions['temporal']>,
): Promise<Omit<WorkerOptions, 'taskQueue'>> {
  const { workflowsPath, bundlerOptions, interceptors, activities = {}, ...rest } = temporal;
  const clash = Object.keys(activities).find((name) => Object.hasOwn(ours.activities, name));
  if (clash) throw new TypeError(`temporal.activities has ${clash}, which is the name of one of Coppice's. Rename it.`);
  return {
    // Temporal refuses a number of slots beside a tuner.
    ...(!rest.tuner && { maxConcurrentActivityTaskExecutions: ours.activitySlots }),
    // An interrupt reaches an activity, and live text its reader, with a heartbeat.
    maxHeartbeatThrottleInterval: ours.heartbeatMs,
    defaultHeartbeatThrottleInterval: ours.heartbeatMs,
    // How long a workflow waits for a worker that has died.
    stickyQueueScheduleToStartTimeout: '1s',
    shutdownGraceTime: '10s',
    maxCachedWorkflows: CACHED_WORKFLOWS,
    ...rest,
    activities: { ...activities, ...ours.activities },
    interceptors: { ...interceptors, workflowModules: undefined },
    workflowBundle: await workflowBundle({ ...rest, workflowsPath, bundlerOptions, interceptors }),
  };
}

function wrap(worker: Worker, { address, uiUrl }: Server, release: () => Promise<void>): CoppiceWorker {
  let running: Promise<unknown> | undefined;
  function runOnce<T>(work: () => Promise<T>): Promise<T> {
    if (running) return Promise.reject(new Error('This worker is running or has stopped. Create another.'));
    return (running = work().finally(release));
  }
  return {
    address,
    uiUrl,
    run: () => runOnce(() => worker.run()),
    runUntil: (work) => runOnce(() => worker.runUntil(work)),
    async shutdown() {
      // Temporal's worker lets go of its threads and connection only at the end of a run.
      if (!running) return runOnce(() => worker.runUntil(Promise.resolve()));
      if (worker.getState() === 'RUNNING') worker.shutdown();
      // A failure is for the caller of run.
      await running.catch(() => undefined);
    },
  };
}
