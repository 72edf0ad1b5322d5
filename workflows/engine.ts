import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import { createHandle, createRoot } from './core/create.ts';
import type { HandleRecord } from './core/record/record.ts';
import { toResult } from './core/turn/results.ts';
import type { EngineHost } from './protocol/engine.ts';
import type { HandleInput } from './protocol/messages.ts';
import { FAILURE } from './protocol/names.ts';
import type { Result } from './protocol/types.ts';
import { type Parsed, parseTreeId, parseTreeInput } from './protocol/verbs.ts';
import { type Carried, recordOf } from './shell/carry.ts';
import { driveHandle } from './shell/drive.ts';

export * as core from './core/index.ts';

function accept<T>(parsed: Parsed<T>): T {
  if (parsed.ok) return parsed.value;
  throw ApplicationFailure.nonRetryable(parsed.error, FAILURE.refused, { limit: parsed.limit });
}

/** The record that the run before this one handed over, if there was one. */
function carried(record: unknown): HandleRecord | null {
  return workflowInfo().continuedFromExecutionRunId && record ? recordOf(record as Carried) : null;
}

export async function runTree(host: EngineHost, input: unknown, record: unknown): Promise<Result | undefined> {
  const { workflowId, firstExecutionRunId } = workflowInfo();
  const h =
    carried(record) ??
    createRoot(accept(parseTreeId(workflowId)), firstExecutionRunId, accept(parseTreeInput(input)), Date.now());
  await driveHandle(host, h);
  const outcome = h.results.at(-1)?.outcome;
  if (h.body?.kind !== 'oneShot' || !outcome) return undefined;
  if (h.body.refusal) throw ApplicationFailure.nonRetryable(h.body.refusal, FAILURE.refused);
  const result = toResult(h.tree, outcome);
  if (result.status === 'error')
    throw ApplicationFailure.nonRetryable(result.error.toWellFormed(), FAILURE.turnFailed, result);
  return result;
}

export async function runHandle(host: EngineHost, input: unknown, record: unknown): Promise<void> {
  const h = carried(record);
  if (!h && !workflowInfo().parent) {
    throw ApplicationFailure.nonRetryable(
      'A handle is started by its parent: start agentTree and send it spawn',
      FAILURE.refused,
    );
  }
  await driveHandle(host, h ?? createHandle(input as HandleInput, Date.now()));
}
