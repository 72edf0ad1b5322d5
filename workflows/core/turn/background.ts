// Calls that go on without their turn. The model has an id for each, and gets the result as a notice.
import type { CallResult, Delegation } from '../../protocol/jobs.ts';
import { INLINE, LIMITS } from '../../protocol/limits.ts';
import type { AgentSpec, Ending } from '../../protocol/messages.ts';
import { whole } from '../../protocol/text.ts';
import { addChild } from '../children/spawn.ts';
import { cancelJobs, childOf, next, trace } from '../record/access.ts';
import { callAt, finishCall, isAtWork, moveCall, nameOf, originOf } from '../record/calls.ts';
import { dropUnusedContexts } from '../record/contexts.ts';
import type { BackgroundCall, Child, HandleRecord, Turn } from '../record/record.ts';

/** A result in Coppice's own words. It has a form that every engine's workers can read. */
export function said(text: string): CallResult {
  return { task: { status: 'done', text: whole(text) } };
}

/** Why the model cannot start more. A notice that it has not seen counts, since the record holds it. */
export function refuseBackground(h: HandleRecord): string | undefined {
  const open = h.background.length + h.notices.length + h.children.filter(isAtWork).length;
  if (open < LIMITS.backgroundCalls) return undefined;
  return `${LIMITS.backgroundCalls} background calls are open (backgroundCalls); wait for some of them first`;
}

/** Moves a call of the turn to the background, and answers it with its id. */
export function detach(h: HandleRecord, turn: Turn, index: number, state: string): void {
  const call = turn.calls[index];
  if (!call) return;
  const id = -next(h, 'call');
  const child = 'child' in call ? childOf(h, call.child) : undefined;
  const name = child ? nameOf(child) : `${call.name}#${-id}`;
  h.background.push({ ...call, away: { id, name, ...originOf(h, index) } });
  for (const job of h.jobs) if (job.owner?.kind === 'call' && job.owner.id === index) job.owner = { kind: 'call', id };
  finishCall(h, index, said(`${name} ${state}. Its result will come as a notice.`), { background: name });
  trace(h, `${name} goes on in the background`);
}

/** Starts the child of a `task` call that no turn is to wait for. With `background`, the child stays after its answer. */
export function startInBackground(h: HandleRecord, id: number, task: Delegation, spec: AgentSpec): void {
  const { prompt, reviewed, background } = task;
  const [origin, round] = [originOf(h, id), callAt(h, id)?.round ?? 0];
  const key = `${origin.step.slice(origin.step.lastIndexOf('#'))}.${origin.index + 1}`;
  const child = addChild(h, next(h, 'child'), {
    spec,
    budget: {},
    ...(background && { call: id < 0 ? id : -next(h, 'call') }),
    task: { key, prompt, inlineBytes: INLINE.noticeBytes, ...(background && { stays: true }) },
  });
  h.slotQueue.push(child.number);
  if (!background) return moveCall(h, id, { stage: 'delegated', child: child.number, reviewed });
  child.kept = { origin, round, reviewed, inTurn: true, sends: [], lastSend: 0, heardTurn: 0 };
  const result = said(`${nameOf(child)} has started in the background. Its result will come as a notice.`);
  finishCall(h, id, result, { background: nameOf(child) });
}

/** Each result of a kept child takes the way of any other task's, as a call of its own. */
export function callForResult(h: HandleRecord, child: Child, turn: number): number | undefined {
  if (!child.kept) return undefined;
  const { origin, round, reviewed, isStopped } = child.kept;
  const away = {
    id: -next(h, 'call'),
    name: nameOf(child),
    turn,
    ...origin,
    ...(isStopped && { isQuiet: true as const }),
  };
  h.background.push({ name: 'task', preview: '', round, away, stage: 'delegated', child: child.number, reviewed });
  return away.id;
}

export function abortChild(child: Child | undefined, ending: Ending): void {
  if (child && !child.abort) Object.assign(child, { abort: ending, orderDue: true });
}

/** The model still gets a notice of how the call ended, but that starts no turn. */
export function stopCall(h: HandleRecord, call: BackgroundCall, ending: Ending): void {
  const { away } = call;
  if (away.stopped) return;
  Object.assign(away, { stopped: ending, isQuiet: true });
  if (call.stage === 'delegated') return abortChild(childOf(h, call.child), ending);
  cancelJobs(h, ({ owner }) => owner?.kind === 'call' && owner.id === away.id);
  if (call.stage === 'running' || call.stage === 'done') return;
  const error =
    call.stage === 'suspended' ? `The request was withdrawn: ${ending.error}.` : `Not run: ${ending.error}.`;
  finishCall(h, away.id, { error });
}

/** Closes the child. */
export function stopKept(child: Child, ending: Ending): void {
  if (child.kept) child.kept.isStopped = true;
  abortChild(child, ending);
}

export function stopBackground(h: HandleRecord, ending: Ending): void {
  for (const call of [...h.background]) stopCall(h, call, ending);
  for (const child of h.children) if (isAtWork(child)) stopKept(child, ending);
}

/** Makes notices of the calls that are done. */
export function collectNotices(h: HandleRecord): void {
  if (h.background.length + h.earlierContexts.length === 0) return;
  for (const call of h.background) {
    if (call.stage === 'done') h.notices.push({ id: call.away.name, result: call.result, isQuiet: call.away.isQuiet });
  }
  h.background = h.background.filter(({ stage }) => stage !== 'done');
  dropUnusedContexts(h);
}
