// How a turn is stopped. It has its result only later, when its jobs and children have stopped too.
import type { Ending, Stop } from '../../protocol/messages.ts';
import { dropAppeals } from '../budget/appeals.ts';
import { ceilingOf, lastDeadline, passed, stoppedBy } from '../budget/limits.ts';
import { dropCommissions } from '../commissions/commissions.ts';
import { cancelJobs, childOf, closedEnding, holdsSlot, next } from '../record/access.ts';
import { isAtWork, openWork } from '../record/calls.ts';
import { endingOf, enterPhase, hasStarted, isAdmitted } from '../record/phase.ts';
import type { Call, HandleRecord, Turn } from '../record/record.ts';
import { stopBackground, stopCall, stopKept } from './background.ts';
import { abortCalls, abortTasks, dropWaitingCalls, isOfTurn, planStop } from './calls.ts';
import { keepSteers } from './steering.ts';

export const INTERRUPTED: Ending = { status: 'interrupted', error: 'the turn was interrupted' };

/** The first ending stands. */
export function endTurn(h: HandleRecord, ending: Ending): void {
  const { turn } = h;
  if (!turn) return;
  const { name } = turn.phase;
  enterPhase(turn, { name: 'stopping', ending, from: name === 'admitting' || name === 'queued' ? name : 'working' });
  turn.pending = null;
  cancelJobs(h, (job) => job.name === 'model' || (job.name === 'review' && isOfTurn(job)));
  abortCalls(h, turn, endingOf(turn) ?? ending);
  if (h.task) stopBackground(h, endingOf(turn) ?? ending);
  keepSteers(h, turn);
}

/**
 * A limit that has a reserve is reached, so the turn waits for no person and starts no more tasks. Unless it is
 * time that is up, calls in flight go on: they are paid for, and the last answer gets to see their results.
 */
function windDown(h: HandleRecord, turn: Turn, timeUp: Stop | undefined): void {
  if (timeUp) {
    planStop(turn, timeUp);
    cancelJobs(h, (job) => job.name === 'model' && !job.input.toolsOff);
    return abortCalls(h, turn, stoppedBy(timeUp));
  }
  const ending = turn.plannedEnding;
  if (!ending?.stop?.hasReserve) return;
  dropWaitingCalls(h, turn, ending);
  abortTasks(h, turn, ending, (child) => child.parked);
  if (!h.task) return;
  const { calls, children } = openWork(h);
  const isParked = (call: Call): boolean => call.stage === 'delegated' && !!childOf(h, call.child)?.parked;
  for (const call of calls) if (call.stage === 'suspended' || isParked(call)) stopCall(h, call, ending);
  for (const child of children) if (child.parked) stopKept(child, ending);
}

/** Children in the background see to their own deadlines. */
function enforceInBackground(h: HandleRecord): void {
  const timeUp = passed(h, ceilingOf(h).deadline);
  for (const call of [...h.background]) {
    if (call.stage === 'delegated') continue;
    if (timeUp) stopCall(h, call, stoppedBy(timeUp));
    else if (h.closing && (h.now >= h.closing.by || call.stage === 'suspended')) stopCall(h, call, closedEnding(h));
  }
}

/** Ends the turn if its time is up. This comes before anything that could start a call. */
export function enforceDeadlines(h: HandleRecord): void {
  const { turn, closing } = h;
  if (h.background.length > 0) enforceInBackground(h);
  if (!turn || endingOf(turn)) return;
  const timeUp = isAdmitted(turn) ? passed(h, ceilingOf(h).deadline) : undefined;
  const stop = timeUp && hasStarted(turn) ? passed(h, lastDeadline(h)) : timeUp;
  if (stop) return endTurn(h, stoppedBy(stop));
  // The root has no answer of its own to give. It waits for its agent's.
  if (h.agent) windDown(h, turn, timeUp);
  if (!closing) return;
  if (h.now >= closing.by || !hasStarted(turn) || !holdsSlot(h)) endTurn(h, closedEnding(h));
  else if (dropWaitingCalls(h, turn, closedEnding(h))) turn.plannedEnding = closedEnding(h);
}

/** Ends the turn and the one that was to follow. */
export function interrupt(h: HandleRecord): void {
  const { turn } = h;
  // The cancelled turn's number has been promised, so it is used up and gets a result.
  if (h.followUp && turn) turn.cancelledAfter = next(h, 'turn');
  endTurn(h, INTERRUPTED);
  h.followUp = false;
  dropAppeals(h);
}

/** Ends all work at and below the handle, background work too. */
export function interruptAll(h: HandleRecord, dropsWakes: boolean): void {
  interrupt(h);
  for (const call of [...h.background]) stopCall(h, call, INTERRUPTED);
  for (const notice of h.notices) notice.isQuiet = true;
  dropCommissions(h, INTERRUPTED);
  if (dropsWakes) h.wakes = [];
  for (const child of h.children) {
    if (child.abort || child.stage === 'closed' || !(dropsWakes || child.busy || isAtWork(child))) continue;
    child.interrupts++;
    child.orderDue = true;
    if (dropsWakes) child.dropsWakes = child.interrupts;
    if (child.kept) child.kept.isStopped = true;
  }
}

export function isInterruptDone(h: HandleRecord, throughTurn: number): boolean {
  const childrenDone = h.children.every(
    (child) => child.stage === 'closed' || child.interruptsDone >= child.interrupts,
  );
  return childrenDone && !h.background.some(({ away }) => away.stopped) && (h.turn?.number ?? Infinity) > throughTurn;
}
