// Errands: short workflows by which a client has a worker do something, such as read the store.
import { randomUUID } from 'node:crypto';
import type { Errand, Page } from '../../workflows/protocol/jobs.ts';
import { errandPrefixOf, ROOT, WORKFLOW } from '../../workflows/protocol/names.ts';
import { CoppiceError, hasCode, ifNotFound } from '../errors.ts';
import { causeNamed, rootMessageOf } from '../transport/faults.ts';
import { endOf } from '../transport/history.ts';
import { type Target, workflowOf } from '../transport/target.ts';
import { stillServed } from '../transport/query.ts';

const READ_TIMEOUT = '1 minute';
const WRITE_TIMEOUT = '10 minutes';

/** A handle in one tree of its id: `run` is the id of the run that made the tree. */
export interface Source extends Target {
  run: string;
  signal?: AbortSignal;
}

type Chore<Each = Errand> = Each extends Errand ? Omit<Each, 'tree' | 'run'> : never;

export async function runErrand(source: Source, chore: Chore): Promise<{ workflowId: string; value: unknown }> {
  const { link, tree, run, signal } = source;
  const { workflow } = link.client;
  const own = source.handle === ROOT ? null : await link.describe(workflowOf(source), signal).catch(ifNotFound);
  const { taskQueue } = own ?? (await link.describe(tree, signal).catch(ifNotFound)) ?? link;
  const workflowId = errandPrefixOf(tree) + randomUUID();
  const start = (): Promise<unknown> =>
    workflow.start(WORKFLOW.errand, {
      workflowId,
      taskQueue,
      args: [{ tree, run, ...chore }],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      workflowExecutionTimeout: 'offset' in chore || 'keys' in chore ? READ_TIMEOUT : WRITE_TIMEOUT,
    });
  await link.requireWorker(taskQueue, signal);
  await link.call(start, { signal }).catch((error: unknown) => {
    if (!causeNamed(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
  });
  const end = await endOf(link, workflowId, undefined, { signal, check: stillServed(link, workflowId) }).catch(
    async (error: unknown) => {
      const terminate = (): Promise<unknown> => workflow.getHandle(workflowId).terminate('no worker took it');
      if (hasCode(error, 'noWorker')) await link.call(terminate).catch(() => null);
      throw error;
    },
  );
  if (!end.failure) return { workflowId, value: end.value };
  const message = `A worker could not finish the errand "${chore.kind}" for the tree "${tree}": ${rootMessageOf(end.failure)}`;
  throw new CoppiceError('failed', message, { cause: end.failure });
}

export async function readPages(source: Source, choreAt: (offset: number) => Chore): Promise<string> {
  let whole = '';
  for (let offset: number | null = 0; offset !== null;) {
    const page = (await runErrand(source, choreAt(offset))).value as Page;
    whole += page.text;
    offset = page.next;
  }
  return whole;
}
