// Temporal's Reset takes one workflow back, but not the store, the spend or the rest of the tree. So the run that it
// makes ends at once, whatever its engine. Ended runs replay this for their queries, so its commands must never change.
import {
  ApplicationFailure,
  defineQuery,
  defineSignal,
  defineUpdate,
  getExternalWorkflowHandle,
  patched,
  scheduleActivity,
  setCurrentDetails,
  setHandler,
  workflowInfo,
  type WorkflowInterceptorsFactory,
  type WorkflowInternalsInterceptor,
} from '@temporalio/workflow';
import { blankSurvey, failedResult } from './protocol/blanks.ts';
import { NOT_READY } from './protocol/engine.ts';
import { activityNameOf } from './protocol/jobs.ts';
import type { Address } from './protocol/messages.ts';
import { FAILURE, RESET_ERROR, SIGNAL } from './protocol/names.ts';
import type { Progress, Queries, QueryName, Survey } from './protocol/queries.ts';
import type { Reply } from './protocol/types.ts';
import { noUsage, shownUsage, type Usage } from './protocol/usage.ts';
import { parseVerb, type VerbInputs, VERBS } from './protocol/verbs.ts';

/** The sandbox keeps a global for each workflow, where it shares this module between them. */
const ownState = globalThis as { coppiceResetIsOld?: boolean; __TEMPORAL_ACTIVATOR__?: { randomnessSeed?: unknown } };

function isResetRun(): boolean {
  const { originalExecutionRunId, runId } = workflowInfo();
  return !!originalExecutionRunId && originalExecutionRunId !== runId;
}

/**
 * The point of a Reset shows only as a new random seed. If that comes in a replay, a worker has gone past it before.
 * The SDK has no public way to the seed. Should this one go, a run that outlived its Reset ends like any other.
 */
export const interceptors: WorkflowInterceptorsFactory = () => {
  const seedNow = (): unknown => ownState.__TEMPORAL_ACTIVATOR__?.randomnessSeed;
  let seed = seedNow();
  const activate: WorkflowInternalsInterceptor['activate'] = (input, next) => {
    if (seedNow() !== seed) ownState.coppiceResetIsOld = workflowInfo().unsafe.isReplaying;
    seed = seedNow();
    next(input);
  };
  return isResetRun() ? { internals: [{ activate }] } : {};
};

/** Null while history from before the Reset is replayed, and in a run that 0.1.0 let go on after one. */
export function resetError(): string | null {
  const mayEnd = isResetRun() && (workflowInfo().unsafe.isReplaying || !ownState.coppiceResetIsOld);
  return mayEnd && patched(`end after Reset${NOT_READY}`) ? RESET_ERROR : null;
}

type Answers = { [Name in QueryName]: (input?: { turn?: number; cursor?: number }) => Queries[Name][1] };

export async function endAfterReset(address: Address, waiters: VerbInputs['wait'][]): Promise<never> {
  const { run, handle } = address;
  const refusal = { ok: false, error: RESET_ERROR } as const;
  const progress = ({ turn = 1 }: { turn?: number } = {}): Progress => ({
    run,
    turn,
    result: failedResult(address, turn, 'error', RESET_ERROR),
  });
  let usage: Usage | null = null;
  const survey = (): Survey => {
    const blank = blankSurvey(handle, run);
    const known = { ...(usage && shownUsage(usage)), lastResult: progress().result };
    return { ...blank, snapshot: { ...blank.snapshot, ...known } };
  };
  const answers: Answers = {
    snapshot: () => survey().snapshot,
    trace: () => [`${handle}: ${RESET_ERROR}`],
    requests: () => [],
    settled: () => ({ run, cursor: 0, hasGap: false, settled: [] }),
    'coppice.progress': progress,
    'coppice.feed': (input) => ({ ...progress(input), span: null, live: null, requests: [] }),
    'coppice.survey': survey,
    'coppice.transcript': () => ({ run, head: null, unsaved: [] }),
    // Under no run, the parent takes it that the usage is unknown.
    'coppice.remains': () => ({ run: usage ? run : '', usage: usage ?? noUsage(), children: [] }),
    'coppice.reply': () => refusal,
  };
  for (const [name, answer] of Object.entries(answers)) setHandler(defineQuery<unknown, [never]>(name), answer);
  for (const verb of VERBS) {
    setHandler(defineSignal(verb), () => {});
    setHandler(defineUpdate<Reply>(verb), (): Reply => (verb === 'close' ? { ok: true } : refusal));
  }
  setHandler(defineSignal<[unknown]>('wait'), (input) => {
    const parsed = parseVerb('wait', input);
    if (parsed.ok) waiters.push(parsed.value);
  });
  setCurrentDetails(RESET_ERROR);

  const args = [address, workflowInfo().originalExecutionRunId];
  const options = { startToCloseTimeout: '10m', heartbeatTimeout: '1m', retry: { maximumAttempts: 10 } } as const;
  usage = await scheduleActivity<Usage | null>(activityNameOf('reset'), args, options).catch(() => null);
  // The loop also reaches those who start to wait meanwhile.
  for (const { replyTo, turn } of waiters) {
    await getExternalWorkflowHandle(replyTo)
      .signal(SIGNAL.result, progress({ turn }).result)
      .catch(() => {});
  }
  throw ApplicationFailure.nonRetryable(RESET_ERROR, FAILURE.reset);
}
