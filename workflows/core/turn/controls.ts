// What `task_send`, `task_wait` and `task_stop` do.
import type { CallResult, Control } from '../../protocol/jobs.ts';
import type { Ending } from '../../protocol/messages.ts';
import { quote } from '../../protocol/quote.ts';
import { type TextOrRef, preview } from '../../protocol/text.ts';
import { callAt, finishCall, hasOpenWork, isAtWork, moveCall, nameOf, openWork } from '../record/calls.ts';
import type { Child, HandleRecord, Turn } from '../record/record.ts';
import { refuseBackground, said, stopCall, stopKept } from './background.ts';

const STOPPED: Ending = { status: 'interrupted', error: 'it was stopped by task_stop' };
const IDS_SHOWN = 20;

function keptChildren(h: HandleRecord): Child[] {
  return h.children.filter(({ kept, stage, abort }) => kept && !abort && stage !== 'closed' && stage !== 'salvage');
}

function hasEnded(h: HandleRecord, id: string): boolean {
  const call = Number(/#([1-9]\d*)$/.exec(id)?.[1] ?? Infinity);
  // The number of an open call under another name is a slip, and that call is still running.
  const isCall = call <= h.counters.call && !callAt(h, -call);
  const isChild = h.children.some((child) => child.kept && nameOf(child) === id);
  return isCall || isChild || h.closedChildren.some(({ name, taskKey }) => taskKey && name === id);
}

function unknown(h: HandleRecord, id: string): CallResult {
  const ids = [...keptChildren(h).map(nameOf), ...h.background.map(({ away }) => away.name)];
  const cause = hasEnded(h, id) ? 'has ended for good' : 'is no background task of yours';
  return { error: `${quote(preview(id, 100))} ${cause}. You have: ${ids.slice(-IDS_SHOWN).join(', ') || 'none'}.` };
}

function send(h: HandleRecord, id: string, text: TextOrRef): CallResult {
  const child = keptChildren(h).find((each) => nameOf(each) === id);
  if (!child?.kept) return hasOpenWork(h, [id]) ? { error: `${id} takes no messages.` } : unknown(h, id);
  const refusal = isAtWork(child) ? undefined : refuseBackground(h);
  if (refusal) return { error: `Not sent: ${refusal}.` };
  child.kept.sends.push({ id: ++child.kept.lastSend, text, interrupts: child.interrupts });
  delete child.kept.isStopped;
  child.orderDue = true;
  return said(`Sent to ${id}. Its result will come as a notice.`);
}

function stop(h: HandleRecord, id: string): CallResult {
  const child = keptChildren(h).find((each) => nameOf(each) === id);
  const { calls } = openWork(h, [id]);
  if (!child && calls.length === 0) return hasEnded(h, id) ? said(`${id} had ended already.`) : unknown(h, id);
  if (child) stopKept(child, STOPPED);
  else for (const call of calls) stopCall(h, call, STOPPED);
  return said(`${id} is stopped.`);
}

export function control(h: HandleRecord, callId: number, given: Control): void {
  const finish = (result: CallResult): void => finishCall(h, callId, result);
  if (given.verb === 'send') return finish(send(h, given.id, given.text));
  if (given.verb === 'stop') return finish(stop(h, given.id));
  // A steer has moved the call to the background, where it would wait for itself.
  if (callId < 0) return finish(said('The wait was given up.'));
  const isKnown = (id: string): boolean => hasOpenWork(h, [id]) || hasEnded(h, id);
  const foreign = given.ids?.find((id) => !isKnown(id));
  if (foreign === undefined) moveCall(h, callId, { stage: 'waiting', ids: given.ids });
  else finish(unknown(h, foreign));
}

export function endWaits(h: HandleRecord, turn: Turn): void {
  // Another call of the reply may yet start work, and the turn could not go on without it anyway.
  const mayStartMore = turn.calls.some(
    ({ stage }) => stage === 'unadmitted' || stage === 'ready' || stage === 'running',
  );
  turn.calls.forEach((call, index) => {
    if (call.stage !== 'waiting') return;
    const news = new Set(h.notices.flatMap(({ id, isQuiet }) => ((call.ids?.includes(id) ?? !isQuiet) ? id : [])));
    const finish = (text: string): void => finishCall(h, index, said(text));
    if (news.size > 0) finish(`There is news of ${[...news].join(', ')}. It follows as a notice.`);
    else if (!mayStartMore && !hasOpenWork(h, call.ids))
      finish('There is nothing to wait for: none of them is at work.');
  });
}
