// Keeps the event log in step with the handle's own open requests, in whatever way they came or went.
import { EVENT_KEY } from '../../protocol/events.ts';
import type { WireRequest } from '../../protocol/messages.ts';
import { budgetRequests } from '../budget/limits.ts';
import { allCalls, originOf } from '../record/calls.ts';
import { callRefOf, noteClosed, noteEvent } from '../record/events.ts';
import type { HandleRecord } from '../record/record.ts';

export function noteRequests(h: HandleRecord): void {
  const { log } = h;
  const open = new Map<string, { request: WireRequest; call?: number }>();
  for (const [call, each] of allCalls(h)) if (each.stage === 'suspended') open.set(each.request.id, { ...each, call });
  for (const { request } of h.commissions.asking) open.set(request.id, { request });
  for (const [, request] of budgetRequests(h)) open.set(request.id, { request });
  for (const id of log.requests.filter((known) => !open.delete(known))) noteClosed(h, { id, ok: false }, 'withdrawn');
  for (const { request, call } of open.values()) {
    log.requests.push(request.id);
    const origin = call === undefined ? undefined : callRefOf(originOf(h, call));
    noteEvent(h, { type: 'request', key: EVENT_KEY.request(request.id), request, call: origin });
  }
}
