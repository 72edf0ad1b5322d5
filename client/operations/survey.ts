// Finding handles: one, with an error that says what exists instead, or all that are below one.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { blankSurvey } from '../../workflows/protocol/blanks.ts';
import { FAILURE, parentIdOf, ROOT, WORKFLOW } from '../../workflows/protocol/names.ts';
import type { Survey } from '../../workflows/protocol/queries.ts';
import { preview } from '../../workflows/protocol/text.ts';
import { mapBounded } from '../transport/async.ts';
import { CoppiceError, hasCode, ifNotFound } from '../errors.ts';
import { firstRunOf, isOpen, wasTerminated } from '../transport/history.ts';
import { listTrees } from './list.ts';
import { type Target, rootOf, workflowOf } from '../transport/target.ts';
import { query } from '../transport/query.ts';

const NAMES_SHOWN = 10;
/** Temporal's PENDING_ACTIVITY_STATE_SCHEDULED. */
const SCHEDULED = 1;
const UNTAKEN_MS = 2000;

export interface Located {
  description: WorkflowExecutionDescription;
  /** The root's first run id, if the server tells it. */
  run: string | undefined;
}

function absent(target: Target): CoppiceError {
  return new CoppiceError('notFound', `The tree "${target.tree}" has no handle ${target.handle}.`);
}

/** Asks the server alone. Throws `notFound` if the workflow of that id is not one of Coppice's. */
export async function locate(target: Target, signal?: AbortSignal): Promise<Located> {
  const { link, tree, handle } = target;
  const [description, root] = await Promise.all([
    link.describe(workflowOf(target), signal),
    handle === ROOT ? null : link.describe(tree, signal).catch(ifNotFound),
  ]);
  if (description.type !== (handle === ROOT ? WORKFLOW.tree : WORKFLOW.handle)) throw absent(target);
  return { description, run: handle === ROOT ? firstRunOf(description) : root ? firstRunOf(root) : undefined };
}

/** The trees of a cron schedule or of a retry share their first run id, so past the first only the root can tell. */
async function isCurrentTree(target: Target, run: string, located: Located, signal: AbortSignal): Promise<boolean> {
  if (!located.run || located.run === run) return true;
  return (await query(rootOf(target), 'coppice.progress', {}, signal)).run === run;
}

/** A query's answer with the workflow's description. The answer is null if the workflow ended before it had a state. */
export async function inspect<T extends { run: string }>(
  target: Target,
  read: (signal: AbortSignal) => Promise<T>,
  outer?: AbortSignal,
): Promise<Located & { answer: T | null }> {
  const both = async (signal: AbortSignal): Promise<Located & { answer: T | null }> => {
    const reading = Promise.allSettled([read(signal)]);
    const located = await locate(target, signal);
    const [outcome] = await reading;
    if (outcome.status === 'rejected') {
      if (isOpen(located.description) || !hasCode(outcome.reason, 'failed')) throw outcome.reason;
      if (located.description.status.name === 'COMPLETED') throw outcome.reason;
      return { ...located, answer: null };
    }
    // An earlier tree of this id has left a handle of this name.
    if (target.handle !== ROOT && !(await isCurrentTree(target, outcome.value.run, located, signal)))
      throw absent(target);
    return { ...located, answer: outcome.value };
  };
  return target.link.race([both], outer);
}

/** While a call waits for a worker that has its conversation, only the server knows why. */
function withStoreFault(answer: Survey, { raw }: WorkflowExecutionDescription): Survey {
  const failures = (raw.pendingActivities ?? []).map(({ lastFailure }) => lastFailure);
  const storeFault = failures.find((each) => each?.applicationFailureInfo?.type === FAILURE.missingEntry)?.message;
  return storeFault ? { ...answer, snapshot: { ...answer.snapshot, storeFault } } : answer;
}

/** A worker that is there takes a call at once. */
function withMissingWorker(answer: Survey, { raw }: WorkflowExecutionDescription): Survey {
  const isUntaken = (id: string): boolean =>
    (raw.pendingActivities ?? []).some(
      ({ activityId, state, scheduledTime }) =>
        activityId === id &&
        Number(state) === SCHEDULED &&
        Date.now() - 1000 * Number(scheduledTime?.seconds ?? 0) > UNTAKEN_MS,
    );
  const untaken = answer.sentAway?.find(({ activityId }) => isUntaken(activityId));
  if (!untaken) return answer;
  const waitingFor = { kind: 'worker', taskQueue: untaken.taskQueue, tool: untaken.tool } as const;
  return { ...answer, snapshot: { ...answer.snapshot, waitingFor } };
}

export async function survey(target: Target): Promise<Survey> {
  const { answer, description, run } = await inspect(target, (signal) =>
    query(target, 'coppice.survey', undefined, signal),
  );
  if (!answer) return blankSurvey(target.handle, run ?? description.runId);
  if (!wasTerminated(description)) return withMissingWorker(withStoreFault(answer, description), description);
  const { snapshot } = answer;
  const lastResult = snapshot.lastResult?.status === 'pending' ? null : snapshot.lastResult;
  return {
    ...answer,
    snapshot: { ...snapshot, state: 'closed', pendingReq: null, lastResult },
    requests: [],
    askFurther: [],
  };
}

/** The handle and those below it that `next` leads to, depth first. Children that are past retention are left out. */
export async function walk(
  target: Target,
  next = ({ snapshot }: Survey): string[] => snapshot.children.map(({ id }) => id),
): Promise<Survey[]> {
  const top = await survey(target);
  const found = new Map<string, Survey>();
  for (let level = [top]; level.length > 0;) {
    const below = await mapBounded(level.flatMap(next), (handle) => survey({ ...target, handle }).catch(ifNotFound));
    level = below.filter((each) => each !== null);
    for (const each of level) found.set(each.snapshot.id, each);
  }
  const from = (each?: Survey): Survey[] => (each ? [each, ...next(each).flatMap((id) => from(found.get(id)))] : []);
  return from(top);
}

function some(names: string[]): string {
  return names.slice(0, NAMES_SHOWN).join(', ') + (names.length > NAMES_SHOWN ? ' and more' : '');
}

async function explainAbsence(target: Target): Promise<string> {
  const { link, tree, handle } = target;
  if (!(await locate(rootOf(target)).catch(ifNotFound))) {
    const trees = await listTrees(link, NAMES_SHOWN + 2).catch(() => null);
    const others = trees?.filter(({ id }) => id !== tree).map(({ id }) => preview(id));
    const hint = !others ? '' : others.length ? ` Its newest trees are ${some(others)}.` : ' It has no trees.';
    return `There is no tree "${tree}" in the namespace "${link.namespace}".${hint}`;
  }
  for (let above = parentIdOf(handle); above; above = parentIdOf(above)) {
    const found = await survey({ ...target, handle: above }).catch(() => null);
    const children = found?.snapshot.children.map(({ id }) => id);
    if (children?.includes(handle))
      return `${handle} of the tree "${tree}" has closed, and Temporal no longer keeps it.`;
    if (children) return `${absent(target).message} ${above} has ${children.length ? some(children) : 'no children'}.`;
  }
  return absent(target).message;
}

/** Gives a `notFound` of `work` a message that says what there is instead. */
export async function explained<T>(target: Target, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (!hasCode(error, 'notFound')) throw error;
    throw new CoppiceError('notFound', await explainAbsence(target), { cause: error });
  }
}
