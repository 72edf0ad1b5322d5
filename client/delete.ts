// Erases a tree from the store and from Temporal, with the earlier trees of its id, which nothing else can reach.
import type { WorkflowExecutionInfo } from '@temporalio/client';
import { errandPrefixOf, HANDLE_ID, ROOT, WORKFLOW, workflowIdOf } from '../workflows/protocol/names.ts';
import { backOff, mapBounded } from './async.ts';
import { runErrand } from './errands.ts';
import { CoppiceError, ifNotFound, refusal } from './errors.ts';
import { isOpen } from './history.ts';
import { GRPC, grpcCodeOf } from './link.ts';
import { listRuns } from './list.ts';
import type { Place } from './place.ts';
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
async function listedRuns({ link, tree }: Place, newest: string): Promise<Run[]> {
  const giveUpAt = Date.now() + VISIBILITY_LAG_MS;
  for (const pause = backOff(20, 500); ; await link.race([pause])) {
    const runs = await listRuns(link, queryFor(tree)).catch(ifUnimplemented);
    if (!runs) return [];
    const caughtUp = runs.some(({ workflowId }) => workflowId === newest);
    if (caughtUp || Date.now() > giveUpAt) return runs.filter((run) => belongsTo(tree, run));
  }
}

/** Temporal deletes in the background, and until then `run` would take the old Result for that of a new tree. */
async function untilGone({ link, tree }: Place, runId: string | undefined): Promise<void> {
  const giveUpAt = Date.now() + DELETION_MS;
  for (const pause = backOff(20, 500); Date.now() < giveUpAt; await link.race([pause])) {
    if ((await link.describe(tree).catch(ifNotFound))?.runId !== runId) return;
  }
  throw new CoppiceError('failed', `The store has erased "${tree}", but Temporal has yet to carry out its deletion.`);
}

export async function deleteTree(root: Place): Promise<void> {
  const { link, tree } = root;
  await close(root, {});
  const surveys = await walk(root);
  const walked = await mapBounded(surveys, ({ snapshot }) => link.describe(workflowIdOf(tree, snapshot.id)));
  const requireClosed = async (): Promise<void> => {
    const now = await link.describe(tree);
    if (!isOpen(now) && now.runId === walked[0]?.runId) return;
    throw refusal({ error: `delete: a new tree has taken the id "${tree}" meanwhile; delete again to erase both` });
  };
  await requireClosed();
  const { workflowId } = await runErrand({ ...root, run: surveys[0]?.run ?? '' }, { kind: 'erase' });
  const [errand, listed] = await Promise.all([link.describe(workflowId), listedRuns(root, workflowId)]);
  await requireClosed();

  const remove = ({ workflowId, runId }: Run): Promise<unknown> => {
    const request = { namespace: link.namespace, workflowExecution: { workflowId, runId } };
    return link
      .call(() => link.client.workflowService.deleteWorkflowExecution(request))
      .catch(ifNotFound)
      .catch(ifUnimplemented);
  };
  // The root goes last, so a delete that fails half way can be repeated.
  const runs = [...new Map([...listed, ...walked, errand].map((run) => [run.runId, run])).values()];
  const isRoot = ({ runId }: Run): boolean => runId === walked[0]?.runId;
  await mapBounded(
    runs.filter((run) => !isRoot(run)),
    remove,
  );
  const [removing] = await mapBounded(runs.filter(isRoot), remove);
  if (removing) await untilGone(root, walked[0]?.runId);
}
