// Finds the workers of a task queue, and starts one in this process.
import { hostname } from 'node:os';
import { ApplicationFailure, type Client } from '@temporalio/client';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import type { CoppiceWorker } from '../worker/index.ts';
import { activityNameOf } from '../workflows/protocol/jobs.ts';
import { messageOf } from '../workflows/protocol/text.ts';
import type { Definitions } from './definitions.ts';
import { note } from './screen.ts';
import { oneLine } from './text.ts';

const WORKFLOW_QUEUE = 1;
/** A worker asks for work again at least once a minute. */
const POLL_AGE_MS = 70_000;
const TEMPORARY = ' (for one command)';
const CALLS = [activityNameOf('model'), activityNameOf('tool')];

/** Whether a worker will stay. The server lists workers for minutes after they died, so its list alone cannot tell. */
export async function hasLastingWorker(client: Client, taskQueue: string): Promise<boolean> {
  const { pollers } = await client.workflowService.describeTaskQueue({
    namespace: client.options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: WORKFLOW_QUEUE,
  });
  return pollers.some(({ identity, lastAccessTime }) => {
    const isRecent = Date.now() - Number(lastAccessTime?.seconds) * 1000 < POLL_AGE_MS;
    return isRecent && !identity?.endsWith(TEMPORARY) && !isGone(identity ?? '');
  });
}

function isGone(identity: string): boolean {
  const [, pid, host] = /^(\d+)@(.+)$/.exec(identity) ?? [];
  if (host !== hostname()) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

export function temporaryIdentity(): string {
  return `${process.pid}@${hostname()}${TEMPORARY}`;
}

type TemporalOptions = NonNullable<Definitions['temporal']>;

/** The worker turns model and tool calls away unstarted, so that they wait for a later worker or for their abort. */
export function withoutCalls(temporal: TemporalOptions): TemporalOptions {
  const execute = (): never => {
    throw ApplicationFailure.create({ message: 'waiting for a worker that stays', category: 'BENIGN' });
  };
  const turnAway: ActivityInterceptorsFactory = ({ info }) =>
    CALLS.includes(info.activityType) ? { inbound: { execute } } : {};
  const activity = [turnAway, ...(temporal.interceptors?.activity ?? [])];
  return { ...temporal, interceptors: { ...temporal.interceptors, activity } };
}

export async function workerFor(definitions: Definitions): Promise<CoppiceWorker> {
  const [{ createWorker }] = await Promise.all([import('../worker/index.ts'), installRuntime()]);
  return createWorker(definitions);
}

/** Temporal's own would log every change of state, and stop the worker at Ctrl-C behind our back. */
async function installRuntime(): Promise<void> {
  const { DefaultLogger, Runtime, makeTelemetryFilterString } = await import('@temporalio/worker');
  const isDebugging = Boolean(process.env.COPPICE_DEBUG);
  const logger = new DefaultLogger(isDebugging ? 'DEBUG' : 'WARN', ({ level, message, meta = {} }) => {
    const cause = meta.error === undefined ? '' : `: ${messageOf(meta.error)}`;
    note(oneLine(`[${level}] ${message}${cause}${isDebugging ? ` ${JSON.stringify(meta)}` : ''}`));
  });
  const filter = makeTelemetryFilterString({ core: isDebugging ? 'INFO' : 'ERROR', other: 'ERROR' });
  try {
    Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging: { filter, forward: {} } } });
  } catch (error) {
    // The definitions set up a runtime of their own, which stands.
    if ((error as Error).name !== 'IllegalStateError') throw error;
  }
}
