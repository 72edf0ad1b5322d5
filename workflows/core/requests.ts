// Open requests: listing them, offering them to `waitFor`, and taking or routing their answers.
import type { Question } from '../protocol/jobs.ts';
import { WINDOWS } from '../protocol/limits.ts';
import type { OpenRequest, WireRequest } from '../protocol/messages.ts';
import { askerPathOf, pathOf, requestIdOf } from '../protocol/names.ts';
import { jsonBytes } from '../protocol/text.ts';
import type { Answer, ExtensibleLimit, Extension } from '../protocol/types.ts';
import { parseExtension, type Refused } from '../protocol/verbs.ts';
import { addJob, cancelJobs, childOf, childrenByNumber, hasHook, moveCall, next, sum, trace } from './basics.ts';
import { applyVerdict, budgetRequests } from './budget.ts';
import type { Child, Handle, VerbRecord } from './record.ts';
import { openVerb, tell, tellWhenConfirmed } from './replies.ts';

export function openRequest(h: Handle, index: number, { timeoutMs, ...question }: Question): void {
  const request: WireRequest = {
    id: requestIdOf(h.run, h.id, next(h, 'request')),
    tree: h.tree,
    handle: h.id,
    ...question,
    ...(timeoutMs !== undefined && { expiresAt: new Date(h.now + timeoutMs).toISOString() }),
  };
  moveCall(h, index, { stage: 'asking', request });
  trace(h, `asks ${request.id} (${request.kind})`);
}

/** The requests that the turn waits on, in call order, and then those for more budget. */
function turnRequests(h: Handle): OpenRequest[] {
  const children = childrenByNumber(h);
  const ofCalls = (h.turn?.calls ?? []).flatMap((call) => {
    if (call.stage === 'asking') return [{ request: call.request, passed: true }];
    return call.stage === 'delegated' ? (children.get(call.child)?.requests ?? []) : [];
  });
  return [...ofCalls, ...budgetRequests(h).map(([, request]) => ({ request, passed: true }))];
}

function requestsBelow(h: Handle): OpenRequest[] {
  const ofTurn = turnRequests(h);
  const listed = new Set(ofTurn);
  return [...ofTurn, ...h.children.flatMap((child) => child.requests).filter((open) => !listed.has(open))];
}

function withOwnHook(h: Handle, requests: OpenRequest[]): OpenRequest[] {
  if (!hasHook(h, 'waitFor')) return requests;
  return requests.map(({ request }) => ({ request, passed: h.offers[request.id] === 'passed' }));
}

export function openRequests(h: Handle): OpenRequest[] {
  return withOwnHook(h, requestsBelow(h));
}

export function openTurnRequests(h: Handle): OpenRequest[] {
  return withOwnHook(h, turnRequests(h));
}

function isWithheld(child: Child): boolean {
  return child.requestBytes > 0 && child.requests.length === 0;
}

export function hasUnlistedRequests(child: Child): boolean {
  return child.moreRequests || isWithheld(child);
}

function roomForRequests(h: Handle): number {
  return WINDOWS.requestBytes - sum(h.children, (child) => (child.requests.length ? child.requestBytes : 0));
}

export function hearRequests(h: Handle, child: Child, requests: OpenRequest[]): void {
  child.requests = [];
  child.requestBytes = requests.length ? jsonBytes(requests) : 0;
  if (requests.length && child.requestBytes <= roomForRequests(h)) child.requests = requests;
}

export function notOpen(id: string): Refused {
  return { ok: false, error: `no request ${id} is open: it is unknown, answered, withdrawn or expired` };
}

function heldAnswerBytes(h: Handle): number {
  const own = sum(h.turn?.calls ?? [], (call) => (call.stage === 'ready' ? jsonBytes(call.answer) : 0));
  return own + sum(h.children, (child) => (child.answers.length ? jsonBytes(child.answers) : 0));
}

function answerCall(h: Handle, index: number, answer: Answer): void {
  const call = h.turn?.calls[index];
  if (!call) return;
  call.round++;
  moveCall(h, index, { stage: 'ready', answer });
}

function answerBudget(h: Handle, limit: ExtensibleLimit, request: WireRequest, answer: Answer): Refused | null {
  if (!answer.ok) {
    applyVerdict(h, limit, 'stop');
    return null;
  }
  const { extend } = (answer.data ?? request.data) as { extend?: Extension };
  const parsed = parseExtension(extend);
  if (!parsed.ok || !parsed.value[limit]) {
    const error = `answer: data must add to ${limit}, as in {"extend":{"${limit}":1000}}; leave it out to allow what the request shows`;
    return { ok: false, error };
  }
  applyVerdict(h, limit, { extend: parsed.value });
  return null;
}

/** The asker alone decides whether an answer is in time. Any other handle passes it down and relays the verdict. */
export function takeAnswer(h: Handle, record: VerbRecord, answer: Answer): void {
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

  const index = h.turn?.calls.findIndex((call) => call.stage === 'asking' && call.request.id === answer.id) ?? -1;
  const refused = forBudget ? answerBudget(h, ...forBudget, answer) : index < 0 ? notOpen(answer.id) : null;
  if (refused) return tell(h, record, refused);
  answerCall(h, index, answer);
  trace(h, `${answer.id} ${answer.ok ? 'approved' : 'declined'}${answer.by ? ` by ${answer.by}` : ''}`);
  tellWhenConfirmed(h, record, { ok: true });
}

export function expiryOf(request: WireRequest): number | null {
  return request.expiresAt ? Date.parse(request.expiresAt) : null;
}

export function expireRequests(h: Handle): void {
  h.turn?.calls.forEach((call, index) => {
    if (call.stage !== 'asking' || h.now < (expiryOf(call.request) ?? Infinity)) return;
    trace(h, `${call.request.id} expired`);
    answerCall(h, index, { id: call.request.id, ok: false, reason: 'the request expired without an answer' });
  });
}

export function hearWaitFor(h: Handle, id: string, answer: Answer | undefined): void {
  if (h.offers[id] !== 'asked') return;
  h.offers[id] = 'passed';
  if (answer) takeAnswer(h, openVerb(h, 'answer'), answer);
}

function offerRequests(h: Handle): void {
  const open = requestsBelow(h);
  // A request that is out of sight for lack of room may still be open, and must not be offered twice.
  if (!h.children.some(hasUnlistedRequests)) {
    const ids = new Set(open.map(({ request }) => request.id));
    for (const id of Object.keys(h.offers)) if (!ids.has(id)) delete h.offers[id];
    cancelJobs(h, (job) => job.name === 'waitFor' && !ids.has(job.input.id));
  }
  for (const { request, passed } of open) {
    if (!passed || h.offers[request.id]) continue;
    h.offers[request.id] = 'asked';
    addJob(h, 'waitFor', request);
  }
}

export function advanceRequests(h: Handle): void {
  if (hasHook(h, 'waitFor')) offerRequests(h);
  const withheld = h.children.find(isWithheld);
  if (withheld && withheld.requestBytes <= roomForRequests(h)) {
    // Until its report comes, the client finds the requests by asking the child.
    Object.assign(withheld, { requestBytes: 0, moreRequests: true, resends: withheld.resends + 1, orderDue: true });
  }
}
