// The tool activity: one execution of one call. Whatever goes wrong with the tool is a result for the model.
import { EVENT_KEY } from '../../workflows/protocol/events.ts';
import type { JobInput, JobOutcome, Question, Scope, ToolJob, ToolOutcome } from '../../workflows/protocol/jobs.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import type { CallEntry, Plan } from '../../transcripts/entries.ts';
import type { Host } from '../host.ts';
import { progressLogger } from '../log/progress.ts';
import type { RunningJob } from '../running-activity.ts';
import { suspensionOf } from '../tool.ts';
import { outputOfTask } from '../../transcripts/messages.ts';
import { countInAllowances } from './charges.ts';
import { type BoxedTool, questionOf } from './clearance.ts';
import { forLaterEngine, result, reviewed, suspended } from './endings.ts';
import { type Execution, idOf, openExecution, withAnswer } from './execution.ts';
import { errorOutput } from './outputs.ts';
import { prepare, roundThere } from './preparation.ts';

/** An idempotent tool that takes its worker down every time must not do so for ever. */
const MAX_ATTEMPTS = 20;
const UNKNOWN = 'Its outcome is unknown: it may or may not have taken effect.';
const CUT_OFF = errorOutput(`The worker stopped while the tool ran. ${UNKNOWN}`);

/** A generator's last value is its output. */
async function drain(exec: Execution, returned: unknown, signal: AbortSignal): Promise<unknown> {
  let value = await returned;
  if (!(Symbol.asyncIterator in Object(value))) return value;
  const logProgress = progressLogger(exec);
  for await (const each of value as AsyncIterable<unknown>) {
    value = each;
    if (!signal.aborted && !suspensionOf(each)) logProgress(each);
  }
  return value;
}

async function execute(
  exec: Execution,
  tool: BoxedTool,
  { answer, ...plan }: Plan,
  input: unknown,
): Promise<CallEntry> {
  // The mark is on disk before the tool starts, so a later attempt can tell "never began" from "was cut off".
  const isFirst = await exec.store.begin(exec.id, { flush: !tool.idempotent });
  exec.charges.mayHaveEarlier ||= !isFirst;
  if (!isFirst && (!tool.idempotent || exec.activity.attempt > MAX_ATTEMPTS)) return result(exec, CUT_OFF);
  let signal = exec.activity.signal;
  let value: unknown;
  let question: Question | undefined;
  try {
    value = await exec.guard((ctx) => {
      signal = ctx.abortSignal;
      return drain(exec, tool.execute(input, withAnswer(ctx, answer)), signal);
    }, tool.timeoutMs);
    const suspension = suspensionOf(value);
    question = suspension && questionOf(suspension);
  } catch (error) {
    exec.activity.handOverIfEvicted();
    if (exec.activity.signal.aborted) return result(exec, errorOutput(`The call was aborted. ${UNKNOWN}`));
    return reviewed(
      exec,
      input,
      signal.aborted ? `The call ${messageOf(signal.reason)}. ${UNKNOWN}` : messageOf(error),
      true,
    );
  }
  return question ? suspended(exec, plan, question) : reviewed(exec, input, value, false, tool);
}

async function runRound(exec: Execution): Promise<CallEntry> {
  const prepared = await prepare(exec);
  exec.activity.handOverIfEvicted();
  // An earlier attempt may have been cleared where this one is not. To say "not run", or to ask, would run it twice.
  const isCleared = typeof prepared !== 'string' && prepared.plan.questions.length === 0 && !prepared.taskQueue;
  if (!isCleared && (await exec.store.hasBegun(exec.id))) return result(exec, CUT_OFF);
  if (typeof prepared === 'string') return result(exec, errorOutput(prepared));
  const { tool, plan, input } = prepared;
  const [question, ...questions] = plan.questions;
  if (question) return { ...(await suspended(exec, { ...plan, questions }, question)), repeats: prepared.repeats };
  if (prepared.taskQueue)
    return forLaterEngine(exec, { plan, outcome: { kind: 'cleared', taskQueue: prepared.taskQueue } });
  return exec.definition.builtIns.get(exec.call.toolName)?.run(exec, plan) ?? execute(exec, tool, plan, input);
}

/** Runs `work` unless its entry is stored. Only then are its charges counted, so a fault there loses no result. */
async function once(
  host: Host,
  scope: Scope,
  job: ToolJob & { turn?: number },
  activity: RunningJob,
  round: number | string,
  work: (exec: Execution) => Promise<CallEntry>,
): Promise<ToolOutcome> {
  const [store, id] = [host.conversations.storeOf(scope), idOf(job, round)];
  const withCharges = async (): Promise<CallEntry> => {
    const exec = await openExecution(host, scope, job, activity, id);
    const entry = await work(exec);
    const usage = await exec.charges.total();
    const { wakes } = exec;
    return { ...entry, outcome: { ...entry.outcome, ...(usage && { usage }), ...(wakes.length > 0 && { wakes }) } };
  };
  const { outcome } = (await store.find<CallEntry>(id)) ?? (await store.put(id, await withCharges()));
  if (outcome.kind === 'result') {
    const [call, { ref, bytes }] = [{ step: job.step, index: job.index }, outcome];
    activity.log.add({ type: 'tool-result', key: EVENT_KEY.callResult(call, job.turn), call, result: { ref, bytes } });
  }
  const uncounted = outcome.usage && (await countInAllowances(host, scope, id, outcome.usage, activity));
  return uncounted ? { ...outcome, uncounted } : outcome;
}

export function runTool(host: Host, scope: Scope, job: ToolJob, activity: RunningJob): Promise<ToolOutcome> {
  return once(host, scope, job, activity, job.taskQueue ? roundThere(job.round) : job.round, runRound);
}

/** Runs `afterTool` on what a child returned for a `task` call. */
export function reviewTask(
  host: Host,
  scope: Scope,
  job: JobInput<'review'>,
  activity: RunningJob,
): Promise<JobOutcome<'review'>> {
  return once(host, scope, job, activity, `review${job.turn ?? ''}`, async (exec) => {
    const plan = (await exec.store.find<CallEntry>(idOf(job, job.round)))?.plan;
    if (plan?.isEdited) exec.editedTo = plan.shown;
    const output = await outputOfTask(exec.store, job.task);
    return reviewed(
      exec,
      plan?.input ?? exec.call.input,
      'value' in output ? output.value : null,
      job.task.status !== 'done',
    );
  }) as Promise<JobOutcome<'review'>>;
}
