// Erases a tree from the store and from Temporal, with the earlier trees of its id, which nothing else can reach.
import type { WorkflowExecutionInfo } from '@temporalio/client';
import { errandPrefixOf, HANDLE_ID, ROOT, WORKFLOW, workflowIdOf } from '../../workflows/protocol/names.ts';
import { backOff, mapBounded } from '../transport/async.ts';
import { runErrand } from './errands.ts';
import { CoppiceError, hasCode, ifNotFound, refusal } from '../errors.ts';
import { GRPC, grpcCodeOf } from '../transport/faults.ts';
import { isOpen } from '../transport/history.ts';
import type { Link } from '../transport/link.ts';
import { listRuns } from './list.ts';
import type { Target } from '../transport/target.ts';
import { walk } from './survey.ts';
import { close } from './verbs.ts';

const VISIBILITY_LAG_MS = 5_000;
const DELETION_MS = 300_000;

type Run = Pick<WorkflowExecutionInfo, 'workflowId' | 'runId' | 'type'>;

function ifUnimplemented(error: unknown): null {
  if (grpcCodeOf(error) === GRPC.unimplemented) return null;
  throw error;
}

/** Other trees' ids can start with this one's, as `a/b` does with `a`. */
function belongsTo(tree: string, { workflowId, type }: Run): boolean {
  if (type === WORKFLOW.tree) return workflowId === tree;
  if (type === WORKFLOW.errand) return workflowId.startsWith(errandPrefixOf(tree));
  return (
    type === WORKFLOW.handle && workflowId.startsWith(tree) && HANDLE_ID.test(ROOT + workflowId.slice(tree.length))
  );
}

/** Temporal's SQL stores match no string that has a backslash or a double quote, so the search stops short of one. */
function queryFor(tree: string): string {
  const [start = ''] = tree.split(/["\\]/);
  const quoted = start.replaceAll("'", "\\'");
  if (start === tree) return `WorkflowId = '${quoted}' OR WorkflowId STARTS_WITH '${quoted}/'`;
  return start ? `WorkflowId STARTS_WITH '${quoted}'` : '';
}

/** The tree's runs, once the listing has caught up with the workflow `newest`. */
async function listedRuns({ link, tree }: Target, newest: string): Promise<Run[]> {
  const giveUpAt = Date.now() + VISIBILITY_LAG_MS;
  for (const pause = backOff(20, 500); ; await link.race([pause])) {
    const runs = await listRuns(link, queryFor(tree)).catch(ifUnimplemented);
    if (!runs) return [];
    const caughtUp = runs.some(({ workflowId }) => workflowId === newest);
    if (caughtUp || Date.now() > giveUpAt) return runs.filter((run) => belongsTo(tree, run));
  }
}

/** Temporal deletes in the background, and until then `run` would take the old Result for that of a new tree. */
async function untilGone({ link, tree }: Target, runId: string): Promise<void> {
  const giveUpAt = Date.now() + DELETION_MS;
  for (const pause = backOff(20, 500); Date.now() < giveUpAt; await link.race([pause])) {
    if ((await link.describe(tree).catch(ifNotFound))?.runId !== runId) return;
  }
  throw new CoppiceError('failed', `The store has erased "${tree}", but Temporal has yet to carry out its deletion.`);
}

function remove(link: Link, { workflowId, runId }: Run): Promise<unknown> {
  const request = { namespace: link.namespace, workflowExecution: { workflowId, runId } };
  return link
    .call(() => link.client.workflowService.deleteWorkflowExecution(request))
    .catch(ifNotFound)
    .catch(ifUnimplemented);
}

/** `runId` is the root's last run, or undefined if Temporal has forgotten the root. */
async function requireNoNewTree({ link, tree }: Target, runId: string | undefined): Promise<void> {
  const now = await link.describe(tree).catch(ifNotFound);
  if (!now || (!isOpen(now) && now.runId === runId)) return;
  throw refusal({ error: `delete: a new tree has taken the id "${tree}" meanwhile; delete again to erase both` });
}

/** `known` are the runs that the listing may lack, the root's first. Returns whether the store held anything. */
async function erase(root: Target, known: Run[]): Promise<boolean> {
  const { link } = root;
  const [rootRun] = known;
  await requireNoNewTree(root, rootRun?.runId);
  const { workflowId, value } = await runErrand({ ...root, run: '' }, { kind: 'erase' });
  const [errand, listed] = await Promise.all([link.describe(workflowId), listedRuns(root, workflowId)]);
  await requireNoNewTree(root, rootRun?.runId);

  // The root goes last, so a delete that fails half way can be repeated.
  const others = new Map([...listed, ...known, errand].map((run) => [run.runId, run]));
  others.delete(rootRun?.runId ?? '');
  await mapBounded([...others.values()], (run) => remove(link, run));
  if (rootRun && (await remove(link, rootRun))) await untilGone(root, rootRun.runId);
  return value === true;
}

/** Temporal forgets a tree when retention ends, but the store does not. */
async function eraseForgotten(root: Target, absence: CoppiceError): Promise<void> {
  if (await root.link.describe(root.tree).catch(ifNotFound)) throw absence;
  const hadEntries = await erase(root, []).catch((error: unknown) => {
    if (!hasCode(error, 'noWorker')) throw error;
    const message = `${absence.message} The store may still hold its conversations. ${error.message}`;
    throw new CoppiceError('notFound', message, { cause: error });
  });
  if (!hadEntries) throw absence;
}

export async function deleteTree(root: Target): Promise<void> {
  const { link, tree } = root;
  try {
    await close(root, {});
  } catch (error) {
    if (hasCode(error, 'notFound')) return eraseForgotten(root, error);
    throw error;
  }
  const surveys = await walk(root);
  await erase(root, await mapBounded(surveys, ({ snapshot }) => link.describe(workflowIdOf(tree, snapshot.id))));
}
