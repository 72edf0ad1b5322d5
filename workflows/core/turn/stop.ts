// How a turn is stopped. It has its result only later, when its jobs and children have stopped too.
import type { Ending, Stop } from '../../protocol/messages.ts';
import { dropAppeals } from '../budget/appeals.ts';
import { ceilingOf, lastDeadline, passed, stoppedBy } from '../budget/limits.ts';
import { cancelJobs, closedEnding, holdsSlot, next } from '../record/access.ts';
import { endingOf, enterPhase, hasStarted, isAdmitted } from '../record/phase.ts';
import type { HandleRecord, Turn } from '../record/record.ts';
import { abortCalls, abortTasks, dropWaitingCalls, planStop } from './calls.ts';

export const INTERRUPTED: Ending = { status: 'interrupted', error: 'the turn was interrupted' };

/** The first ending stands. */
export function endTurn(h: HandleRecord, ending: Ending): void {
  const { turn } = h;
  if (!turn) return;
  const { name } = turn.phase;
  enterPhase(turn, { name: 'stopping', ending, from: name === 'admitting' || name === 'queued' ? name : 'working' });
  turn.pending = null;
  cancelJobs(h, (job) => job.name === 'model' || job.name === 'review');
  abortCalls(h, turn, endingOf(turn) ?? ending);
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
}

/** Ends the turn if its time is up. This comes before anything that could start a call. */
export function enforceDeadlines(h: HandleRecord): void {
  const { turn, closing } = h;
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

/** Ends the turn and the one that was to follow. With `deep`, it reaches the children that callers woke too. */
export function interrupt(h: HandleRecord, deep: boolean): void {
  // The cancelled turn's number has been promised, so it is used up and gets a result.
  if (h.followUp && h.turn) h.turn.cancelledAfter = next(h, 'turn');
  h.followUp = false;
  endTurn(h, INTERRUPTED);
  dropAppeals(h);
  for (const child of deep ? h.children : []) {
    if (!child.busy || child.abort) continue;
    child.interrupts++;
    child.orderDue = true;
  }
}

export function isInterruptDone(h: HandleRecord, throughTurn: number): boolean {
  const childrenDone = h.children.every(
    (child) => child.stage === 'closed' || child.interruptsDone >= child.interrupts,
  );
  return childrenDone && (h.turn?.number ?? Infinity) > throughTurn;
}
