// During a rolling deploy, a worker of 0.1.0 can be given a child's first workflow task, and would ignore the options that
// it does not know. It cannot read a guarded input, so the task fails there and Temporal tries another worker.
import type { HandleInput } from '../protocol/messages.ts';

export function hasLimitsAfterEngine1({
  budget,
  order,
  task,
}: Pick<HandleInput, 'budget'> & Partial<HandleInput>): boolean {
  const { maxUsd, perTurn, reserve, whenSpent } = budget;
  return [maxUsd, perTurn, reserve, whenSpent, order?.leases.nanoUsd, task?.stays].some((limit) => limit !== undefined);
}

export function guarded(input: HandleInput): unknown {
  return hasLimitsAfterEngine1(input) ? { guarded: input } : input;
}

export function unguarded(input: unknown): HandleInput {
  return (input as { guarded?: HandleInput }).guarded ?? (input as HandleInput);
}
