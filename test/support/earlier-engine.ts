// Workflows that run an engine as a later release would, with a successor that has the verb `rewind`.
import { defineSignal, setHandler } from '@temporalio/workflow';
import * as today from '../../workflows/engine.ts';
import { RELEASED } from '../../workflows/released/index.ts';

export { becomeTree } from './own-workflows.ts';

/** The successor is deployed at the signal `deploy`. The next run completes with what it was handed. */
export async function onEarlierEngine(engine: number, carried?: unknown): Promise<unknown> {
  if (carried) return carried;
  let isDeployed = false;
  setHandler(defineSignal('deploy'), () => void (isDeployed = true));
  const successor = { verbs: ['rewind'], isDue: () => isDeployed };
  const host = { successor, resetError: () => null, endAfterReset: () => Promise.reject() };
  return (RELEASED[engine - 1] ?? today).runTree(host, {}, undefined);
}
