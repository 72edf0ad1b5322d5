// A turn's result: making it, keeping it, and saying when callers may see it.
import { resultIsGone } from '../../protocol/blanks.ts';
import { EVENT_KEY } from '../../protocol/events.ts';
import { INLINE, WINDOWS } from '../../protocol/limits.ts';
import type { Ending, Outcome, WireRequest } from '../../protocol/messages.ts';
import { formatUsd } from '../../protocol/money.ts';
import type { WireResult } from '../../protocol/queries.ts';
import { type TextOrRef, textOrRef, whole } from '../../protocol/text.ts';
import { addTotals, noUsage, usdOf } from '../../protocol/usage.ts';
import {
  closedEnding,
  confirmNextReport,
  isClosedForGood,
  isConfirmed,
  isSingleTurn,
  trace,
} from '../record/access.ts';
import { type Attribution, noteEvent } from '../record/events.ts';
import { keepLast } from '../record/lists.ts';
import { hasStarted } from '../record/phase.ts';
import type { EndPhase, HandleRecord, Turn, TurnResult } from '../record/record.ts';
import { tellWhenConfirmed } from '../record/replies.ts';
import { noteRequests } from '../requests/noting.ts';
import { INTERRUPTED } from './stop.ts';

function outcomeOf(h: HandleRecord, turn: Turn): Omit<Outcome, 'status'> {
  const { handle = h.id, text = turn.text, output = turn.output, turns = turn.modelCalls } = turn.relayed ?? {};
  const { warnings } = turn.relayed ?? turn;
  const used = hasStarted(turn) ? addTotals(h.usage, h.usageAtTurn, -1) : noUsage();
  const usd = usdOf(used);
  return {
    handle,
    turn: turn.number,
    text,
    output,
    turns,
    totalTokens: used.tokens,
    ...(usd !== undefined && { usd }),
    ...(warnings && { warnings: [...warnings] }),
  };
}

export function pendingResult(h: HandleRecord, turn: Turn, pending: WireRequest): TurnResult {
  const outcome: Outcome = { ...outcomeOf(h, turn), status: 'pending', pending };
  if (h.agent) noteResult(h, outcome);
  return { outcome, report: confirmNextReport(h), after: turn.after, head: h.head };
}

function shorten(text: TextOrRef): TextOrRef {
  return text.ref && !text.cut ? textOrRef(text.text, text.ref, INLINE.previewBytes) : text;
}

export function noteResult(h: HandleRecord, outcome: Outcome, attribution?: Attribution): void {
  const { text, output, turn, pending } = outcome;
  if (turn === 0) return;
  const result = toResult(h.tree, { ...outcome, text: shorten(text), output: output && shorten(output) });
  // A turn takes a new slot each time that it goes on.
  const key = pending
    ? `${EVENT_KEY.pending(h.id, turn)}${pending.id} ${h.counters.slot}`
    : EVENT_KEY.result(attribution?.handle ?? h.id, turn);
  noteRequests(h);
  noteEvent(h, { type: 'result', key, result }, { turn, ...attribution });
}

/** A parent logs its task's result before what it does about it, which saves the child a job. */
function isLoggedByOther(h: HandleRecord, { status }: Outcome): boolean {
  if (!h.parent) return h.turn?.relayed?.status === status;
  return isSingleTurn(h) && !h.parent.gone && h.parent.order.engine !== undefined;
}

function addResult(h: HandleRecord, outcome: Outcome, after: string | null): void {
  if (!isLoggedByOther(h, outcome)) noteResult(h, outcome);
  // Only the newest turn with text keeps long text inline.
  for (const { outcome: older } of outcome.text.bytes > 0 || outcome.output ? h.results : []) {
    older.text = shorten(older.text);
    older.output &&= shorten(older.output);
  }
  // A task's result goes up with its last report, which is all that its parent waits for.
  h.results.push({ outcome, report: h.task && isSingleTurn(h) ? 0 : confirmNextReport(h), after, head: h.head });
  keepLast(h.results, WINDOWS.results);
}

/** The result of a turn that never ran. */
export function addEmptyResult(h: HandleRecord, turn: number, ending: Ending): void {
  addResult(h, { ...ending, handle: h.id, turn, text: whole(''), turns: 0, totalTokens: 0, usd: 0 }, h.head);
}

export function recordResult(h: HandleRecord, turn: Turn, { ending, from }: EndPhase): void {
  const { status, error, stop } = ending;
  const { output, ...fields } = outcomeOf(h, turn);
  addResult(h, { ...fields, output: status === 'done' ? output : undefined, status, error, stop }, turn.after);
  for (let number = turn.number + 1; number <= (turn.cancelledAfter ?? 0); number++)
    addEmptyResult(h, number, INTERRUPTED);
  trace(
    h,
    `turn ${turn.number} ${status}${fields.usd ? ` for ${formatUsd(fields.usd)}` : ''}${error ? `: ${error}` : ''}`,
  );

  const wake = h.verbs.find(({ wait }) => wait?.until === 'admitted' && wait.turn === turn.number);
  if (wake && from === 'refused') tellWhenConfirmed(h, wake, { ok: false, error: error ?? '', limit: stop?.limit });
}

export function toResult(tree: string, { text, output, stop, pending, error, ...fields }: Outcome): WireResult {
  const stored = { ...(text.cut && { text: text.ref }), ...(output?.cut && { output: output.ref }) };
  return {
    tree,
    ...fields,
    text: text.text,
    isError: fields.status !== 'done' && fields.status !== 'pending',
    ...(error !== undefined && { error }),
    ...(stop && { limit: stop.limit }),
    ...(pending && { pending }),
    ...(output && !output.cut && { output: JSON.parse(output.text) as unknown }),
    ...(Object.keys(stored).length > 0 && { stored }),
  } as WireResult;
}

/** The turn that a wait without a number is for: the one under way, else the last, else the first. */
export function awaitedTurn(h: HandleRecord): number {
  return h.turn?.number ?? h.results.at(-1)?.outcome.turn ?? 1;
}

export function storedResultOf(h: HandleRecord, turn: number): TurnResult | undefined {
  return h.turn?.number === turn
    ? (h.turn.pending ?? undefined)
    : h.results.find(({ outcome }) => outcome.turn === turn);
}

/** The turn's result, once callers may see it. */
export function resultOfTurn(h: HandleRecord, turn: number): WireResult | null {
  const kept = storedResultOf(h, turn);
  const final = isClosedForGood(h);
  if (kept) {
    const visible = h.task && isSingleTurn(h) && !h.turn ? final : isConfirmed(h, kept.report);
    // A caller may read the transcript next, from the store.
    const isAhead = h.log.staleThrough !== undefined && h.log.failures === 0 && turn >= h.log.turn;
    return visible && !isAhead ? toResult(h.tree, kept.outcome) : null;
  }
  const blank = { handle: h.id, turn, text: whole(''), turns: 0, totalTokens: 0 };
  if (turn < (h.results[0]?.outcome.turn ?? 0)) {
    const error = `${resultIsGone(turn)}: a handle keeps its last ${WINDOWS.results}; see its transcript, or give the client its store option`;
    return toResult(h.tree, { ...blank, status: 'error', error });
  }
  return final ? toResult(h.tree, { ...blank, ...closedEnding(h) }) : null;
}
