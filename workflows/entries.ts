// The workflows. Each run picks its engine once, at its start.
import { patched, proxyActivities, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import * as today from './engine.ts';
import { ENGINE, type Engine, NOT_READY } from './protocol/engine.ts';
import { activityNameOf, type Errand } from './protocol/jobs.ts';
import type { Result, TreeInput } from './protocol/types.ts';
import { VERBS } from './protocol/verbs.ts';
import { RELEASED } from './released/index.ts';
import { endAfterReset, resetError } from './reset.ts';
import { type Carried, engineFor } from './shell/carry.ts';

const ENGINES = [...RELEASED.slice(0, ENGINE - 1), today] as Engine[];

/**
 * A new run takes today's engine, and says so with a patch marker unless its record does. A replay finds the marker
 * of the engine that it ran on, or none for the first.
 */
function engineOfRun(carried: unknown): number {
  const earliest = carried && workflowInfo().continuedFromExecutionRunId ? engineFor(carried as Carried) : 1;
  let engine = ENGINE;
  while (engine > earliest && !patched(`engine ${engine}${NOT_READY}`)) engine--;
  return engine;
}

function runOnEngine<Name extends keyof Engine>(
  name: Name,
  input: unknown,
  carried: unknown,
): ReturnType<Engine[Name]> {
  const engine = engineOfRun(carried);
  // The SDK forgets a false answer that it gave in a replay, so this turns true at the first new workflow task.
  // A cron tree stays, since continue-as-new would end its schedule; its next run is on today's engine anyway.
  const isDue = (): boolean => !workflowInfo().cronSchedule && patched(`leave engine ${engine}${NOT_READY}`);
  const host = { successor: engine < ENGINE ? { verbs: VERBS, isDue } : null, resetError, endAfterReset };
  return ENGINES[engine - 1]?.[name](host, input, carried) as ReturnType<Engine[Name]>;
}

/** A tree. With `agent` and `prompt` it runs one turn and completes with the Result; otherwise it lives until closed. */
export async function agentTree(input?: TreeInput, ...[carried]: unknown[]): Promise<Result | undefined> {
  return runOnEngine('runTree', input, carried);
}

/** Every handle but the root. Only its parent starts it. */
export async function agentHandle(input: unknown, carried?: unknown): Promise<void> {
  return runOnEngine('runHandle', input, carried);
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
