import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import { runHandle, runTree } from './engine.ts';
import type { EngineHost } from './protocol/engine.ts';
import { activityNameOf, type Errand } from './protocol/jobs.ts';
import type { Result, TreeInput } from './protocol/types.ts';

const host: EngineHost = { successor: null, wasReset: () => false, endAfterReset: () => new Promise(() => {}) };

/** A tree. With `agent` and `prompt` it runs one turn and completes with the Result; otherwise it lives until closed. */
export async function agentTree(input?: TreeInput, ...[carried]: unknown[]): Promise<Result | undefined> {
  return runTree(host, input, carried);
}

/** Every handle but the root. Only its parent starts it. */
export async function agentHandle(input: unknown, carried?: unknown): Promise<void> {
  return runHandle(host, input, carried);
}

type ErrandActivities = Record<string, (errand: unknown) => Promise<unknown>>;

/** Does for a client what takes a worker, such as reading the store. */
export async function agentErrand(errand: unknown): Promise<unknown> {
  const retry = { maximumAttempts: 3, initialInterval: 200 };
  const activities =
    (errand as Errand | undefined)?.kind === 'salvage'
      ? proxyActivities<ErrandActivities>({ startToCloseTimeout: '10m', heartbeatTimeout: '1m', retry })
      : proxyLocalActivities<ErrandActivities>({ startToCloseTimeout: '1m', retry });
  return activities[activityNameOf('errand')]?.(errand);
}
