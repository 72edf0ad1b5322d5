// What the handle is to do after an attempt that gave no reply: try again, try the next model, or give up.
import type { ModelJob, ModelOutcome } from '../../workflows/protocol/jobs.ts';
import { estimatedUsage, estimateTokens, type Usage } from '../../workflows/protocol/usage.ts';
import { modelNameOf } from '../definitions.ts';
import type { Fault } from './faults.ts';
import type { ReplyContext } from './reply.ts';
import type { ModelRequest } from './stream.ts';

const DEFAULT_RETRIES = 4;
/** Bounds the attempts that are lost with their workers, which no model is blamed for. */
const MAX_ATTEMPTS = 50;

export function afterFault(
  { job, definition }: ReplyContext,
  fault: Fault,
  usage: Usage,
): Extract<ModelOutcome, { error: string }> {
  const { number, model, failures } = job.attempt;
  const { models, agent } = definition;
  const error = `${modelNameOf(models[model] ?? models[0])}: ${fault.message}`;
  if (fault.kind === 'transient' && failures < (agent.settings?.maxRetries ?? DEFAULT_RETRIES)) {
    const backoffMs = Math.round(Math.min(1000 * 2 ** failures, 60_000) * (0.75 + Math.random() / 4));
    const attempt = { number: number + 1, model, failures: failures + 1 };
    return { kind: 'retry', attempt, afterMs: fault.retryAfterMs ?? backoffMs, error, usage };
  }
  if (fault.kind !== 'final' && models[model + 1]) {
    return { kind: 'retry', attempt: { number: number + 1, model: model + 1, failures: 0 }, afterMs: 0, error, usage };
  }
  return { kind: 'failed', error: failures > 0 ? `${error} (after ${failures + 1} attempts)` : error, usage };
}

/** The lost attempt is charged, and the handle reserves afresh for the next one. */
export function afterLoss({ attempt }: ModelJob, request: ModelRequest): ModelOutcome {
  const usage = estimatedUsage(modelNameOf(request.model), estimateTokens(request.inputBytes()));
  const error = 'the call was lost with its worker';
  if (attempt.number >= MAX_ATTEMPTS)
    return { kind: 'failed', error: `${error}, after ${MAX_ATTEMPTS} attempts`, usage };
  return { kind: 'retry', attempt: { ...attempt, number: attempt.number + 1 }, afterMs: 0, error, usage };
}
