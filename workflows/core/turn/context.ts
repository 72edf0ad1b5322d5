// The context that comes with a wake. It waits for the turn that sees the wake's prompt, so that a turn under way, and
// the calls that it has had approved, keep the context that they began with.
import { LIMITS, WINDOWS } from '../../protocol/limits.ts';
import { jsonBytes } from '../../protocol/text.ts';
import type { Context } from '../../protocol/types.ts';
import type { Refused } from '../../protocol/verbs.ts';
import { changeContext } from '../record/contexts.ts';
import type { HandleRecord, Turn } from '../record/record.ts';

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

export function takeUpContext(h: HandleRecord, turn: Turn): void {
  if (h.nextContext) changeContext(h, h.nextContext);
  delete h.nextContext;
  delete turn.contextIfRefused;
}
