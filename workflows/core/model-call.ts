// One model call: its reservation, its attempts, and what its reply leads to.
import type { CallResult, ModelOutcome, ModelReply, Unsaved } from '../protocol/jobs.ts';
import { DEFAULTS, INLINE } from '../protocol/limits.ts';
import type { Ending } from '../protocol/messages.ts';
import { textBytes, whole } from '../protocol/text.ts';
import { addUsage, estimatedUsage, estimateTokens, noUsage, type Usage } from '../protocol/usage.ts';
import { addJob, newEntryId, sum, trace } from './basics.ts';
import { isLimited, stoppedBy } from './budget.ts';
import { openingOf } from './inbox.ts';
import type { Handle, ModelCall, Turn } from './record.ts';

/** Covers a message's role, ids and framing. */
const FRAMING_BYTES = 128;

export function hasSeenOpening(h: Handle, turn: Turn): boolean {
  return h.head !== turn.after;
}

/** What the next entry records before the model's reply. */
export function unsavedOf(h: Handle, turn: Turn): Unsaved[] {
  return hasSeenOpening(h, turn) || turn.ending ? turn.unsaved : openingOf(h, turn.drained);
}

function resultBytes(result: CallResult | null): number {
  if (!result) return 0;
  if ('ref' in result) return result.bytes;
  if ('error' in result) return textBytes(result.error);
  const { text, output, error } = result.task;
  return (output ?? text).bytes + textBytes(error ?? '');
}

export function bytesOf(unsaved: Unsaved[]): number {
  const sizes = unsaved.flatMap((item) => ('user' in item ? [item.user.bytes] : item.results.map(resultBytes)));
  return sum(sizes, (bytes) => bytes + FRAMING_BYTES);
}

/** An upper bound, since a token is at least a byte. */
export function reservationFor(h: Handle, turn: Turn): number {
  return h.size + bytesOf(unsavedOf(h, turn)) + FRAMING_BYTES + (h.agent?.outputCap ?? 0);
}

/** The charge for an attempt that never said what it used. */
export function estimateOfAttempt(h: Handle): Usage {
  if (!h.agent || !h.turn) return noUsage();
  const known = h.modelCalls > 0 ? h.size : estimateTokens(h.size);
  return estimatedUsage(h.agent.model, known + estimateTokens(bytesOf(unsavedOf(h, h.turn))));
}

/** Makes a model call due, or returns why there can be none. */
export function planModelCall(h: Handle, turn: Turn): Ending | null {
  const max = h.budget.maxTurns ?? DEFAULTS.maxTurns;
  if (turn.modelCalls >= max) return turn.doom ?? stoppedBy({ limit: 'maxTurns', max, owner: h.id });
  turn.model = { entry: newEntryId(h), attempt: { number: 1, model: 0, failures: 0 }, notBefore: 0, reserved: null };
  return null;
}

export function startAttempt(h: Handle, turn: Turn, call: ModelCall, reserved: number): void {
  call.reserved = reserved;
  const { baseBytes = 0, outputCap = 0 } = h.agent ?? {};
  addJob(h, 'model', {
    entry: call.entry,
    head: h.head,
    unsaved: unsavedOf(h, turn),
    turn: turn.number,
    attempt: call.attempt,
    toolsOff: turn.doom !== null,
    inlineBytes: h.task?.inlineBytes ?? INLINE.resultBytes,
    reserved: isLimited(h, 'tokens') ? { baseBytes, outputCap } : undefined,
  });
}

function hearReply(h: Handle, turn: Turn, reply: ModelReply): Ending | null {
  turn.modelCalls++;
  h.modelCalls++;
  if (reply.text.bytes > 0) turn.text = reply.text;
  turn.calls = reply.calls.map((call) => ({ ...call, round: 0, stage: 'unadmitted' }));
  turn.team = reply.team ?? [];

  const { fault } = reply;
  if (fault?.maxOutputTokens !== undefined) {
    const stop = { limit: 'maxOutputTokens', max: fault.maxOutputTokens, owner: h.id } as const;
    return turn.doom ?? { status: 'incomplete', error: fault.error, stop };
  }
  if (fault) return { status: 'error', error: fault.error };
  if (turn.doom) return turn.doom;
  if (turn.calls.length > 0) return null;
  if (reply.correction === undefined) {
    turn.output = reply.output;
    return { status: 'done' };
  }
  turn.unsaved = [{ user: whole(reply.correction) }];
  const ending = planModelCall(h, turn);
  return ending && { ...ending, error: `${ending.error}, and the output does not fit its schema` };
}

/** Settles the attempt's reservation, and returns the turn's ending if this is it. */
export function hearModel(h: Handle, turn: Turn, call: ModelCall, outcome: ModelOutcome): Ending | null {
  call.reserved = null;
  h.usage = addUsage(h.usage, outcome.usage);
  switch (outcome.kind) {
    case 'failed':
      if (outcome.text?.bytes) turn.text = outcome.text;
      // A limit that had stopped the turn stays its cause, even if the last call fails.
      return turn.doom ?? { status: 'error', error: outcome.error };
    case 'retry':
      trace(h, `model call will be tried again in ${outcome.afterMs} ms: ${outcome.error}`);
      call.attempt = outcome.attempt;
      call.notBefore = h.now + outcome.afterMs;
      return null;
    case 'underReserved':
      if (!h.agent) return null;
      h.size += outcome.baseBytes - h.agent.baseBytes;
      h.agent = { ...h.agent, baseBytes: outcome.baseBytes, outputCap: outcome.outputCap };
      return null;
    case 'compacted':
    case 'reply':
      h.head = call.entry;
      h.size = outcome.size;
      turn.unsaved = [];
      turn.model = null;
      if (outcome.kind === 'reply') return hearReply(h, turn, outcome);
      trace(h, 'compacted its transcript');
      return planModelCall(h, turn);
  }
}
