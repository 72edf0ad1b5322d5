// The activities, as the workflows see them. A job is one activity that a handle wants run.
import type { SettleJob, SettleOutcome } from './commissions.ts';
import type { Logged, LogRider } from './events.ts';
import type { Address, AgentSpec, Cut, Ending, Need, Stop, WireRequest } from './messages.ts';
import type { Rates } from './money.ts';
import type { TextOrRef } from './text.ts';
import type { Answer, Budget, CloseReason, Context, ExtensibleLimit, Extension, IfBusy } from './types.ts';
import type { ByResource, Usage } from './usage.ts';

/** Every job's first argument. */
export interface Scope extends Address {
  agent: string;
  context: Context;
  log?: LogRider;
}

export interface TaskResult {
  status: Ending['status'];
  text: TextOrRef;
  output?: TextOrRef;
  error?: string;
}

export type CallResult = { ref: string; bytes: number } | { error: string } | { task: TaskResult };

/** The result of a background call, under the id that the model was given. */
export interface Notice {
  id: string;
  result: CallResult;
}

/** What the next transcript entry must record. `results` answer the calls of the entry before, in their order.
 * Only a reader sees null, for a call that is still open. `refused` marks text that an earlier turn could not get accepted.
 * `joins` marks a steer or notices, which no inbox has a copy of. `notices` stand in place of the text.
 * `isOwn` marks Coppice's own words, which no user typed. */
export type Unsaved =
  | { user: TextOrRef; refused?: true; joins?: true; isOwn?: true; notices?: Notice[] }
  | { results: (CallResult | null)[] };

/** A transcript: the store's chain up to `head`, then what is not saved yet. */
export interface Position {
  head: string | null;
  unsaved: Unsaved[];
}

/** The last entry of a chain, and an upper bound on the tokens of its messages. */
export interface Head {
  head: string | null;
  size: number;
}

export interface Attempt {
  /** Counts every attempt at one model call. */
  number: number;
  /** 0 is the agent's model; the rest are its fallbacks. */
  model: number;
  /** How often that model has failed. */
  failures: number;
  /** What the attempts so far have found out. Only the model activity reads it. */
  ladder?: object;
}

export interface Grant {
  amount: number;
  cut?: Cut;
}

export interface ModelJob extends Position {
  /** The id of the entry to write. */
  entry: string;
  turn: number;
  attempt: Attempt;
  toolsOff: boolean;
  /** How much of a final text the handle takes inline. */
  inlineBytes: number;
  /** This is the answer that a reserve was kept for. */
  isLast?: true;
  /** An upper bound on the input, if the instructions and tools are of that size. Engine 1 does not say. */
  bound?: { inputTokens: number; baseBytes: number };
  /** What the reservation assumed; absent if no limit on tokens or money binds. */
  reserved?: Pick<AgentSpec, 'baseBytes' | 'outputCap'>;
  /** What the call must not exceed: money under a limit, and tokens if fewer were granted than claimed. */
  granted?: ByResource<Grant>;
}

export interface Delegation {
  agent: string;
  prompt: TextOrRef;
  /** An `afterTool` hook wants to see the result. */
  reviewed?: true;
  background?: true;
}

export type Control =
  { verb: 'send'; id: string; text: TextOrRef } | { verb: 'wait'; ids?: string[] } | { verb: 'stop'; id: string };

export interface PlannedCall {
  name: string;
  preview: string;
  /** Set on a `task` call that needs no activity to check it. */
  task?: Delegation;
  /** Its tool always runs in the background. */
  background?: true;
}

export interface ModelReply {
  kind: 'reply';
  text: TextOrRef;
  output?: TextOrRef;
  calls: PlannedCall[];
  /** The agents that `calls` delegate to. */
  team?: AgentSpec[];
  /** Set if the reply was cut off or filtered. */
  fault?: { error: string; maxOutputTokens?: number; stop?: Stop; refused?: true };
  /** What to tell the model, whose output does not fit the schema. */
  correction?: string;
  /** The provider paused its own tools' work, and goes on when it is sent this reply. Engine 1 sends `correction`. */
  paused?: true;
}

export type ModelOutcome = { usage: Usage; warnings?: string[] } & Logged &
  (
    | ((ModelReply | { kind: 'compacted' }) & {
        /** An upper bound on the tokens that the next call starts from. */
        size: number;
      })
    | { kind: 'retry'; attempt: Attempt; afterMs: number; error: string; text?: TextOrRef }
    | {
        kind: 'underReserved';
        baseBytes: number;
        outputCap: number;
        missingTokens?: number;
        rates?: Rates;
        /** What this very attempt needs. */
        quotes?: ByResource<Need>;
      }
    | { kind: 'failed'; error: string; text?: TextOrRef; stop?: Stop; refused?: true }
  );

export interface ToolJob {
  /** The entry that holds the call, and the call's place in it. */
  step: string;
  index: number;
  /** Counts the answers that the call has had. */
  round: number;
  answer?: Answer;
  inlineBytes: number;
  /** The handle's engine, which says what outcomes it can act on. Engine 1 sends none. */
  engine?: number;
  /** Set once the call has been cleared, to run it on its tool's own queue. */
  taskQueue?: string;
  /** Why the tool cannot set a wake. */
  noWakes?: string;
}

/** A request before it has an id. */
export type Question = Pick<WireRequest, 'kind' | 'prompt' | 'tool' | 'url' | 'data' | 'stored'> & {
  timeoutMs?: number;
};

/** `usage` is what the tool and its hooks charged, `uncounted` says why no allowance has it, and `wakes` are those that they set. */
export type ToolOutcome = {
  usage?: Usage;
  uncounted?: string;
  wakes?: { prompt?: string; at: string; ifBusy?: IfBusy }[];
} & Logged &
  (
    | { kind: 'control'; control: Control }
    | { kind: 'cleared'; taskQueue: string }
    | { kind: 'result'; ref: string; bytes: number; preview: string; warnings?: string[] }
    | { kind: 'suspended'; question: Question }
    | { kind: 'delegated'; task: Delegation; spec: AgentSpec }
  );

export interface BudgetJob {
  limit: ExtensibleLimit;
  budget: Budget;
  usage: Usage;
  elapsedMs: number;
}

export type BudgetDecision = 'stop' | 'suspend' | { extend: Extension };

/** Each job's input and outcome. */
export interface Jobs {
  /** `prompt` is a one-shot tree's. */
  define: [{ agent: string; prompt?: TextOrRef }, { spec: AgentSpec } | { error: string }];
  model: [ModelJob, ModelOutcome];
  tool: [ToolJob, ToolOutcome];
  /** `turn` tells the results of a kept child apart. */
  review: [ToolJob & { task: TaskResult; turn?: number }, Extract<ToolOutcome, { kind: 'result' }>];
  /** Moves a long prompt from the record to the store. */
  stash: [{ entry: string; text: string }, null];
  /** Writes `unsaved`, if there is any, and returns the whole text of `load`. */
  save: [Position & { entry: string; load?: string }, { text?: string } & Logged];
  /** Stores what an aborted attempt had written as a reply. Without `text`, the log says what that was. */
  partial: [
    Position & { entry: string; attemptId: string; text?: TextOrRef; inlineBytes: number },
    { text?: TextOrRef } & Logged,
  ];
  /** Does nothing but write its rider. */
  log: [null, Logged];
  /** Finds the transcript as it was just before a message. It writes `entry` if that is in the middle of a step. */
  branch: [Position & { entry: string; before: string }, Head | { error: string }];
  settle: [SettleJob, SettleOutcome];
  onSpawn: [null, { error?: string }];
  /** Engine 1 gives null. */
  onClose: [{ reason: CloseReason } | null, { error?: string }];
  onBudget: [BudgetJob, { verdict: BudgetDecision; error?: string }];
  waitFor: [WireRequest, { answer?: Answer }];
  /** Closes what is left below a handle that ended without a report, and returns all that they used. */
  salvage: [null, { usage: Usage | null }];
}
export type JobName = keyof Jobs;
export type JobInput<Name extends JobName> = Jobs[Name][0];
export type JobOutcome<Name extends JobName> = Jobs[Name][1];

/** The prefix keeps our activities apart from a user's own on the same worker. */
export function activityNameOf(name: JobName | 'errand' | 'reset' | 'abort'): string {
  return `coppice.${name}`;
}

/** The id of an activity on a tool's own task queue, by which a client finds it among those that are pending. */
export function activityIdOf(job: number): string {
  return `job-${job}`;
}

/** A model activity's heartbeat details. */
export interface LiveText {
  turn: number;
  entry: string;
  attempt: number;
  text: string;
}

/** What a client needs a worker for. It is the input of the `agentErrand` workflow. */
export type Errand = { tree: string; run: string } & (
  | ({ kind: 'messages'; after: string | null; offset: number } & Position)
  | { kind: 'text'; ref: string; offset: number }
  | { kind: 'settled'; handle: string; keys: string[] }
  | { kind: 'salvage'; handle: string }
  | { kind: 'erase' }
);

/** A part of the text that an errand reads, and where the next part starts. */
export interface Page {
  text: string;
  next: number | null;
}
