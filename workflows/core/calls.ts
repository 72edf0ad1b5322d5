// The tool calls of one reply, from admission to result.
import type { TaskResult, ToolJob, ToolOutcome } from '../protocol/jobs.ts';
import { inlineBytesPerCall } from '../protocol/limits.ts';
import type { Ending, Stop } from '../protocol/messages.ts';
import { addUsage } from '../protocol/usage.ts';
import { addJob, cancelJobs, childOf, moveCall, remove } from './basics.ts';
import { describeStop, stoppedBy } from './budget.ts';
import type { OwnAnswer } from './leases.ts';
import type { Handle, Turn } from './record.ts';
import { openRequest } from './requests.ts';
import { queueTask } from './spawn.ts';

export function failCall(h: Handle, index: number, error: string): void {
  moveCall(h, index, { stage: 'done', result: { error } });
}

export function refuseCall(h: Handle, turn: Turn, index: number, stop: Stop): void {
  turn.doom ??= stoppedBy(stop);
  failCall(h, index, `Not run: ${describeStop(stop)}. Write your answer from what you have.`);
}

function delegate(h: Handle, turn: Turn, index: number, task: Parameters<typeof queueTask>[2]): void {
  const refused = queueTask(h, index, task);
  if (!refused) return;
  if (h.oneShot) h.oneShot.refusal = refused.stop ? undefined : refused.error;
  if (refused.stop) refuseCall(h, turn, index, refused.stop);
  else failCall(h, index, `Not run: ${refused.error}.`);
}

/** A tool call is spent when it is admitted. */
export function admitCall(h: Handle, turn: Turn, answer: OwnAnswer): void {
  for (const [index, call] of turn.calls.entries()) {
    if (call.stage !== 'unadmitted') continue;
    if ('refused' in answer) {
      refuseCall(h, turn, index, answer.refused);
      continue;
    }
    h.usage = addUsage(h.usage, { tokens: 0, toolCalls: 1, byModel: {} });
    if (call.task) delegate(h, turn, index, call.task);
    else moveCall(h, index, { stage: 'ready' });
    return;
  }
}

function toolJob(h: Handle, turn: Turn, index: number): ToolJob {
  const round = turn.calls[index]?.round ?? 0;
  return { step: h.head ?? '', index, round, inlineBytes: inlineBytesPerCall(turn.calls.length) };
}

export function startReadyCalls(h: Handle, turn: Turn): void {
  turn.calls.forEach((call, index) => {
    if (call.stage !== 'ready') return;
    addJob(h, 'tool', { ...toolJob(h, turn, index), answer: call.answer }, index);
    moveCall(h, index, { stage: 'running' });
  });
}

export function hearTool(h: Handle, turn: Turn, index: number, outcome: ToolOutcome): void {
  if (outcome.kind === 'result') {
    moveCall(h, index, { stage: 'done', result: { ref: outcome.ref, bytes: outcome.bytes } });
  } else if (turn.ending) {
    failCall(h, index, notRun(turn.ending));
  } else if (outcome.kind === 'suspended') {
    openRequest(h, index, outcome.question);
  } else {
    if (!turn.team.some(({ name }) => name === outcome.spec.name)) turn.team.push(outcome.spec);
    delegate(h, turn, index, outcome.task);
  }
}

export function hearTask(h: Handle, turn: Turn, index: number, task: TaskResult, stop?: Stop): void {
  const call = turn.calls[index];
  // A limit of this handle's or an ancestor's binds this turn too. The child's own is for the model to judge.
  if (stop && `${h.id}/`.startsWith(`${stop.owner}/`)) turn.doom ??= stoppedBy(stop);
  if (task.status === 'closed' && h.closing) turn.doom = CLOSED;
  if (call?.stage !== 'delegated' || !call.reviewed) return moveCall(h, index, { stage: 'done', result: { task } });
  // A result that `afterTool` has not seen must not reach the model.
  if (turn.ending) return failCall(h, index, `The task ended as ${task.status}, and ${turn.ending.error}.`);
  addJob(h, 'review', { ...toolJob(h, turn, index), task }, index);
  moveCall(h, index, { stage: 'running' });
}

export const CLOSED: Ending = { status: 'closed', error: 'the handle was closed' };

function notRun(ending: Ending): string {
  return `Not run: ${ending.error}.`;
}

/** Gives up on the calls that wait for a person or a slot. */
export function dropWaitingCalls(h: Handle, turn: Turn, ending: Ending): boolean {
  let dropped = false;
  turn.calls.forEach((call, index) => {
    if (call.stage !== 'asking' && call.stage !== 'queued') return;
    if (call.stage === 'queued') remove(h.slotQueue, call.child);
    failCall(h, index, call.stage === 'asking' ? `The request was withdrawn: ${ending.error}.` : notRun(ending));
    dropped = true;
  });
  return dropped;
}

/** Calls that have not started get their result now; the rest get theirs when the job or the child has stopped. */
export function abortCalls(h: Handle, turn: Turn, ending: Ending): void {
  dropWaitingCalls(h, turn, ending);
  cancelJobs(h, (job) => job.name === 'tool' || job.name === 'review');
  turn.calls.forEach((call, index) => {
    if (call.stage === 'unadmitted' || call.stage === 'ready') failCall(h, index, notRun(ending));
    const child = call.stage === 'delegated' ? childOf(h, call.child) : undefined;
    if (child) Object.assign(child, { abort: ending, orderDue: true });
  });
}
