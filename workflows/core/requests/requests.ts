// Open requests: listing them, and offering them to `waitFor`.
import type { Question } from '../../protocol/jobs.ts';
import { WINDOWS } from '../../protocol/limits.ts';
import type { OpenRequest, WireRequest } from '../../protocol/messages.ts';
import { requestIdOf } from '../../protocol/names.ts';
import { jsonBytes } from '../../protocol/text.ts';
import { budgetRequests } from '../budget/limits.ts';
import { addJob, cancelJobs, childrenByNumber, hasHook, next, trace } from '../record/access.ts';
import { awaitedWork } from '../record/calls.ts';
import { sum } from '../record/lists.ts';
import type { Call, Child, HandleRecord } from '../record/record.ts';

export function requestOf(h: HandleRecord, { timeoutMs, ...question }: Question): WireRequest {
  const request: WireRequest = {
    id: requestIdOf(h.run, h.id, next(h, 'request')),
    tree: h.tree,
    handle: h.id,
    ...question,
    ...(timeoutMs !== undefined && { expiresAt: new Date(h.now + timeoutMs).toISOString() }),
  };
  trace(h, `asks ${request.id} (${request.kind})`);
  return request;
}

function requestsOfCalls(h: HandleRecord, calls: Call[]): OpenRequest[] {
  const children = calls.length > 0 ? childrenByNumber(h) : undefined;
  return calls.flatMap((call) => {
    if (call.stage === 'suspended') return [{ request: call.request, passed: true }];
    return call.stage === 'delegated' ? (children?.get(call.child)?.requests ?? []) : [];
  });
}

/** The requests that the turn waits on, in call order, and then those for more budget. */
function turnRequests(h: HandleRecord): OpenRequest[] {
  const { calls, children } = awaitedWork(h);
  return [
    ...requestsOfCalls(h, [...(h.turn?.calls ?? []), ...calls]),
    ...children.flatMap((child) => child.requests),
    ...budgetRequests(h).map(([, request]) => ({ request, passed: true })),
  ];
}

function requestsBelow(h: HandleRecord): OpenRequest[] {
  const ofTurn = turnRequests(h);
  const listed = new Set(ofTurn.map(({ request }) => request.id));
  const others = [
    ...h.background.flatMap((call) => (call.stage === 'suspended' ? { request: call.request, passed: true } : [])),
    ...h.commissions.asking.map(({ request }) => ({ request, passed: true })),
    ...h.children.flatMap((child) => child.requests),
  ];
  return [...ofTurn, ...others.filter(({ request }) => !listed.has(request.id))];
}

function withOwnHook(h: HandleRecord, requests: OpenRequest[]): OpenRequest[] {
  if (!hasHook(h, 'waitFor')) return requests;
  return requests.map(({ request }) => ({ request, passed: h.offers[request.id] === 'passed' }));
}

export function openRequests(h: HandleRecord): OpenRequest[] {
  return withOwnHook(h, requestsBelow(h));
}

export function openTurnRequests(h: HandleRecord): OpenRequest[] {
  return withOwnHook(h, turnRequests(h));
}

function isWithheld(child: Child): boolean {
  return child.requestBytes > 0 && child.requests.length === 0;
}

export function hasUnlistedRequests(child: Child): boolean {
  return child.moreRequests || isWithheld(child);
}

function roomForRequests(h: HandleRecord): number {
  return WINDOWS.requestBytes - sum(h.children, (child) => (child.requests.length ? child.requestBytes : 0));
}

export function hearRequests(h: HandleRecord, child: Child, requests: OpenRequest[]): void {
  child.requests = [];
  child.requestBytes = requests.length ? jsonBytes(requests) : 0;
  if (requests.length && child.requestBytes <= roomForRequests(h)) child.requests = requests;
}

function offerRequests(h: HandleRecord): void {
  const open = requestsBelow(h);
  // A request that is out of sight for lack of room may still be open, and must not be offered twice.
  if (!h.children.some(hasUnlistedRequests)) {
    const ids = new Set(open.map(({ request }) => request.id));
    for (const id of Object.keys(h.offers)) if (!ids.has(id)) delete h.offers[id];
    cancelJobs(h, (job) => job.name === 'waitFor' && !ids.has(job.input.id));
  }
  for (const { request, passed } of open) {
    if (!passed || h.offers[request.id]) continue;
    h.offers[request.id] = 'offered';
    addJob(h, 'waitFor', request);
  }
}

export function advanceRequests(h: HandleRecord): void {
  if (hasHook(h, 'waitFor')) offerRequests(h);
  const withheld = h.children.find(isWithheld);
  if (withheld && withheld.requestBytes <= roomForRequests(h)) {
    // Until its report comes, the client finds the requests by asking the child.
    Object.assign(withheld, { requestBytes: 0, moreRequests: true, resends: withheld.resends + 1, orderDue: true });
  }
}
