// A turn: queued, admitted, given a slot, then model calls and their tool calls in turn, until it ends.
import type { Resource, WireRequest } from '../protocol/messages.ts';
import { whole } from '../protocol/text.ts';
import { childrenByNumber, confirmNextReport, hasJob, holdsSlot, isConfirmed, next } from './basics.ts';
import { ceilingOf, exhausted, isHeld, ownPoolStop, passedDeadline, RESOURCES, stoppedBy } from './budget.ts';
import { admitCall, CLOSED, dropWaitingCalls, startReadyCalls } from './calls.ts';
import { endTurn, finishTurn, pendingResult } from './ending.ts';
import { type OwnAnswer, serve, want } from './leases.ts';
import { planModelCall, reservationFor, startAttempt } from './model-call.ts';
import type { Call, Handle, Turn } from './record.ts';
import { hasUnlistedRequests, openTurnRequests } from './requests.ts';

export function queueTurn(h: Handle): Turn {
  h.turn = {
    number: next(h, 'turn'),
    // The parent of a task checked the budgets when it spawned the child.
    admission: h.task || !h.parent ? null : confirmNextReport(h),
    slot: next(h, 'slot'),
    started: false,
    drained: [],
    after: h.head,
    unsaved: [],
    model: null,
    calls: [],
    team: [],
    modelCalls: 0,
    tokensBefore: h.usage.tokens,
    text: whole(''),
    doom: null,
    ending: null,
    pending: null,
  };
  return h.turn;
}

function start(h: Handle, turn: Turn): void {
  if (turn.admission !== null) {
    const fresh = isConfirmed(h, turn.admission);
    const stop = fresh ? exhausted(h) : RESOURCES.map((each) => ownPoolStop(h, each)).find(Boolean);
    if (stop) return endTurn(h, { ...stoppedBy(stop), refused: true });
    if (!fresh) return;
    turn.admission = null;
  }
  if (!holdsSlot(h) || hasJob(h, 'stash')) return;
  turn.started = true;
  turn.tokensBefore = h.usage.tokens;
  turn.drained = h.inbox.splice(0);
  planModelCall(h, turn);
}

function afterCalls(h: Handle, turn: Turn): void {
  if (turn.model || turn.calls.some((call) => call.stage !== 'done')) return;
  const results = turn.calls.flatMap((call) => (call.stage === 'done' ? [call.result] : []));
  if (h.oneShot) {
    const [result] = results;
    const { status, error } =
      result && 'task' in result ? result.task : { status: 'error' as const, error: h.oneShot.refusal };
    return endTurn(h, turn.doom ?? { status, error, stop: turn.relayed?.stop });
  }
  turn.calls = [];
  turn.unsaved = [{ results }];
  const ending = turn.doom && !turn.doom.stop ? turn.doom : planModelCall(h, turn);
  if (ending) endTurn(h, ending);
}

/** The request that the turn waits on, if it can do nothing else. */
function stalledOn(h: Handle, turn: Turn): WireRequest | null {
  const { paused } = ceilingOf(h);
  if (turn.model) return turn.model.reserved === null ? (paused.maxWallMs ?? paused.maxTokens ?? null) : null;
  const [anyPause] = Object.values(paused);
  const children = childrenByNumber(h);
  const isStalled = (call: Call): boolean => {
    if (call.stage === 'done' || call.stage === 'asking') return true;
    if (call.stage === 'running') return false;
    if (call.stage === 'unadmitted' && paused.maxToolCalls) return true;
    if (call.stage !== 'delegated') return paused.maxWallMs !== undefined;
    const child = children.get(call.child);
    return !!child?.parked && (child.requests.length > 0 || hasUnlistedRequests(child) || !!anyPause);
  };
  return turn.calls.every(isStalled) ? (openTurnRequests(h)[0]?.request ?? anyPause ?? null) : null;
}

/** A request that a hook is looking at, or whose answer is on its way down, is no reason to suspend. */
function mayBeAnsweredSoon(h: Handle): boolean {
  return openTurnRequests(h).some(({ passed }) => !passed) || h.children.some((child) => child.answers.length > 0);
}

function parkOrResume(h: Handle, turn: Turn): void {
  const request = stalledOn(h, turn);
  if (request && (turn.pending || !mayBeAnsweredSoon(h))) {
    turn.slot = null;
    if (turn.pending?.outcome.pending?.id !== request.id) turn.pending = pendingResult(h, turn, request);
  } else if (turn.pending) {
    turn.pending = null;
    turn.slot = next(h, 'slot');
  }
}

/** Asks for budget only while the turn can use it at once, so a turn that waits never holds any. */
function askForBudget(h: Handle): void {
  const { turn } = h;
  const { paused } = ceilingOf(h);
  const canCall = turn?.started && !turn.ending && holdsSlot(h) && !isHeld(h);
  const modelDue = canCall && turn.model?.reserved === null && h.now >= turn.model.notBefore && !paused.maxTokens;
  const callDue = canCall && turn.calls.some((call) => call.stage === 'unadmitted') && !paused.maxToolCalls;
  want(h, 'tokens', modelDue ? reservationFor(h, turn) : null);
  want(h, 'toolCalls', callDue ? 1 : null);
}

function spend(h: Handle, turn: Turn, resource: Resource, answer: OwnAnswer): void {
  if (resource === 'toolCalls') admitCall(h, turn, answer);
  else if ('refused' in answer) endTurn(h, stoppedBy(answer.refused));
  else if (turn.model) startAttempt(h, turn, turn.model, answer.granted);
}

/** Ends the turn if its time is up. This comes before anything that could start a call. */
export function enforceDeadlines(h: Handle): void {
  const { turn, closing } = h;
  if (!turn || turn.ending) return;
  const stop = turn.admission === null ? passedDeadline(h) : undefined;
  if (stop) return endTurn(h, stoppedBy(stop));
  if (!closing) return;
  if (h.now >= closing.by || !turn.started || !holdsSlot(h)) endTurn(h, CLOSED);
  else if (dropWaitingCalls(h, turn, CLOSED)) turn.doom = CLOSED;
}

function moveOn(h: Handle): void {
  enforceDeadlines(h);
  const { turn } = h;
  if (!turn) return;
  if (!turn.started && !turn.ending) start(h, turn);
  if (turn.started && !turn.ending) afterCalls(h, turn);
  if (turn.started && !turn.ending) parkOrResume(h, turn);
  if (!turn.ending) return;
  finishTurn(h, turn, turn.ending);
  if (h.turn || !h.followUp) return;
  h.followUp = false;
  queueTurn(h);
  moveOn(h);
}

/** Does all that the turn can do now, and serves the children's asks along with its own. */
export function advanceTurn(h: Handle): void {
  for (let answered = true; answered;) {
    moveOn(h);
    askForBudget(h);
    answered = RESOURCES.some((resource) => {
      const answer = serve(h, resource);
      if (answer && h.turn) spend(h, h.turn, resource, answer);
      return answer !== null;
    });
  }
  if (h.turn && !h.turn.ending && holdsSlot(h) && !isHeld(h)) startReadyCalls(h, h.turn);
}
