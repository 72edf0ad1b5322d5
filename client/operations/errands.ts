// The client has no store, so it reads what is too long for history through short workflows.
import { randomUUID } from 'node:crypto';
import type { ModelMessage } from 'ai';
import { withWholeText } from '../../workflows/protocol/caller.ts';
import type { Errand, Page, Position } from '../../workflows/protocol/jobs.ts';
import type { WireRequest } from '../../workflows/protocol/messages.ts';
import { errandPrefixOf, FAILURE, ROOT, WORKFLOW } from '../../workflows/protocol/names.ts';
import type { WireResult, WireSnapshot } from '../../workflows/protocol/queries.ts';
import type { Request, Result, Snapshot } from '../../workflows/protocol/types.ts';
import { CoppiceError, hasCode, ifNotFound } from '../errors.ts';
import { causeNamed, hasFailure, rootMessageOf } from '../transport/faults.ts';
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

async function readPages(source: Source, choreAt: (offset: number) => Chore): Promise<string> {
  let whole = '';
  for (let offset: number | null = 0; offset !== null;) {
    const page = (await runErrand(source, choreAt(offset))).value as Page;
    whole += page.text;
    offset = page.next;
  }
  return whole;
}

function readText(source: Source, ref: string): Promise<string> {
  return readPages(source, (offset) => ({ kind: 'text', ref, offset }));
}

/** The messages after the entry `after`, or all of them. */
export async function readMessages(
  source: Source,
  { head, unsaved }: Position,
  after: string | null,
): Promise<ModelMessage[]> {
  if (head === after && unsaved.length === 0) return [];
  const json = await readPages(source, (offset) => ({ kind: 'messages', head, unsaved, after, offset }));
  return JSON.parse(json) as ModelMessage[];
}

export async function wholeRequest(source: Source, { stored, ...request }: WireRequest): Promise<Request> {
  return stored ? { ...request, ...(JSON.parse(await readText(source, stored.ref)) as Partial<Request>) } : request;
}

export function isWhole({ stored, pending }: WireResult): boolean {
  return !stored && !pending?.stored;
}

export async function wholeResult(source: Source, result: WireResult): Promise<Result> {
  const whole = await withWholeText(result, (ref) => readText(source, ref));
  return { ...whole, ...(result.pending && { pending: await wholeRequest(source, result.pending) }) } as Result;
}

/** What the store cannot give stays a preview, and the snapshot says so. */
export async function wholeSnapshot(source: Source, snapshot: WireSnapshot): Promise<Snapshot> {
  const { pendingReq, lastResult } = snapshot;
  try {
    return {
      ...snapshot,
      pendingReq: pendingReq && (await wholeRequest(source, pendingReq)),
      lastResult: lastResult && (await wholeResult(source, lastResult)),
    };
  } catch (error) {
    if (!hasFailure(error, FAILURE.missingEntry)) throw error;
    return { ...snapshot, storeFault: rootMessageOf(error) };
  }
}
