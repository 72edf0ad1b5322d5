// What a turn has yet to write to the store, and the tokens that a model call on it can take.
import { attemptIdOf } from '../../protocol/events.ts';
import type { CallResult, Head, JobInput, JobOutcome, ModelJob, Position, Unsaved } from '../../protocol/jobs.ts';
import { INLINE } from '../../protocol/limits.ts';
import type { Ending } from '../../protocol/messages.ts';
import { costAt } from '../../protocol/money.ts';
import { textBytes, type TextOrRef } from '../../protocol/text.ts';
import { estimatedUsage, estimateTokens, noUsage, type Usage } from '../../protocol/usage.ts';
import { addJob, newEntryId, trace } from '../record/access.ts';
import { sum } from '../record/lists.ts';
import { endingOf, hasStarted } from '../record/phase.ts';
import type { HandleRecord, Turn } from '../record/record.ts';
import { takeResults } from './calls.ts';
import { openingOf, promptItem } from './inbox.ts';

/** Covers a message's role, ids and framing. */
const FRAMING_BYTES = 128;

/** How much of a final text the handle takes inline. */
export function inlineBytesOf(h: HandleRecord): number {
  return h.task?.inlineBytes ?? INLINE.resultBytes;
}

function hasSeenOpening(h: HandleRecord, turn: Turn): boolean {
  return h.head !== turn.after;
}

/** What the next entry records before the model's reply. */
export function unsavedOf(h: HandleRecord, turn: Turn): Unsaved[] {
  const opening = hasSeenOpening(h, turn) || endingOf(turn) ? [] : openingOf(h, turn.drained);
  return [...h.unsaved, ...opening, ...(turn.joined ?? [])];
}

/** The transcript as a reader sees it now. */
export function positionOf(h: HandleRecord): Position {
  const { turn, head } = h;
  if (!turn || !hasStarted(turn) || !h.agent) return { head, unsaved: h.unsaved };
  const results = turn.calls.map((call) => (call.stage === 'done' ? call.result : null));
  return { head, unsaved: results.length ? [{ results }] : unsavedOf(h, turn) };
}

function resultBytes(result: CallResult | null): number {
  if (!result) return 0;
  if ('ref' in result) return result.bytes;
  if ('error' in result) return textBytes(result.error);
  const { text, output, error } = result.task;
  return (output ?? text).bytes + textBytes(error ?? '');
}

function bytesOf(unsaved: Unsaved[]): number {
  const sizes = unsaved.flatMap((item) => {
    if ('results' in item) return item.results.map(resultBytes);
    // Quoting makes a notice longer.
    return [item.user.bytes, ...(item.notices ?? []).map(({ result }) => 2 * resultBytes(result))];
  });
  return sum(sizes, (bytes) => bytes + FRAMING_BYTES);
}

/** An upper bound, since a token is at least a byte. */
export function inputBoundOf(h: HandleRecord, turn: Turn): number {
  return h.size + bytesOf(unsavedOf(h, turn)) + FRAMING_BYTES;
}

/** The charge for an attempt that never said what it used. Under a money limit it costs all that it reserved. */
export function estimateOfAttempt(h: HandleRecord): Usage {
  if (!h.agent || !h.turn) return noUsage();
  const known = h.modelCalls > 0 ? h.size : estimateTokens(h.size);
  const tokens = known + estimateTokens(bytesOf(unsavedOf(h, h.turn)));
  const { model, rates } = h.agent;
  return estimatedUsage(model, tokens, 0, h.ledgers.nanoUsd.reserved || (rates && costAt(rates, tokens, 0)));
}

/** Puts back the items that the turn did not consume, and saves what the transcript still lacks. */
export function saveTranscript(h: HandleRecord, turn: Turn, { status }: Ending): void {
  const seen = hasSeenOpening(h, turn);
  const [drained, results] = [turn.drained.splice(0), takeResults(turn)];
  if (!seen || (status !== 'done' && status !== 'incomplete'))
    h.inbox.unshift(...drained.filter(({ opens, once }) => !opens && !(once && seen)));
  if (!seen)
    h.unsaved = [
      ...h.unsaved,
      ...drained.flatMap(({ opens, once, text }) => (opens ? [{ user: text, joins: once }] : [])),
    ];
  else if (results.length) h.unsaved = [{ results }];
  h.unsaved = [...h.unsaved, ...(turn.joined ?? [])];
  delete turn.joined;

  const { cut, ref, bytes } = turn.text;
  const load = cut && bytes <= inlineBytesOf(h) ? ref : undefined;
  // A turn that got no reply may have been waiting for a store that lacks the transcript. The job finds that out.
  if (h.unsaved.length || load || (!seen && h.head !== null)) {
    addJob(h, 'save', { entry: newEntryId(h), head: h.head, unsaved: h.unsaved, load });
  }
}

/** The store has all of the transcript, up to `head`. */
export function advanceHead(h: HandleRecord, head: string | null, size: number): void {
  Object.assign(h, { head, size, unsaved: [], storeFault: undefined });
  if (h.turn) delete h.turn.joined;
}

export function startFrom(h: HandleRecord, { head, size }: Head): void {
  advanceHead(h, head, size + (h.agent?.baseBytes ?? 0));
}

/** The prompts that came before the wake would follow the message that it goes back to, so they go with the rest. */
export function takeUpRewind(h: HandleRecord, turn: Turn): void {
  const { rewind } = h;
  if (!rewind) return;
  delete h.rewind;
  if ((rewind.onlyForTurn ?? turn.number) !== turn.number) return;
  startFrom(h, rewind);
  turn.after = rewind.head;
  h.inbox = h.inbox.filter(({ droppedBy = Infinity }) => droppedBy > rewind.verb);
  trace(h, 'went back to an earlier message');
}

/** What readers were shown of an aborted reply stays. `text` is unknown if a worker was lost. */
export function keepPartial(h: HandleRecord, turn: Turn, call: ModelJob, text: TextOrRef | undefined): void {
  const { head, inlineBytes } = call;
  // The posts go back to the inbox.
  const unsaved = call.unsaved.filter((item) => hasSeenOpening(h, turn) || !('isOwn' in item) || item.joins);
  addJob(h, 'partial', { entry: newEntryId(h), attemptId: attemptIdOf(call), head, unsaved, text, inlineBytes });
}

export function hearPartial(h: HandleRecord, turn: Turn, job: JobInput<'partial'>, text: TextOrRef): void {
  advanceHead(h, job.entry, h.size + bytesOf([...job.unsaved, { user: text }]));
  turn.text = text;
}

export function hearSaved(h: HandleRecord, turn: Turn, entry: string, { text }: JobOutcome<'save'>): void {
  advanceHead(h, h.unsaved.length ? entry : h.head, h.size + bytesOf(h.unsaved));
  if (text !== undefined) turn.text = { ...turn.text, text, cut: undefined };
}

/** The turn ends all the same, and the next one saves what this could not. */
export function hearNotSaved(h: HandleRecord, turn: Turn, error: string): void {
  h.storeFault = error;
  trace(h, `could not save its transcript: ${error}`);
  if (h.closing) return;
  // Prompts wait in the inbox, which is bounded. After a reply, such text is a correction that has lost its point.
  const prompts = h.unsaved.flatMap((item) => ('user' in item && !item.joins ? [promptItem(item.user)] : []));
  if (!hasSeenOpening(h, turn)) h.inbox.unshift(...prompts);
  h.unsaved = h.unsaved.filter((item) => 'results' in item || item.joins);
}
