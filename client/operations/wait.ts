// Waiting is a query, repeated whenever the handle's history shows that its answer may have changed.
import { failedResult, resultIsGone } from '../../workflows/protocol/blanks.ts';
import { EVENT_KEY } from '../../workflows/protocol/events.ts';
import type { Progress, WireResult } from '../../workflows/protocol/queries.ts';
import type { Result } from '../../workflows/protocol/types.ts';
import { after, backOff, Bell, race, type Task } from '../transport/async.ts';
import { findEvents } from './events.ts';
import { wholeResult } from './read.ts';
import { hasCode, ifNotFound } from '../errors.ts';
import { follow, type Mark, wasTerminated } from '../transport/history.ts';
import { checkOptions, checkTimeout, checkTurn } from './input.ts';
import { type Target, workflowOf } from '../transport/target.ts';
import { query } from '../transport/query.ts';
import { explained, inspect, type Located } from './survey.ts';

export interface WaitOptions {
  /** Default: the turn under way, else the last, else the first. */
  turn?: number;
  /** Gives the status `timeout` after this long, and stops nothing. */
  timeoutMs?: number;
}

export const ID_TAKEN = 'the tree ended, and a new one has taken its id';

/** However short the timeout, a result that is already there, or the news of a missing worker, gets this long. */
const FIRST_ANSWER_MS = 8_000;
const LONGEST_RECHECK_MS = 10_000;
/** A result is always followed by a message to the parent or by the workflow's end, so these can be passed over. */
const QUIET_EVENT =
  /^(activityTask|workflowTask|marker|upsert|workflowProperties|startChildWorkflowExecutionInitiated|(childW|w)orkflowExecutionStarted)/;

/** What the handle said, corrected by what only the server knows: that it was terminated. */
export function withTermination(
  target: Target,
  turn: number | undefined,
  { answer, description, run }: Located & { answer: Progress | null },
): Progress {
  const final = answer?.result && answer.result.status !== 'pending';
  if (answer && (final || !wasTerminated(description))) return answer;
  const fate = wasTerminated(description) ? 'was terminated' : 'failed';
  const number = answer?.turn ?? turn ?? 1;
  const result = failedResult(target, number, 'error', `${target.handle} ${fate} in Temporal before the turn ended`);
  return { run: answer?.run ?? run ?? description.runId, turn: number, result };
}

export async function progressOf(target: Target, turn: number | undefined, signal?: AbortSignal): Promise<Progress> {
  const read: Task<Progress> = (inner) => query(target, 'coppice.progress', { turn }, inner);
  return withTermination(target, turn, await inspect(target, read, signal));
}

/** Repeats `task` for as long as the server or the workers are away. */
export async function patiently<T>(task: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (const pause = backOff(100, 1_000); ; await pause(signal)) {
    try {
      return await task();
    } catch (error) {
      if (!hasCode(error, 'noServer', 'noWorker')) throw error;
    }
  }
}

export interface Watch {
  /** Whether an event of this kind is worth a query at once. */
  wakesOn: (kind: string) => boolean;
  /** The first pause before a look that no event called for. Some servers drop events from a long poll. */
  recheckMs: number;
  /** How long events are left to gather before each poll. */
  gatherMs: number;
}

const ANY_NEWS: Watch = { wakesOn: (kind) => !QUIET_EVENT.test(kind), recheckMs: 250, gatherMs: 0 };

/** The turn's result, which is not there yet. `run`, if known, keeps a later tree of the same id out of it. */
export function nextResult(
  target: Target,
  { turn, run }: { turn: number; run?: string },
  outer: AbortSignal,
  { wakesOn, recheckMs, gatherMs }: Watch = ANY_NEWS,
): Promise<{ run: string; result: WireResult }> {
  const bell = new Bell();
  let seen: Mark | undefined;
  let [hadNews, changed] = [false, false];
  const onEvent = (kind: string, mark: Mark): void => {
    seen = mark;
    changed = hadNews ||= !QUIET_EVENT.test(kind);
    if (wakesOn(kind)) bell.ring();
  };
  /** The server alone can tell, so a handle at rest costs its worker nothing. */
  const isUnchanged = async (signal: AbortSignal): Promise<boolean> => {
    if (changed) return false;
    const now = await patiently(() => target.link.describe(workflowOf(target), signal), signal).catch(ifNotFound);
    return !!now && now.runId === seen?.runId && now.historyLength === seen.historyLength;
  };
  const poll: Task<{ run: string; result: WireResult }> = async (signal) => {
    for (let pause = backOff(recheckMs, LONGEST_RECHECK_MS); ;) {
      await race([() => bell.heard(), pause], signal);
      if (bell.reset()) pause = backOff(recheckMs, LONGEST_RECHECK_MS);
      else if (await isUnchanged(signal)) continue;
      changed = false;
      const progress = await patiently(() => progressOf(target, turn, signal), signal);
      if (run && progress.run !== run) {
        return { run, result: failedResult(target, turn, 'error', ID_TAKEN) };
      }
      if (progress.result) return { run: progress.run, result: progress.result };
    }
  };
  const listen: Task<never> = (signal) => follow(target.link, workflowOf(target), onEvent, gatherMs, signal);
  return race([poll, listen], outer);
}

/** With `begun`, not even the first query fails for want of a server or a worker. */
export async function wait(target: Target, options: WaitOptions, begun = false): Promise<Result> {
  checkOptions('wait', options, ['turn', 'timeoutMs']);
  checkTurn('wait', options.turn);
  checkTimeout('wait', options.timeoutMs);
  const { timeoutMs = Infinity } = options;
  const { link } = target;
  const deadline = Date.now() + timeoutMs;
  const timedOut = (turn: number): Result =>
    failedResult(target, turn, 'timeout', `no result after ${timeoutMs} ms; the handle goes on`);

  const begin: Task<Progress | null> = (signal) => {
    const read = (): Promise<Progress> => explained(target, progressOf(target, options.turn, signal));
    return begun ? patiently(read, signal) : read();
  };
  const first = await link.race([begin, after(Math.max(timeoutMs, FIRST_ANSWER_MS), () => null)]);
  if (!first) return timedOut(options.turn ?? 0);
  const isGone = first.result?.error?.startsWith(resultIsGone(first.turn));
  const key = EVENT_KEY.result(target.handle, first.turn);
  const [logged] = isGone ? await findEvents({ ...target, run: first.run }, [key]) : [];
  const result =
    (logged?.type === 'result' ? logged.result : undefined) ??
    first.result ??
    (await link.race([
      async (signal) => (await nextResult(target, first, signal)).result,
      after(deadline - Date.now(), () => null),
    ]));
  if (!result) return timedOut(first.turn);
  return link.race([(signal) => patiently(() => wholeResult({ ...target, run: first.run, signal }, result), signal)]);
}
