// Answers: taking one, or routing it down to its asker. An expiry and a `waitFor` hook answer too.
import { WINDOWS } from '../../protocol/limits.ts';
import type { WireRequest } from '../../protocol/messages.ts';
import { askerPathOf, pathOf } from '../../protocol/names.ts';
import { jsonBytes } from '../../protocol/text.ts';
import type { Answer, ExtensibleLimit, Extension } from '../../protocol/types.ts';
import { parseExtension, type Refused } from '../../protocol/verbs.ts';
import { applyDecision } from '../budget/appeals.ts';
import { budgetRequests } from '../budget/limits.ts';
import { childOf, moveCall, next, trace } from '../record/access.ts';
import { sum } from '../record/lists.ts';
import type { HandleRecord, VerbRecord } from '../record/record.ts';
import { openVerb, tell, tellWhenConfirmed } from '../record/replies.ts';

export function notOpen(id: string): Refused {
  return { ok: false, error: `no request ${id} is open: it is unknown, answered, withdrawn or expired` };
}

function heldAnswerBytes(h: HandleRecord): number {
  const own = sum(h.turn?.calls ?? [], (call) => (call.stage === 'ready' ? jsonBytes(call.answer) : 0));
  return own + sum(h.children, (child) => (child.answers.length ? jsonBytes(child.answers) : 0));
}

function answerCall(h: HandleRecord, index: number, answer: Answer): void {
  const call = h.turn?.calls[index];
  if (!call) return;
  call.round++;
  moveCall(h, index, { stage: 'ready', answer });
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

  const index = h.turn?.calls.findIndex((call) => call.stage === 'suspended' && call.request.id === answer.id) ?? -1;
  const refused = forBudget ? answerBudget(h, ...forBudget, answer) : index < 0 ? notOpen(answer.id) : null;
  if (refused) return tell(h, record, refused);
  answerCall(h, index, answer);
  trace(h, `${answer.id} ${answer.ok ? 'approved' : 'declined'}${answer.by ? ` by ${answer.by}` : ''}`);
  if (forBudget) record.wait = { until: 'resumed', requests: [answer.id] };
  else tellWhenConfirmed(h, record, { ok: true });
}

export function expiryOf(request: WireRequest): number | null {
  return request.expiresAt ? Date.parse(request.expiresAt) : null;
}

export function expireRequests(h: HandleRecord): void {
  h.turn?.calls.forEach((call, index) => {
    if (call.stage !== 'suspended' || h.now < (expiryOf(call.request) ?? Infinity)) return;
    trace(h, `${call.request.id} expired`);
    answerCall(h, index, { id: call.request.id, ok: false, reason: 'the request expired without an answer' });
  });
}

export function hearWaitFor(h: HandleRecord, id: string, answer: Answer | undefined): void {
  if (h.offers[id] !== 'offered') return;
  h.offers[id] = 'passed';
  if (answer) takeAnswer(h, openVerb(h, 'answer'), answer);
}
