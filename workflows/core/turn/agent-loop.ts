// An agent's turn: call the model, run the reply's calls, and go round until a reply has none.
import { attemptIdOf } from '../../protocol/events.ts';
import type { ModelJob, ModelOutcome, ModelReply } from '../../protocol/jobs.ts';
import { DEFAULTS, inlineBytesPerCall } from '../../protocol/limits.ts';
import type { Ending, Stop } from '../../protocol/messages.ts';
import { whole } from '../../protocol/text.ts';
import { describeStop, stoppedBy } from '../budget/limits.ts';
import { isOnLastAnswer, isReservedFor, stopAt } from '../budget/pools.ts';
import { reservationOf } from './reservation.ts';
import { addJob, newEntryId, trace } from '../record/access.ts';
import { hasOpenWork } from '../record/calls.ts';
import { noteEvent } from '../record/events.ts';
import { endingOf, enterPhase } from '../record/phase.ts';
import type { HandleRecord, ModelCall, Turn } from '../record/record.ts';
import type { Body } from './body.ts';
import { markRefused } from './inbox.ts';
import { advanceHead, inlineBytesOf, saveTranscript, unsavedOf } from './transcript.ts';
import { warn } from './warnings.ts';

function modelCallsLeft(h: HandleRecord, turn: Turn): number {
  const made = turn.steers ? 0 : turn.modelCalls - (turn.steeredAfter ?? 0);
  return (h.budget.maxTurns ?? DEFAULTS.maxTurns) - made;
}

/** A task does not end while it has background work, since its result is all that its parent gets. */
function awaitBackground(h: HandleRecord, turn: Turn): boolean {
  const mustWait = h.task !== null && !turn.steers && hasOpenWork(h);
  if (mustWait) enterPhase(turn, { name: 'awaiting' });
  return mustWait;
}

/** Makes a model call due, or returns why there can be none. */
function planModelCall(h: HandleRecord, turn: Turn): Ending | null {
  const [max, left] = [h.budget.maxTurns ?? DEFAULTS.maxTurns, modelCallsLeft(h, turn)];
  if (left <= 0) return turn.plannedEnding ?? stoppedBy({ limit: 'maxTurns', max, owner: h.id });
  if (h.budget.reserve && max > 1 && left === 1) turn.plannedEnding ??= stoppedBy(stopAt(h, 'maxTurns', max));
  // The last call is to see all the results.
  if ((turn.plannedEnding || left === 1) && awaitBackground(h, turn)) {
    turn.isUnfit = true;
    return null;
  }
  const attempt = { number: 1, model: 0, failures: 0 };
  enterPhase(turn, { name: 'modelDue', entry: newEntryId(h), attempt, notBefore: 0 });
  return null;
}

/** Returns the turn's ending if this is it. */
export function stopAwaiting(h: HandleRecord, turn: Turn): Ending | null {
  const hasNews = h.notices.some(({ isQuiet }) => !isQuiet);
  if (hasOpenWork(h) && !turn.steers && !(hasNews && !turn.plannedEnding && modelCallsLeft(h, turn) > 1)) return null;
  if (turn.plannedEnding && !turn.plannedEnding.stop) return turn.plannedEnding;
  return hasNews || turn.steers || turn.plannedEnding || turn.isUnfit ? planModelCall(h, turn) : { status: 'done' };
}

/** The call that was due has been granted its reservation. */
export function startAttempt(h: HandleRecord, turn: Turn, { entry, attempt }: ModelCall): void {
  enterPhase(turn, { name: 'modelRunning', entry, attempt });
  addJob(h, 'model', {
    entry,
    head: h.head,
    unsaved: unsavedOf(h, turn),
    turn: turn.number,
    attempt,
    toolsOff: turn.plannedEnding !== null,
    inlineBytes: inlineBytesOf(h),
    ...(isOnLastAnswer(h, turn) && { isLast: true }),
    ...reservationOf(h, turn),
  });
}

/** The call that was due cannot be afforded. It becomes the last answer if there is a reserve for one. */
export function hearRefusal(h: HandleRecord, turn: Turn, { entry, attempt }: ModelCall, stop: Stop): Ending | null {
  if (!isReservedFor(h, stop) || isOnLastAnswer(h, turn)) return stoppedBy(stop);
  turn.plannedEnding = stoppedBy(stop);
  if (!awaitBackground(h, turn)) enterPhase(turn, { name: 'modelDue', entry, attempt, notBefore: 0 });
  return null;
}

/** Returns the turn's ending if this is it. */
export function hearModel(h: HandleRecord, turn: Turn, call: ModelJob, outcome: ModelOutcome): Ending | null {
  const again = { name: 'modelDue', entry: call.entry, attempt: call.attempt, notBefore: 0 } as const;
  warn(h, turn, outcome.warnings);
  switch (outcome.kind) {
    case 'failed':
      if (outcome.refused) markRefused(turn);
      if (outcome.text?.bytes) turn.text = outcome.text;
      // It was aborted to leave time for the last answer.
      if (!call.toolsOff && isOnLastAnswer(h, turn) && !endingOf(turn)) {
        noteEvent(h, { type: 'reset', key: `${attemptIdOf(call)} dropped` });
        return planModelCall(h, turn);
      }
      // A limit that had stopped the turn stays its cause, even if the last call fails.
      return turn.plannedEnding ?? (outcome.stop ? stoppedBy(outcome.stop) : { status: 'error', error: outcome.error });
    case 'retry':
      if (outcome.text?.bytes) turn.text = outcome.text;
      trace(h, `model call will be tried again in ${outcome.afterMs} ms: ${outcome.error}`);
      enterPhase(turn, { ...again, attempt: outcome.attempt, notBefore: h.now + outcome.afterMs });
      return null;
    case 'underReserved':
      h.size += outcome.baseBytes - (h.agent?.baseBytes ?? 0) + (outcome.missingTokens ?? 0);
      h.agent &&= {
        ...h.agent,
        baseBytes: outcome.baseBytes,
        outputCap: outcome.outputCap,
        rates: outcome.rates ?? h.agent.rates,
      };
      enterPhase(turn, { ...again, quotes: outcome.quotes, isQuoteForLast: call.isLast });
      return null;
    case 'compacted':
    case 'reply':
      advanceHead(h, call.entry, outcome.size);
      if (outcome.kind === 'reply') return hearReply(h, turn, outcome, call.toolsOff ? turn.plannedEnding : null);
      trace(h, 'compacted its transcript');
      return planModelCall(h, turn);
  }
}

/** `planned` is the ending that this reply was asked for with tools off. */
function hearReply(h: HandleRecord, turn: Turn, reply: ModelReply, planned: Ending | null): Ending | null {
  turn.modelCalls++;
  h.modelCalls++;
  if (reply.text.bytes > 0) turn.text = reply.text;
  turn.calls = reply.calls.map((call) => ({ ...call, round: 0, stage: 'unadmitted' }));
  turn.team = reply.team ?? [];
  enterPhase(turn, { name: 'calls' });

  const { fault } = reply;
  if (fault?.stop)
    return planned ?? { ...stoppedBy(fault.stop), error: `${describeStop(fault.stop)}, so ${fault.error}` };
  if (fault?.maxOutputTokens !== undefined) {
    const stop = { limit: 'maxOutputTokens', max: fault.maxOutputTokens, owner: h.id } as const;
    return planned ?? { status: 'incomplete', error: fault.error, stop };
  }
  if (fault?.refused) markRefused(turn);
  if (fault) return { status: 'error', error: fault.error };
  if (planned) return planned;
  if (turn.calls.length > 0) return null;
  if (reply.paused || turn.steers) return planModelCall(h, turn);
  turn.output = reply.output;
  // What a task says before its news is in need not fit its schema, unless no news is left to ask again with.
  const hasNewsToCome = h.task !== null && (hasOpenWork(h) || h.notices.some(({ isQuiet }) => !isQuiet));
  if (hasNewsToCome) {
    if (reply.correction !== undefined) turn.isUnfit = true;
    else delete turn.isUnfit;
    enterPhase(turn, { name: 'awaiting' });
    return null;
  }
  if (reply.correction === undefined) return { status: 'done' };
  h.unsaved = [{ user: whole(reply.correction), isOwn: true }];
  const ending = planModelCall(h, turn);
  return ending && { ...ending, error: `${ending.error}, and the output does not fit its schema` };
}

export const agentLoop: Body = {
  start: planModelCall,

  afterCalls(h, turn, results) {
    h.unsaved = [{ results }];
    return turn.plannedEnding && !turn.plannedEnding.stop ? turn.plannedEnding : planModelCall(h, turn);
  },

  taskOf: (turn, index) => ({
    key: `${turn.number}.${turn.modelCalls}.${index + 1}`,
    inlineBytes: inlineBytesPerCall(turn.calls.length),
  }),

  save: saveTranscript,
};
