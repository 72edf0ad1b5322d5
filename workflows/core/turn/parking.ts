// A turn that can only wait for an answer gives up its slot, and its result is `pending` until it can go on.
import type { WireRequest } from '../../protocol/messages.ts';
import { ceilingOf } from '../budget/limits.ts';
import { childrenByNumber, next } from '../record/access.ts';
import { awaitedWork } from '../record/calls.ts';
import type { Call, Child, HandleRecord, Turn } from '../record/record.ts';
import { hasUnlistedRequests, openTurnRequests } from '../requests/requests.ts';
import { pendingResult } from './results.ts';

/** The request that the turn waits on, if it can do nothing else. */
function stalledOn(h: HandleRecord, turn: Turn): WireRequest | null {
  const { paused } = ceilingOf(h);
  if (turn.phase.name === 'modelDue') return paused.maxWallMs ?? paused.maxTokens ?? paused.maxUsd ?? null;
  if (turn.phase.name !== 'calls' && turn.phase.name !== 'awaiting') return null;
  const [anyPause] = Object.values(paused);
  const children = childrenByNumber(h);
  const isParked = (child?: Child): boolean =>
    !!child?.parked &&
    !child.abort &&
    !child.kept?.sends.length &&
    (child.requests.length > 0 || hasUnlistedRequests(child) || !!anyPause);
  const isStalled = (call: Call): boolean => {
    if (call.stage === 'done' || call.stage === 'suspended' || call.stage === 'waiting') return true;
    if (call.stage === 'running') return false;
    if (call.stage === 'unadmitted' && paused.maxToolCalls) return true;
    return call.stage === 'delegated' ? isParked(children.get(call.child)) : paused.maxWallMs !== undefined;
  };
  const awaited = awaitedWork(h);
  const isAllStalled =
    turn.calls.every(isStalled) && awaited.calls.every(isStalled) && awaited.children.every(isParked);
  return isAllStalled ? (openTurnRequests(h)[0]?.request ?? anyPause ?? null) : null;
}

/** A request that a hook is looking at, or whose answer is on its way down, is no reason to suspend. */
function mayBeAnsweredSoon(h: HandleRecord): boolean {
  return openTurnRequests(h).some(({ passed }) => !passed) || h.children.some((child) => child.answers.length > 0);
}

export function parkOrResume(h: HandleRecord, turn: Turn): void {
  const request = stalledOn(h, turn);
  if (request && (turn.pending || !mayBeAnsweredSoon(h))) {
    turn.slot = null;
    if (turn.pending?.outcome.pending?.id !== request.id) turn.pending = pendingResult(h, turn, request);
  } else if (turn.pending) {
    turn.pending = null;
    turn.slot = next(h, 'slot');
  }
}
