// Starting a tree, and seeing a one-shot tree through to its Result.
import { randomUUID } from 'node:crypto';
import type { ApplicationFailure, WorkflowExecutionDescription } from '@temporalio/client';
import { failedResult } from '../../workflows/protocol/blanks.ts';
import { FAILURE, RESET_ERROR, ROOT, WORKFLOW } from '../../workflows/protocol/names.ts';
import type { WireResult } from '../../workflows/protocol/queries.ts';
import { preview } from '../../workflows/protocol/text.ts';
import type { Result, TreeInput } from '../../workflows/protocol/types.ts';
import { parseTreeId, parseTreeInput } from '../../workflows/protocol/verbs.ts';
import { backOff, sleep, type Task } from '../transport/async.ts';
import { isWhole, wholeResult } from './read.ts';
import { accepted, hasCode, ifNotFound, refusal } from '../errors.ts';
import { causeNamed, rootMessageOf } from '../transport/faults.ts';
import { type End, endOf, isOpen } from '../transport/history.ts';
import { parseAsJson } from './input.ts';
import { deadlines } from '../transport/deadlines.ts';
import type { Link } from '../transport/link.ts';
import type { Target } from '../transport/target.ts';
import { query } from '../transport/query.ts';
import { survey } from './survey.ts';
import { nextResult, patiently, progressOf, type Watch } from './wait.ts';

/** The start, and the first workflow task's being scheduled. */
const EVENTS_BEFORE_A_WORKER = 2;
const LONGEST_GATHERING_MS = 5_000;

/**
 * A one-shot root confirms its agent's suspension by a signal, and sends none in a run that just ends. Most runs do just
 * end, so the slower the server was to start this one, the less it is polled for that signal.
 */
function suspensionWatch(startMs: number): Watch {
  const gatherMs = Math.min(5 * startMs, LONGEST_GATHERING_MS);
  const wakesOn = (kind: string): boolean => kind === 'signalExternalWorkflowExecutionInitiated';
  return { wakesOn, gatherMs, recheckMs: 2_000 + 2 * gatherMs };
}

const never = (): Promise<never> => new Promise(() => {});

function prepare(link: Link, id: unknown, input: object): [Target, TreeInput] {
  const tree = accepted(parseTreeId(id === undefined ? randomUUID() : id));
  return [{ link, tree, handle: ROOT }, accepted(parseAsJson('tree', input, parseTreeInput))];
}

function summaryOf({ agent, prompt }: TreeInput): string {
  // Temporal allows 200 bytes, and escaping can double the text.
  return preview(agent === undefined ? 'agent tree' : `${agent}: ${prompt}`, 100).replace(/[!-/:-@[-`{-~]/g, '\\$&');
}

/** Returns the new run's id, or the workflow that has the tree's id already. */
async function launch(
  { link, tree }: Target,
  input: TreeInput,
  reuse: 'ALLOW_DUPLICATE' | 'REJECT_DUPLICATE',
): Promise<string | WorkflowExecutionDescription> {
  const start = (): Promise<{ firstExecutionRunId: string }> =>
    link.client.workflow.start(WORKFLOW.tree, {
      workflowId: tree,
      taskQueue: link.taskQueue,
      args: [input],
      workflowIdReusePolicy: reuse,
      staticSummary: summaryOf(input),
    });
  try {
    return (await link.call(start)).firstExecutionRunId;
  } catch (error) {
    if (!causeNamed(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
  }
  const holder = await link.describe(tree);
  if (holder.type === WORKFLOW.tree) return holder;
  throw refusal({ error: `tree id: "${tree}" is the id of a workflow of the type ${holder.type}; choose another` });
}

/** A tree that no worker takes is withdrawn, or it would start spending long after its caller was told of an error. */
async function untilTaken({ link, tree }: Target, runId: string, withinMs: number, signal: AbortSignal): Promise<void> {
  const giveUpAt = Date.now() + withinMs;
  const workflow = link.client.workflow.getHandle(tree, runId);
  for (const pause = backOff(4, 500); ; await pause(signal)) {
    const { historyLength } = await link.call(() => workflow.describe(), { signal });
    if (historyLength > EVENTS_BEFORE_A_WORKER) return;
    if (Date.now() >= giveUpAt) break;
  }
  const error = link.noWorker(link.taskQueue, 'answers on');
  const request = { namespace: link.namespace, workflowExecution: { workflowId: tree, runId } };
  // Deleting a running workflow terminates it too, but only after a while.
  await link.call(() => workflow.terminate(error.message));
  await link.call(() => link.client.workflowService.deleteWorkflowExecution(request)).catch(() => null);
  throw error;
}

export async function startTree(link: Link, id: unknown, given: object): Promise<{ root: Target; isNew: boolean }> {
  const [root, input] = prepare(link, id, given);
  await link.requireWorker(link.taskQueue);
  const launched = await launch(root, input, 'ALLOW_DUPLICATE');
  const isNew = typeof launched === 'string';
  if (isNew) await link.race([(signal) => untilTaken(root, launched, deadlines.answerMs, signal)]);
  return { root, isNew };
}

function resultIn({ value, failure }: End): WireResult | null {
  const { type, details } = (failure ?? {}) as Partial<ApplicationFailure>;
  const result = (type === FAILURE.turnFailed ? details?.[0] : value) as WireResult | null | undefined;
  return result?.status && result.turn > 0 ? result : null;
}

function readEnd({ link, tree }: Target, runId: string, signal?: AbortSignal): Promise<End> {
  return endOf(link, tree, runId, { signal, check: () => Promise.resolve() });
}

async function complete(root: Target, result: WireResult): Promise<Result> {
  return isWhole(result) ? result : wholeResult({ ...root, run: (await survey(root)).run }, result);
}

/** Reset terminates the run that it replaces. */
async function wasReset({ link, tree }: Target, signal: AbortSignal): Promise<boolean> {
  const now = await link.describe(tree, signal).catch(ifNotFound);
  return !!now?.raw.workflowExtendedInfo?.lastResetTime;
}

async function outcomeOf(root: Target, runId: string, startMs?: number): Promise<WireResult> {
  const isNew = startMs !== undefined;
  const ended: Task<WireResult> = async (signal) => {
    const end = await patiently(() => readEnd(root, runId, signal), signal);
    const failure = end.failure as ApplicationFailure | undefined;
    if (failure?.type === FAILURE.refused) {
      throw refusal({ error: failure.message, limit: (failure.details?.[0] as { limit?: string } | undefined)?.limit });
    }
    // The withdrawal of a tree that no worker took ends it too, and has the better error.
    if (failure?.message.startsWith('No worker') && isNew) return never();
    // A cancelled tree closes in good order, so it has a Result, though its last event does not.
    const closed = failure?.name === 'CancelledFailure' && (await progressOf(root, 1, signal)).result;
    if (closed) return closed;
    if (failure && (await wasReset(root, signal))) return failedResult(root, 1, 'error', RESET_ERROR);
    const fate = failure?.name === 'TerminatedFailure' ? 'was terminated in Temporal' : 'ended without a result';
    const error = `the tree ${fate}${failure ? `: ${rootMessageOf(failure)}` : ''}`;
    return resultIn(end) ?? failedResult(root, 1, 'error', error);
  };
  const suspended: Task<WireResult> = async (signal) => {
    const found = await nextResult(root, { turn: 1 }, signal, suspensionWatch(startMs ?? 0));
    return found.result.status === 'pending' ? found.result : never();
  };
  const abandoned: Task<never> = async (signal) => {
    await sleep(deadlines.answerMs, signal);
    await untilTaken(root, runId, 0, signal).catch((error: unknown) => {
      if (!hasCode(error, 'noServer')) throw error;
    });
    return never();
  };
  return root.link.race([ended, suspended, ...(isNew ? [abandoned] : [])]);
}

async function attach(root: Target, runId: string): Promise<WireResult> {
  const { span, result } = await query(root, 'coppice.feed', { turn: 1 });
  if (result?.status === 'pending') return result;
  if (span) return outcomeOf(root, runId);
  throw refusal({
    error: `run: the tree "${root.tree}" is live and was made by start; close it, or choose another id`,
  });
}

export async function runTree(link: Link, id: unknown, given: object): Promise<Result> {
  const [root, input] = prepare(link, id, given);
  if (input.agent === undefined) throw refusal({ error: 'run: give the name of an agent and a prompt' });
  await link.requireWorker(link.taskQueue);
  const startedAt = Date.now();
  let launched = await launch(root, input, 'REJECT_DUPLICATE');
  const startMs = Date.now() - startedAt;
  if (typeof launched !== 'string' && !isOpen(launched)) {
    const earlier = resultIn(await readEnd(root, launched.runId));
    if (earlier) return complete(root, earlier);
    launched = await launch(root, input, 'ALLOW_DUPLICATE');
  }
  const outcome = typeof launched === 'string' ? outcomeOf(root, launched, startMs) : attach(root, launched.runId);
  return complete(root, await outcome);
}
