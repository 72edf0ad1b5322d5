// Clearing up after a workflow that an operator terminated or reset.
import { getClient } from '@temporalio/activity';
import type { WorkflowContinuedAsNewError, WorkflowHandle } from '@temporalio/client';
import type { Address } from '../workflows/protocol/messages.ts';
import { parentIdOf, ROOT, SIGNAL, workflowIdOf } from '../workflows/protocol/names.ts';
import type { Remains } from '../workflows/protocol/queries.ts';
import { messageOf } from '../workflows/protocol/text.ts';
import { addUsage, type Usage } from '../workflows/protocol/usage.ts';

function ignoreNotFound(error: unknown): undefined {
  if ((error as Error).name !== 'WorkflowNotFoundError') throw error;
}

function workflowOf({ tree, handle }: Address, runId?: string): WorkflowHandle {
  return getClient().workflow.getHandle(workflowIdOf(tree, handle), runId, { followRuns: runId === undefined });
}

/** Undefined if the workflow is gone, or belongs to another tree of the same id. */
async function remainsOf(address: Address, runId?: string): Promise<Remains | undefined> {
  const remains = await workflowOf(address, runId).query<Remains>('coppice.remains').catch(ignoreNotFound);
  return remains?.run === address.run ? remains : undefined;
}

async function salvageChildren(parent: Address, remains: Remains | undefined, isReset: boolean): Promise<Usage | null> {
  if (!remains) return null;
  const unreported = await Promise.all(
    remains.children.map(async ({ id, usage }) =>
      addUsage((await salvage({ ...parent, handle: id }, isReset)) ?? usage, usage, -1),
    ),
  );
  return unreported.reduce((total, part) => addUsage(total, part), remains.usage);
}

/**
 * Closes whatever is left at and below a handle that has ended or whose parent has, and returns all that it used; null
 * if there is no such handle.
 */
export async function salvage(address: Address, isReset = false): Promise<Usage | null> {
  if (!(await remainsOf(address))) return null;
  const workflow = workflowOf(address);
  if (isReset) await workflow.signal(SIGNAL.reset, { run: address.run }).catch(ignoreNotFound);
  // With the tree's id under no run, it closes at once and waits for nothing from above.
  await workflow.signal(SIGNAL.evict, { tree: address.tree, run: '' }).catch(ignoreNotFound);
  // It does not matter how the workflow ended.
  await workflow.result().catch(() => {});
  return salvageChildren(address, await remainsOf(address), isReset);
}

/** The remains of the last run that follows `runId` by continue-as-new, or of the one before if that never began. */
async function lastRemains(address: Address, runId: string): Promise<Remains | undefined> {
  const next = await workflowOf(address, runId)
    .result()
    .then(
      () => undefined,
      (end: Partial<WorkflowContinuedAsNewError>) => end.newExecutionRunId,
    );
  const ifNeverBegan = (error: Error): undefined => {
    if (!/closed before WorkflowTaskStarted/i.test(`${error.message} ${messageOf(error.cause)}`)) throw error;
  };
  const later = next ? await lastRemains(address, next) : undefined;
  return later ?? remainsOf(address, runId).catch(ifNeverBegan);
}

/** Ends the tree around a run that Reset made from the run `undone`, and returns what the handle had really used. */
export async function clearUpReset(address: Address, undone: string): Promise<Usage | null> {
  const parent = parentIdOf(address.handle);
  const above = parent === null ? undefined : await remainsOf({ ...address, handle: parent });
  // If the handle had closed before, the rest of the tree has its result and its spend, and goes on.
  if (above?.children.some(({ id }) => id === address.handle)) {
    const root = workflowOf({ ...address, handle: ROOT });
    await root.signal(SIGNAL.reset, { run: address.run }).catch(ignoreNotFound);
    // Engine 1 knows only this one.
    await root.signal('close', { force: true }).catch(ignoreNotFound);
  }
  // The new run knows nothing of the children and the spend that came after the point of the Reset.
  return salvageChildren(address, await lastRemains(address, undone), true);
}
