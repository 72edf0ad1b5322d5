// The tool calls of one reply, from admission to result.
import type { CallResult, Delegation, TaskResult, ToolJob, ToolOutcome } from '../../protocol/jobs.ts';
import { inlineBytesPerCall } from '../../protocol/limits.ts';
import type { AgentSpec, Ending, Outcome, Stop } from '../../protocol/messages.ts';
import { whole } from '../../protocol/text.ts';
import { addUsage, noUsage } from '../../protocol/usage.ts';
import type { ClaimAnswer } from '../budget/leases.ts';
import { describeStop, stoppedBy } from '../budget/limits.ts';
import { queueTask } from '../children/spawn.ts';
import { addJob, callIndexOf, cancelJobs, childrenByNumber, closedEnding, moveCall } from '../record/access.ts';
import { remove } from '../record/lists.ts';
import { endingOf } from '../record/phase.ts';
import type { Child, HandleRecord, Turn } from '../record/record.ts';
import { openRequest } from '../requests/requests.ts';
import { warn } from './warnings.ts';

export function failCall(h: HandleRecord, index: number, error: string): void {
  moveCall(h, index, { stage: 'done', result: { error } });
}

/** The first limit stays the cause, unless only a later one has a reserve to answer with. */
export function planStop(turn: Turn, stop: Stop): void {
  const planned = turn.plannedEnding;
  if (!planned || (stop.hasReserve && planned.stop && !planned.stop.hasReserve)) turn.plannedEnding = stoppedBy(stop);
}

function refuseCall(h: HandleRecord, turn: Turn, index: number, stop: Stop): void {
  planStop(turn, stop);
  failCall(h, index, `Not run: ${describeStop(stop)}. Write your answer from what you have.`);
}

/** Queues the call for a child. Returns why there can be none, unless a limit is the reason. */
export function delegate(
  h: HandleRecord,
  turn: Turn,
  index: number,
  task: Delegation,
  spec?: AgentSpec,
): string | undefined {
  const ending = endingOf(turn);
  if (ending) return void failCall(h, index, notRun(ending));
  if (spec && !turn.team.some(({ name }) => name === spec.name)) turn.team.push(spec);
  const refused = queueTask(h, index, task);
  if (refused?.stop) return void refuseCall(h, turn, index, refused.stop);
  if (refused) failCall(h, index, notRun(refused));
  return refused?.error;
}

/** A tool call is spent when it is admitted. */
export function admitCall(h: HandleRecord, turn: Turn, answer: ClaimAnswer): void {
  for (const [index, call] of turn.calls.entries()) {
    if (call.stage !== 'unadmitted') continue;
    if ('refused' in answer) {
      refuseCall(h, turn, index, answer.refused);
      continue;
    }
    h.usage = addUsage(h.usage, { ...noUsage(), toolCalls: 1 });
    if (call.task) delegate(h, turn, index, call.task);
    else moveCall(h, index, { stage: 'ready' });
    return;
  }
}

function toolJob(h: HandleRecord, turn: Turn, index: number): ToolJob {
  const round = turn.calls[index]?.round ?? 0;
  return { step: h.head ?? '', index, round, inlineBytes: inlineBytesPerCall(turn.calls.length) };
}

export function startReadyCalls(h: HandleRecord, turn: Turn): void {
  turn.calls.forEach((call, index) => {
    if (call.stage !== 'ready') return;
    addJob(h, 'tool', { ...toolJob(h, turn, index), answer: call.answer }, { kind: 'call', id: index });
    moveCall(h, index, { stage: 'running' });
  });
}

export function hearTool(h: HandleRecord, turn: Turn, index: number, outcome: ToolOutcome): void {
  const ending = endingOf(turn);
  if (outcome.kind === 'result') warn(h, turn, outcome.warnings);
  if (outcome.kind === 'result')
    moveCall(h, index, { stage: 'done', result: { ref: outcome.ref, bytes: outcome.bytes } });
  else if (outcome.kind === 'delegated') delegate(h, turn, index, outcome.task, outcome.spec);
  else if (ending) failCall(h, index, notRun(ending));
  else openRequest(h, index, outcome.question);
}

/** A child has ended, with its last report's outcome or for the given reason. If a call waited for it, that is done. */
export function hearTask(h: HandleRecord, child: Child, end: Outcome | string): void {
  const [turn, index] = [h.turn, callIndexOf(h, child.number)];
  const call = turn?.calls[index];
  if (!turn || call?.stage !== 'delegated') return;
  const outcome = typeof end === 'string' ? undefined : end;
  if (child.mode === 'relayed') turn.relayed = outcome;
  else
    warn(
      h,
      turn,
      outcome?.warnings?.map((warning) => `${child.agent}: ${warning}`),
    );
  const { status = 'error', text = whole(''), output, error, stop } = outcome ?? { error: end as string };
  const task: TaskResult = { status: status === 'pending' ? 'closed' : status, text, output, error };

  // A limit of this handle's or an ancestor's binds this turn too. The child's own is for the model to judge.
  if (stop && `${h.id}/`.startsWith(`${stop.owner}/`)) planStop(turn, stop);
  if (task.status === 'closed' && h.closing) turn.plannedEnding = closedEnding(h);
  if (!call.reviewed) return moveCall(h, index, { stage: 'done', result: { task } });
  // A result that `afterTool` has not seen must not reach the model.
  const ending = endingOf(turn);
  if (ending) return failCall(h, index, `The task ended as ${task.status}, and ${ending.error}.`);
  addJob(h, 'review', { ...toolJob(h, turn, index), task }, { kind: 'call', id: index });
  moveCall(h, index, { stage: 'running' });
}

/** Ends the calls of a reply, which must all be done. */
export function takeResults(turn: Turn): CallResult[] {
  return turn.calls.splice(0).flatMap((call) => (call.stage === 'done' ? [call.result] : []));
}

function notRun({ error }: { error?: string }): string {
  return `Not run: ${error}.`;
}

/** Gives up on the calls that wait for a person or a slot. */
export function dropWaitingCalls(h: HandleRecord, turn: Turn, ending: Ending): boolean {
  let dropped = false;
  turn.calls.forEach((call, index) => {
    if (call.stage !== 'suspended' && call.stage !== 'queued') return;
    if (call.stage === 'queued') remove(h.slotQueue, call.child);
    failCall(h, index, call.stage === 'suspended' ? `The request was withdrawn: ${ending.error}.` : notRun(ending));
    dropped = true;
  });
  return dropped;
}

/** Calls that have not started get their result now; the rest get theirs when the job or the child has stopped. */
export function abortCalls(h: HandleRecord, turn: Turn, ending: Ending): void {
  dropWaitingCalls(h, turn, ending);
  cancelJobs(h, (job) => job.name === 'tool');
  turn.calls.forEach((call, index) => {
    if (call.stage === 'unadmitted' || call.stage === 'ready') failCall(h, index, notRun(ending));
  });
  abortTasks(h, turn, ending, () => true);
}

export function abortTasks(h: HandleRecord, turn: Turn, ending: Ending, matches: (child: Child) => boolean): void {
  const children = childrenByNumber(h);
  for (const call of turn.calls) {
    const child = call.stage === 'delegated' ? children.get(call.child) : undefined;
    if (child && !child.abort && matches(child)) Object.assign(child, { abort: ending, orderDue: true });
  }
}
