// The context that comes with a wake. It waits for the turn that sees the wake's prompt, so that a turn under way, and
// the calls that it has had approved, keep the context that they began with.
import { LIMITS, WINDOWS } from '../../protocol/limits.ts';
import { jsonBytes } from '../../protocol/text.ts';
import type { Context } from '../../protocol/types.ts';
import type { Refused } from '../../protocol/verbs.ts';
import { callIdOf } from '../record/calls.ts';
import type { Child, HandleRecord, Turn } from '../record/record.ts';

export function refuseContext(h: HandleRecord, context: Context): Refused | null {
  if (jsonBytes(h.earlierContexts) > WINDOWS.heldContextBytes / 4) {
    const error = `${h.id} holds too much context for its background calls (heldContextBytes); let some of them end first`;
    return { ok: false, error, limit: 'heldContextBytes' };
  }
  const steered = Object.assign({}, ...(h.turn?.steers ?? []).map((steer) => steer.context)) as Context;
  const outcomes = [h.nextContext, h.turn?.contextIfRefused ?? h.nextContext];
  if (outcomes.every((next) => jsonBytes({ ...h.context, ...steered, ...next, ...context }) <= LIMITS.contextBytes))
    return null;
  const error = `wake: with the handle's other fields, context is over ${LIMITS.contextBytes} bytes (contextBytes)`;
  return { ok: false, error, limit: 'contextBytes' };
}

export function addOpeningContext(h: HandleRecord, turn: Turn, context: Context): void {
  turn.contextIfRefused = h.nextContext ?? {};
  h.nextContext = { ...h.nextContext, ...context };
}

/** For a wake that comes while the handle has a turn. */
export function addContext(h: HandleRecord, turn: Turn, context: Context): void {
  turn.contextIfRefused &&= { ...turn.contextIfRefused, ...context };
  h.nextContext = { ...h.nextContext, ...context };
}

export function dropOpeningContext(h: HandleRecord, turn: Turn): void {
  if (turn.contextIfRefused) h.nextContext = turn.contextIfRefused;
}

/** The context that a call began with. */
export function contextOfCall(h: HandleRecord, id = 0): Context {
  return (id < 0 && h.earlierContexts.find(({ throughCall }) => -id <= throughCall)?.context) || h.context;
}

/** The context that a child is to start with. */
export function contextOfChild(h: HandleRecord, { number, launch }: Child): Context {
  const call = h.earlierContexts.length > 0 ? (launch?.call ?? callIdOf(h, number)) : undefined;
  return { ...contextOfCall(h, call), ...launch?.context };
}

function callsNeedingContext(h: HandleRecord): number[] {
  return [...h.background.map(({ away }) => away.id), ...h.children.flatMap(({ launch }) => launch?.call ?? [])];
}

export function dropUnusedContexts(h: HandleRecord): void {
  if (h.earlierContexts.length === 0) return;
  const inUse = new Set(callsNeedingContext(h).map((id) => contextOfCall(h, id)));
  h.earlierContexts = h.earlierContexts.filter(({ context }) => inUse.has(context));
}

/** Calls in the background keep the context that they began with. */
export function changeContext(h: HandleRecord, fields: Context): void {
  const covered = h.earlierContexts.at(-1)?.throughCall ?? 0;
  if (callsNeedingContext(h).some((id) => -id > covered))
    h.earlierContexts.push({ throughCall: h.counters.call, context: h.context });
  h.context = { ...h.context, ...fields };
}

export function takeUpContext(h: HandleRecord, turn: Turn): void {
  if (h.nextContext) changeContext(h, h.nextContext);
  delete h.nextContext;
  delete turn.contextIfRefused;
}
