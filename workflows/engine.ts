// Today's engine. A release freezes this file with all that it imports.
import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import { createHandle, createRoot } from './core/create.ts';
import type { HandleRecord } from './core/record/record.ts';
import { toResult } from './core/turn/results.ts';
import type { EngineHost } from './protocol/engine.ts';
import { FAILURE } from './protocol/names.ts';
import type { Result } from './protocol/types.ts';
import { type Parsed, parseTreeId, parseTreeInput } from './protocol/verbs.ts';
import { type Carried, recordOf } from './shell/carry.ts';
import { driveHandle } from './shell/drive.ts';
import { unguarded } from './shell/guard.ts';
import { WorkflowRun } from './shell/workflow-run.ts';

export * as core from './core/index.ts';

function refuse(error: string, limit?: string): never {
  throw ApplicationFailure.nonRetryable(error, FAILURE.refused, { limit });
}

function accept<T>(parsed: Parsed<T>): T {
  return parsed.ok ? parsed.value : refuse(parsed.error, parsed.limit);
}

/** A retry is given the input of the run that failed, but is a new tree. */
function handedOver(carried: unknown): Carried | null {
  const { continuedFromExecutionRunId, attempt } = workflowInfo();
  return continuedFromExecutionRunId && attempt === 1 && carried ? (carried as Carried) : null;
}

function newRoot(input: unknown, carried: unknown): HandleRecord {
  // The runs of a cron schedule or of a retry share their first run id, and a Reset changes the run id.
  const { workflowId, originalExecutionRunId, runId, attempt } = workflowInfo();
  if (attempt > 1 && carried && input === null)
    refuse('Coppice 0.1.0 kept no input to retry this tree on; start it anew');
  const [tree, run] = [accept(parseTreeId(workflowId)), originalExecutionRunId || runId];
  return createRoot(tree, run, accept(parseTreeInput(input)), Date.now());
}

export async function runTree(host: EngineHost, input: unknown, carried: unknown): Promise<Result | undefined> {
  const earlier = handedOver(carried);
  const h = earlier ? recordOf(earlier) : newRoot(input, carried);
  const retryInput = earlier ? input : (input ?? {});
  await driveHandle(new WorkflowRun(host, h, workflowInfo().retryPolicy ? retryInput : null), earlier);
  const outcome = h.results.at(-1)?.outcome;
  if (h.body?.kind !== 'oneShot' || !outcome) return undefined;
  if (h.body.refusal) refuse(h.body.refusal);
  const result = toResult(h.tree, outcome);
  if (result.status !== 'error') return result;
  throw ApplicationFailure.nonRetryable(result.error.toWellFormed(), FAILURE.turnFailed, result);
}

export async function runHandle(host: EngineHost, input: unknown, carried: unknown): Promise<void> {
  const earlier = handedOver(carried);
  if (!earlier && !workflowInfo().parent)
    refuse('A handle is started by its parent: start agentTree and send it spawn');
  const h = earlier ? recordOf(earlier) : createHandle(unguarded(input), Date.now());
  await driveHandle(new WorkflowRun(host, h, null), earlier);
}
