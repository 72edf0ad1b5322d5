// The tool calls of one reply, from admission to result.
import { ENGINE } from '../../protocol/engine.ts';
import type { CallResult, Delegation, TaskResult, ToolJob, ToolOutcome } from '../../protocol/jobs.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { AgentSpec, Ending, Outcome, Report, Stop } from '../../protocol/messages.ts';
import { whole } from '../../protocol/text.ts';
import { addUsage, noUsage } from '../../protocol/usage.ts';
import type { ClaimAnswer } from '../budget/leases.ts';
import { describeStop, stoppedBy } from '../budget/limits.ts';
import { checkTask, queueTask } from '../children/spawn.ts';
import { addJob, cancelJobs, childrenByNumber, closedEnding, holdsSlot, isSingleTurn } from '../record/access.ts';
import { allCalls, callAt, callIdOf, finishCall, isAtWork, moveCall, originOf } from '../record/calls.ts';
import { remove } from '../record/lists.ts';
import { endingOf } from '../record/phase.ts';
import type { Child, HandleRecord, Job, Turn } from '../record/record.ts';
import { requestOf } from '../requests/requests.ts';
import { abortChild, callForResult, detach, refuseBackground, startInBackground } from './background.ts';
import { control } from './controls.ts';
import { NOT_RUN } from './steering.ts';
import { warn } from './warnings.ts';

export const isOfTurn = ({ owner }: Job): boolean => !owner || owner.id >= 0;

export function failCall(h: HandleRecord, id: number, error: string): void {
  finishCall(h, id, { error });
}

/** Why the call is to go no further: it was stopped in the background, or its turn is ending. */
export function endingOfCall(h: HandleRecord, id: number): Ending | null {
  return id < 0 ? (callAt(h, id)?.away?.stopped ?? null) : h.turn && endingOf(h.turn);
}

/** The first limit stays the cause, unless only a later one has a reserve to answer with. */
export function planStop(turn: Turn, stop: Stop): void {
  const planned = turn.plannedEnding;
  if (!planned || (stop.hasReserve && planned.stop && !planned.stop.hasReserve)) turn.plannedEnding = stoppedBy(stop);
}

function refuseCall(h: HandleRecord, id: number, stop: Stop): void {
  if (h.turn && id >= 0) planStop(h.turn, stop);
  failCall(h, id, `Not run: ${describeStop(stop)}. Write your answer from what you have.`);
}

function refuseKept(h: HandleRecord): string | undefined {
  if (h.children.length < LIMITS.liveChildren) return refuseBackground(h);
  return `${LIMITS.liveChildren} children are open (liveChildren); close some with task_stop`;
}

/** Gives the call a child, or queues it for one. Returns why there can be none, unless a limit is the reason. */
export function delegate(h: HandleRecord, id: number, task: Delegation, given?: AgentSpec): string | undefined {
  const ending = endingOfCall(h, id);
  if (ending) return void failCall(h, id, notRun(ending));
  const refused = checkTask(h, task.agent);
  if (refused?.stop) return void refuseCall(h, id, refused.stop);
  const error = refused?.error ?? (task.background && refuseKept(h));
  if (error) {
    failCall(h, id, notRun({ error }));
    return error;
  }
  const known = h.turn?.team.find(({ name }) => name === task.agent);
  const spec = given ?? known;
  if (spec && (id < 0 || task.background)) return void startInBackground(h, id, task, spec);
  if (spec && !known) h.turn?.team.push(spec);
  return void queueTask(h, id, task);
}

/** A tool call is spent when it is admitted. */
export function admitCall(h: HandleRecord, turn: Turn, answer: ClaimAnswer): void {
  for (const [index, call] of turn.calls.entries()) {
    if (call.stage !== 'unadmitted') continue;
    if ('refused' in answer) {
      refuseCall(h, index, answer.refused);
      continue;
    }
    h.usage = addUsage(h.usage, { ...noUsage(), toolCalls: 1 });
    if (call.task) return void delegate(h, index, call.task);
    const error = call.background && refuseBackground(h);
    if (error) return failCall(h, index, notRun({ error }));
    moveCall(h, index, { stage: 'ready' });
    if (call.background) detach(h, turn, index, 'has started in the background');
    return;
  }
}

function toolJob(h: HandleRecord, id: number): ToolJob {
  const isFull = h.wakes.length >= LIMITS.wakes && `${h.id} has ${LIMITS.wakes} wakes set (wakes)`;
  const noWakes = isSingleTurn(h) ? 'it runs one turn and then closes' : isFull || undefined;
  return { ...originOf(h, id), round: callAt(h, id)?.round ?? 0, engine: ENGINE, noWakes };
}

/** A call of the turn needs the turn's slot. One in the background needs none. */
export function startReadyCalls(h: HandleRecord): void {
  const mayStartOwn = h.turn?.phase.name === 'calls' && holdsSlot(h);
  for (const [id, call] of allCalls(h)) {
    if (call.stage !== 'ready' || (id >= 0 && !mayStartOwn)) continue;
    addJob(h, 'tool', { ...toolJob(h, id), answer: call.answer, taskQueue: call.taskQueue }, { kind: 'call', id });
    moveCall(h, id, { stage: 'running' });
  }
}

export function hearTool(h: HandleRecord, id: number, { answer }: ToolJob, outcome: ToolOutcome): void {
  const ending = endingOfCall(h, id);
  // A built-in tool's activity only clears the call, so nothing has been done yet.
  const isBuiltIn = outcome.kind === 'delegated' || outcome.kind === 'control';
  if (isBuiltIn && id >= 0 && !answer && h.turn?.steers) return failCall(h, id, NOT_RUN);
  if (outcome.kind === 'result') {
    if (h.turn) warn(h, h.turn, outcome.warnings);
    finishCall(h, id, { ref: outcome.ref, bytes: outcome.bytes }, { isLogged: outcome.isLogged });
  } else if (outcome.kind === 'delegated') delegate(h, id, outcome.task, outcome.spec);
  else if (ending) failCall(h, id, notRun(ending));
  else if (outcome.kind === 'control') control(h, id, outcome.control);
  else if (outcome.kind === 'cleared') moveCall(h, id, { stage: 'ready', answer, taskQueue: outcome.taskQueue });
  else moveCall(h, id, { stage: 'suspended', request: requestOf(h, outcome.question) });
}

/** A child has a result, or has ended for the given reason. If a call waited for that, it is done. */
export function hearTask(h: HandleRecord, child: Child, end: Outcome | string): void {
  const id = child.kept ? callForResult(h, child, typeof end === 'string' ? 0 : end.turn) : callIdOf(h, child.number);
  const call = id === undefined ? undefined : callAt(h, id);
  if (id === undefined || call?.stage !== 'delegated') return;
  const { turn } = h;
  const outcome = typeof end === 'string' ? undefined : end;
  if (turn && child.mode === 'relayed') turn.relayed = outcome;
  else if (turn)
    warn(
      h,
      turn,
      outcome?.warnings?.map((warning) => `${child.agent}: ${warning}`),
    );
  const { status = 'error', text = whole(''), output, error, stop } = outcome ?? { error: end as string };
  const task: TaskResult = { status: status === 'pending' ? 'closed' : status, text, output, error };

  // A task's result stands for its background work too.
  if (turn && (id >= 0 || h.task)) {
    // A limit of this handle's or an ancestor's binds this turn too. The child's own is for the model to judge.
    if (stop && `${h.id}/`.startsWith(`${stop.owner}/`)) planStop(turn, stop);
    if (task.status === 'closed' && h.closing) turn.plannedEnding = closedEnding(h);
  }
  if (!call.reviewed) return finishCall(h, id, { task }, { isCertain: true });
  // A result that `afterTool` has not seen must not reach the model.
  const ending = endingOfCall(h, id) ?? (id < 0 ? child.abort : undefined);
  if (ending) return failCall(h, id, `The task ended as ${task.status}, and ${ending.error}.`);
  addJob(h, 'review', { ...toolJob(h, id), task, turn: child.kept && (outcome?.turn ?? 0) }, { kind: 'call', id });
  moveCall(h, id, { stage: 'running' });
}

/** What a report says of a child that stays. */
export function hearStay(h: HandleRecord, child: Child, { stay, closed }: Report): void {
  const { kept } = child;
  if (!kept || !stay) return;
  const outcomes = stay.outcomes.filter(({ turn }) => turn > kept.heardTurn);
  for (const outcome of outcomes) hearTask(h, child, outcome);
  kept.heardTurn = outcomes.at(-1)?.turn ?? kept.heardTurn;
  kept.sends = kept.sends.filter(({ id }) => id > stay.heardSend);
  kept.inTurn = stay.inTurn;
  if (closed && kept.sends.length > 0) hearTask(h, child, 'it was closed before your message reached it');
  if (!isAtWork(child) && child.interruptsDone >= child.interrupts && !child.abort) delete kept.isStopped;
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
  cancelJobs(h, (job) => job.name === 'tool' && isOfTurn(job));
  turn.calls.forEach((call, index) => {
    if (call.stage === 'unadmitted' || call.stage === 'ready' || call.stage === 'waiting')
      failCall(h, index, notRun(ending));
  });
  abortTasks(h, turn, ending, () => true);
}

export function abortTasks(h: HandleRecord, turn: Turn, ending: Ending, matches: (child: Child) => boolean): void {
  const children = childrenByNumber(h);
  for (const call of turn.calls) {
    const child = call.stage === 'delegated' ? children.get(call.child) : undefined;
    if (child && matches(child)) abortChild(child, ending);
  }
}
