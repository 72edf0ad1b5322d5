// A commission is a `task` or an `ask` that a caller has given a handle. It has a key, and is settled once.
import type { AgentSpec } from './messages.ts';
import type { WireResult } from './queries.ts';
import type { Answer, AskOptions, Reply, TaskOptions } from './types.ts';

export interface TaskInput extends TaskOptions {
  agent: string;
  prompt: string;
}

/** The workflow that is told of the settlement, and by which signal. */
export interface ReplyAddress {
  replyTo?: string;
  replySignal?: string;
}

/** The Reply to a `task` or an `ask` that is taken. */
export interface Receipt {
  ok: true;
  run: string;
  /** With this, the query `settled` gives what has been settled since. */
  cursor: number;
}

export type Settlement = { result: WireResult } | { answer: Answer } | { refused: Extract<Reply, { ok: false }> };
export type Settled = { key: string } & Settlement;

/** The argument of the signal that goes to `replyTo`. */
export interface SettledSignal {
  run: string;
  settled: Settled[];
}

/** The answer of the query `settled`. */
export interface SettledFeed extends SettledSignal {
  /** What to ask for next time. */
  cursor: number;
  /** Some that came after the given cursor have left the window, and are only in the store. */
  hasGap: boolean;
}

export type Arrival = { key: string } & ({ task: TaskInput; entry: string } | { ask: AskOptions });

/** One job stores and then looks up, so a name is never looked up while its result is on its way to the store. */
export interface SettleJob {
  /** With `memo`, it is remembered under its name too. */
  store: { keys: string[]; memo?: string; settlement: Settlement }[];
  lookUp: Arrival[];
}

export interface SettleOutcome {
  /** One for each arrival. `memo` is a digest of its name and of what it asks for. */
  found: { memo?: string; settlement?: Settlement }[];
  specs: AgentSpec[];
}
