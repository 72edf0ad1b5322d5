// Events as handles and activities write them. They are a stored format, and point to the entries that hold their
// long parts. Each has a key that follows from what it is about, so whoever writes it again adds nothing.
import type { CallResult, ModelJob, ModelOutcome, Position } from './jobs.ts';
import type { WireRequest } from './messages.ts';
import type { WireResult } from './queries.ts';
import type { TextOrRef } from './text.ts';
import type { Answer } from './types.ts';
import type { Usage } from './usage.ts';

/** The reply that made a call, and the call's place among those that Coppice runs. */
export interface CallRef {
  step: string;
  index: number;
}

export type RequestOutcome = 'answered' | 'declined' | 'expired' | 'withdrawn';

export type Happening =
  /** `steers` counts the times that steers have joined the turn. */
  | { type: 'turn' | 'steer'; prompts: TextOrRef[]; steers: number }
  | { type: 'text-delta' | 'reasoning-delta'; text: string }
  /** A whole reply as one delta. */
  | { type: 'text'; text: TextOrRef }
  | { type: 'reset' }
  | { type: 'model-call'; usage: Usage; error?: string; isSummary?: true }
  | { type: 'retry'; cause: string; until: number }
  | { type: 'tool-call'; call: CallRef }
  /** A call or a result of the provider's own, by its place in the reply's content. */
  | { type: 'provider-part'; step: string; part: number }
  | { type: 'tool-progress'; call: CallRef; value: unknown }
  | { type: 'tool-result'; call: CallRef; result: CallResult; background?: string }
  | { type: 'child'; child: string; call?: CallRef }
  | { type: 'request'; request: WireRequest; call?: CallRef }
  | ({ type: 'request-closed'; outcome: RequestOutcome } & Omit<Answer, 'ok'>)
  | { type: 'result'; result: WireResult };

/** With `unless`, it is not written once that key is taken. */
export type Keyed = Happening & { key: string; unless?: string };

export type WireEvent = Keyed & {
  at: number;
  handle: string;
  turn: number;
  /** It follows from what Temporal has recorded, so it holds even if the present workflow task is done again. */
  isCertain?: true;
};

/** Where a handle's turn stands. */
export interface Stretch {
  turn: number;
  steers: number;
}

/** What the store knows of where a transcript ends. */
export type StoredPosition = Position & Stretch;

/** Comes with each job that writes to the log. Engine 1 sends none, and its jobs write nothing. */
export interface LogRider extends Stretch {
  job: number;
  /** The handle's own events, to write first. */
  events?: WireEvent[];
  position?: Position;
}

/** Set on the outcome of a job that has written its rider and its own events. A worker of 0.1.0 writes neither. */
export interface Logged {
  isLogged?: true;
}

export const EVENT_KEY = {
  child: (handle: string): string => `${handle} child`,
  turn: (handle: string, turn: number, steers = 0): string => `${handle} turn ${turn}.${steers}`,
  result: (handle: string, turn: number): string => `${handle} result ${turn}`,
  /** The start of the keys of the turn's `pending` results. */
  pending: (handle: string, turn: number): string => `${handle} pending ${turn}/`,
  request: (id: string): string => `request ${id}`,
  closed: (id: string): string => `request ${id} closed`,
  call: ({ step, index }: CallRef, what: 'call' | 'away'): string => `${step}.${index} ${what}`,
  /** `turn` tells apart the results of a child that stays. */
  callResult: ({ step, index }: CallRef, turn = 0): string => `${step}.${index} result ${turn}`,
  /** That of the attempt's `model-call`. No delta of it is written afterwards. */
  attemptEnd: (attemptId: string): string => `${attemptId} end`,
  deltas: (attemptId: string): string => `${attemptId}/`,
  abort: (handle: string, job: number): string => `${handle} abort ${job}`,
};

export const attemptIdOf = ({ entry, attempt }: Pick<ModelJob, 'entry' | 'attempt'>): string =>
  `${entry}~${attempt.number}`;

/** Without `isStreamed`, the log may have any part of the reply's text, or another's, so the text is said anew. */
export function eventsOfAttempt(job: ModelJob, outcome: ModelOutcome, isStreamed: boolean, now: number): Keyed[] {
  if (outcome.kind === 'underReserved') return [];
  const id = attemptIdOf(job);
  const { usage } = outcome;
  const error = 'error' in outcome ? outcome.error : undefined;
  const wasPaidFor = error === undefined || Object.keys(usage.byModel).length > 0;
  const text = !isStreamed && (outcome.kind === 'reply' || outcome.kind === 'failed') ? outcome.text : undefined;
  const unless = EVENT_KEY.attemptEnd(id);
  // A call that waits for an allowance keeps its number.
  const once = outcome.kind === 'retry' && !wasPaidFor ? `${id} ${now}` : id;
  const events: Keyed[] = [];
  if (text || (outcome.kind === 'retry' && (wasPaidFor || !isStreamed)))
    events.push({ type: 'reset', key: `${once} reset`, unless });
  if (text?.bytes)
    events.push({ type: 'text', key: `${id} text`, text: { ...text, ...(text.ref && SEE_REF) }, unless });
  const isSummary = outcome.kind === 'compacted' || undefined;
  if (wasPaidFor) events.push({ type: 'model-call', key: unless, usage, error, isSummary });
  if (outcome.kind === 'retry')
    events.push({ type: 'retry', key: `${once} retry`, cause: outcome.error, until: now + outcome.afterMs, unless });
  for (const index of outcome.kind === 'reply' ? outcome.calls.keys() : []) {
    const call = { step: job.entry, index };
    // The calls of an attempt that was given up for lost run only if a later try finds them in the store.
    events.push({ type: 'tool-call', key: EVENT_KEY.call(call, 'call'), call, ...(isStreamed && { unless }) });
  }
  return events;
}

const SEE_REF = { text: '', cut: true } as const;
