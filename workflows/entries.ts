import { ApplicationFailure, proxyActivities, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import { type Carried, recordOf } from './carry.ts';
import { createHandle, createRoot } from './core/create.ts';
import type { Handle } from './core/record.ts';
import { toResult } from './core/views.ts';
import { activityNameOf, type Errand } from './protocol/jobs.ts';
import type { HandleInput } from './protocol/messages.ts';
import { FAILURE } from './protocol/names.ts';
import type { Result, TreeInput } from './protocol/types.ts';
import { type Parsed, parseTreeId, parseTreeInput } from './protocol/verbs.ts';
import { runHandle } from './shell.ts';

function accept<T>(parsed: Parsed<T>): T {
  if (parsed.ok) return parsed.value;
  throw ApplicationFailure.nonRetryable(parsed.error, FAILURE.refused, { limit: parsed.limit });
}

/** The record that the run before this one handed over, if there was one. */
function carried(record: unknown): Handle | null {
  return workflowInfo().continuedFromExecutionRunId && record ? recordOf(record as Carried) : null;
}

/** A tree. With `agent` and `prompt` it runs one turn and completes with the Result; otherwise it lives until closed. */
export async function agentTree(input?: TreeInput, ...[record]: unknown[]): Promise<Result | undefined> {
  const { workflowId, firstExecutionRunId } = workflowInfo();
  const h =
    carried(record) ??
    createRoot(accept(parseTreeId(workflowId)), firstExecutionRunId, accept(parseTreeInput(input)), Date.now());
  await runHandle(h);
  const outcome = h.results.at(-1)?.outcome;
  if (!h.oneShot || !outcome) return undefined;
  if (h.oneShot.refusal) throw ApplicationFailure.nonRetryable(h.oneShot.refusal, FAILURE.refused);
  const result = toResult(h.tree, outcome);
  if (result.status === 'error')
    throw ApplicationFailure.nonRetryable(result.error.toWellFormed(), FAILURE.turnFailed, result);
  return result;
}

/** Every handle but the root. Only its parent starts it. */
export async function agentHandle(input: unknown, record?: unknown): Promise<void> {
  const h = carried(record);
  if (!h && !workflowInfo().parent) {
    throw ApplicationFailure.nonRetryable(
      'A handle is started by its parent: start agentTree and send it spawn',
      FAILURE.refused,
    );
  }
  await runHandle(h ?? createHandle(input as HandleInput, Date.now()));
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
