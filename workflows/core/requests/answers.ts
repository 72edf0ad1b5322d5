// Answers: taking one, or routing it down to its asker. An expiry and a `waitFor` hook answer too.
import { WINDOWS } from '../../protocol/limits.ts';
import type { WireRequest } from '../../protocol/messages.ts';
import { askerPathOf, pathOf } from '../../protocol/names.ts';
import { jsonBytes } from '../../protocol/text.ts';
import type { Answer, ExtensibleLimit, Extension } from '../../protocol/types.ts';
import { parseExtension, type Refused } from '../../protocol/verbs.ts';
import { applyDecision } from '../budget/appeals.ts';
import { budgetRequests } from '../budget/limits.ts';
import { childOf, next, trace } from '../record/access.ts';
import { allCalls, callAt, moveCall } from '../record/calls.ts';
import { noteClosed } from '../record/events.ts';
import { remove, sum } from '../record/lists.ts';
import type { HandleRecord, VerbRecord } from '../record/record.ts';
import { openVerb, tell, tellWhenConfirmed } from '../record/replies.ts';

export function notOpen(id: string): Refused {
  return { ok: false, error: `no request ${id} is open: it is unknown, answered, withdrawn or expired` };
}

function heldAnswerBytes(h: HandleRecord): number {
  const own = sum(allCalls(h), ([, call]) => (call.stage === 'ready' ? jsonBytes(call.answer) : 0));
  return own + sum(h.children, (child) => (child.answers.length ? jsonBytes(child.answers) : 0));
}

function answerCall(h: HandleRecord, id: number, answer: Answer): void {
  const call = callAt(h, id);
  if (!call) return;
  call.round++;
  moveCall(h, id, { stage: 'ready', answer });
}

function answerBudget(h: HandleRecord, limit: ExtensibleLimit, request: WireRequest, answer: Answer): Refused | null {
  if (!answer.ok) {
    applyDecision(h, limit, 'stop');
    return null;
  }
  const { extend } = (answer.data ?? request.data) as { extend?: Extension };
  const parsed = parseExtension(extend);
  if (!parsed.ok || !parsed.value[limit]) {
    const error = `answer: data must add to ${limit}, as in {"extend":{"${limit}":${limit === 'maxUsd' ? 5 : 1000}}}; leave it out to allow what the request shows`;
    return { ok: false, error };
  }
  applyDecision(h, limit, { extend: parsed.value });
  return null;
}

function decisionOf({ ok, by, input, always }: Answer): string {
  const terms = `${input === undefined ? '' : ', with an input'}${always ? ', always' : ''}`;
  return `${ok ? 'approved' : 'declined'}${by ? ` by ${by}` : ''}${terms}`;
}

/** The asker alone decides whether an answer is in time. Any other handle passes it down and relays the reply. */
export function takeAnswer(h: HandleRecord, record: VerbRecord, answer: Answer): void {
  const [own, path] = [pathOf(h.id), askerPathOf(h.run, answer.id)];
  if (!path || own.some((number, depth) => path[depth] !== number)) return tell(h, record, notOpen(answer.id));

  const forBudget = budgetRequests(h).find(([, request]) => request.id === answer.id);
  if (!forBudget && heldAnswerBytes(h) + jsonBytes(answer) > WINDOWS.heldAnswerBytes) {
    const error = `${h.id} holds too many answers that have not been acted on yet (heldAnswerBytes); send this one again later`;
    return tell(h, record, { ok: false, error, limit: 'heldAnswerBytes' });
  }
  const child = childOf(h, path[own.length] ?? 0);
  if (child?.stage === 'live' || child?.stage === 'starting') {
    child.answers.push({ route: next(h, 'route'), answer, verb: record.id });
    child.orderDue = true;
    return;
  }

  const [id, call] = allCalls(h).find(([, call]) => call.stage === 'suspended' && call.request.id === answer.id) ?? [];
  if (answer.input !== undefined || answer.always) {
    const asked = forBudget ?? call ?? h.commissions.asking.find(({ request }) => request.id === answer.id);
    const isApprovalOfCall = call?.stage === 'suspended' && call.request.kind === 'approval';
    const error = `answer: input and always are for the approval of a tool's call, which ${answer.id} is not`;
    if (asked && !isApprovalOfCall) return tell(h, record, { ok: false, error });
  }
  const isOpen = id !== undefined || finishAsk(h, answer, true);
  const refused = forBudget ? answerBudget(h, ...forBudget, answer) : isOpen ? null : notOpen(answer.id);
  if (refused) return tell(h, record, refused);
  if (id !== undefined) answerCall(h, id, answer);
  trace(h, `${answer.id} ${decisionOf(answer)}`);
  noteClosed(h, answer, answer.ok ? 'answered' : 'declined');
  if (forBudget) record.wait = { until: 'resumed', requests: [answer.id] };
  else tellWhenConfirmed(h, record, { ok: true });
}

export function expiryOf(request: WireRequest): number | null {
  return request.expiresAt ? Date.parse(request.expiresAt) : null;
}

export function expireRequests(h: HandleRecord): void {
  const expiry = (id: string): Answer => {
    trace(h, `${id} expired`);
    noteClosed(h, { id, ok: false }, 'expired');
    return { id, ok: false, reason: 'the request expired without an answer' };
  };
  const hasExpired = (request: WireRequest): boolean => h.now >= (expiryOf(request) ?? Infinity);
  for (const [id, call] of allCalls(h)) {
    if (call.stage === 'suspended' && hasExpired(call.request)) answerCall(h, id, expiry(call.request.id));
  }
  for (const { request } of h.commissions.asking.filter((ask) => hasExpired(ask.request)))
    finishAsk(h, expiry(request.id), false);
}

/** Returns whether the request was an ask's. Only what a person has said is remembered under its name. */
export function finishAsk(h: HandleRecord, answer: Answer, isForGood: boolean): boolean {
  const { asking, finished } = h.commissions;
  const ask = asking.find(({ request }) => request.id === answer.id);
  if (!ask) return false;
  remove(asking, ask);
  finished.push({ requesters: ask.requesters, memo: ask.memo, settlement: { answer }, isForGood });
  return true;
}

export function hearWaitFor(h: HandleRecord, id: string, answer: Answer | undefined): void {
  if (h.offers[id] !== 'offered') return;
  h.offers[id] = 'passed';
  if (answer) takeAnswer(h, openVerb(h, 'answer'), answer);
}
