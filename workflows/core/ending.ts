// How a turn ends: work stops, every call gets a result, the transcript is saved, and then the result stands.
import type { Unsaved } from '../protocol/jobs.ts';
import { INLINE, WINDOWS } from '../protocol/limits.ts';
import type { Ending, Outcome, WireRequest } from '../protocol/messages.ts';
import { type Clip, clip, whole } from '../protocol/text.ts';
import { addJob, cancelJobs, confirmNextReport, hasJob, keepLast, newEntryId, next, trace } from './basics.ts';
import { dropAppeals } from './budget.ts';
import { abortCalls } from './calls.ts';
import { bytesOf, hasSeenOpening } from './model-call.ts';
import type { Handle, Settled, Turn } from './record.ts';
import { tellWhenConfirmed } from './replies.ts';

export const INTERRUPTED: Ending = { status: 'interrupted', error: 'the turn was interrupted' };

/** The first ending stands. */
export function endTurn(h: Handle, ending: NonNullable<Turn['ending']>): void {
  const { turn } = h;
  if (!turn) return;
  turn.ending ??= { ...ending };
  turn.pending = null;
  const { status, error, stop } = turn.ending;
  cancelJobs(h, (job) => job.name === 'model');
  abortCalls(h, turn, { status, error, stop });
}

/** Ends the turn and the one that was to follow. With `deep`, it reaches the children that callers woke too. */
export function interrupt(h: Handle, deep: boolean): void {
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

export function isInterruptDone(h: Handle, throughTurn: number): boolean {
  const childrenDone = h.children.every(
    (child) => child.stage === 'closed' || child.interruptsDone >= child.interrupts,
  );
  return childrenDone && (h.turn?.number ?? Infinity) > throughTurn;
}

function outcomeOf(h: Handle, turn: Turn): Omit<Outcome, 'status'> {
  const { handle = h.id, text = turn.text, output = turn.output, turns = turn.modelCalls } = turn.relayed ?? {};
  return {
    handle,
    turn: turn.number,
    text,
    output,
    turns,
    totalTokens: turn.started ? h.usage.tokens - turn.tokensBefore : 0,
  };
}

export function pendingResult(h: Handle, turn: Turn, pending: WireRequest): Settled {
  const outcome: Outcome = { ...outcomeOf(h, turn), status: 'pending', pending };
  return { outcome, report: confirmNextReport(h), after: turn.after, head: h.head };
}

function shorten(text: Clip): Clip {
  return text.ref && !text.cut ? clip(text.text, text.ref, INLINE.previewBytes) : text;
}

function addResult(h: Handle, outcome: Outcome, after: string | null): Settled {
  // Only the newest turn with text keeps long text inline.
  for (const { outcome: older } of outcome.text.bytes > 0 || outcome.output ? h.results : []) {
    older.text = shorten(older.text);
    older.output &&= shorten(older.output);
  }
  // A task's result goes up with its last report, which is all that its parent waits for.
  const settled = { outcome, report: h.task ? 0 : confirmNextReport(h), after, head: h.head };
  h.results.push(settled);
  keepLast(h.results, WINDOWS.results);
  return settled;
}

/** The result of a turn that never ran. */
export function addEmptyResult(h: Handle, turn: number, ending: Ending): void {
  addResult(h, { ...ending, handle: h.id, turn, text: whole(''), turns: 0, totalTokens: 0 }, h.head);
}

/** Puts back what the turn did not consume, and returns what the transcript still lacks. */
function closeBooks(h: Handle, turn: Turn, ending: NonNullable<Turn['ending']>): Unsaved[] {
  if (!turn.started) {
    h.inbox = h.inbox.filter((item) => !(item.opens && ending.refused)).map(({ opens, ...item }) => item);
    return [];
  }
  const seen = hasSeenOpening(h, turn);
  const consumed = seen && (ending.status === 'done' || ending.status === 'incomplete');
  if (!consumed) h.inbox.unshift(...turn.drained.filter((item) => !item.opens));
  const opening = turn.drained.splice(0).filter((item) => item.opens);
  if (!seen) return opening.map((item) => ({ user: item.text }));
  const results = turn.calls.splice(0).flatMap((call) => (call.stage === 'done' ? [call.result] : []));
  return results.length ? [{ results }] : turn.unsaved;
}

export function hearSaved(h: Handle, turn: Turn, entry: string, saved: { text?: string } | null): void {
  if (saved && turn.unsaved.length) {
    h.head = entry;
    h.size += bytesOf(turn.unsaved);
  }
  turn.unsaved = [];
  if (saved?.text !== undefined) turn.text = { ...turn.text, text: saved.text, cut: undefined };
}

export function finishTurn(h: Handle, turn: Turn, ending: NonNullable<Turn['ending']>): void {
  if (hasJob(h, 'model', 'save', 'stash') || turn.calls.some((call) => call.stage !== 'done')) return;
  if (!ending.booksClosed) {
    ending.booksClosed = true;
    turn.model = null;
    turn.unsaved = closeBooks(h, turn, ending);
    const { cut, ref, bytes } = turn.text;
    const load = cut && bytes <= (h.task?.inlineBytes ?? INLINE.resultBytes) ? ref : undefined;
    if (turn.unsaved.length || load) {
      return addJob(h, 'save', { entry: newEntryId(h), head: h.head, unsaved: turn.unsaved, load });
    }
  }
  const { status, error, stop, refused } = ending;
  const { output, ...fields } = outcomeOf(h, turn);
  addResult(h, { ...fields, output: status === 'done' ? output : undefined, status, error, stop }, turn.after);
  for (let number = turn.number + 1; number <= (turn.cancelledAfter ?? 0); number++)
    addEmptyResult(h, number, INTERRUPTED);
  h.turn = null;
  trace(h, `turn ${turn.number} ${status}${error ? `: ${error}` : ''}`);

  const wake = h.verbs.find(({ wait }) => wait?.until === 'admitted' && wait.turn === turn.number);
  if (wake && refused) tellWhenConfirmed(h, wake, { ok: false, error: error ?? '', limit: stop?.limit });
}
