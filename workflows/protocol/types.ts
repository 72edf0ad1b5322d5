/** The caller's JSON, such as a tenant or a user. Give it fields with `declare module 'coppice'`. */
export interface Context {
  [key: string]: unknown;
}

export interface Budget {
  /** This handle's model calls in one turn. Default 6. */
  maxTurns?: number;
  /** Dollars that the subtree may ever spend. It is never exceeded, and every model under it needs a price. */
  maxUsd?: number;
  /** Tokens that the subtree may ever use. */
  maxTokens?: number;
  /** Tool calls that the subtree may ever make; `task` counts. */
  maxToolCalls?: number;
  /** Time from the spawn, for the subtree. It aborts work in flight. */
  maxWallMs?: number;
  /** Children that this handle may ever spawn. */
  maxChildren?: number;
  /** Children of this handle that run at once; the rest queue. Default 8. */
  maxConcurrent?: number;
  /** The greatest depth below the root. The least value on the chain binds. Default 3. */
  maxDepth?: number;
  /** Limits on the subtree that start afresh whenever a wake starts a turn. */
  perTurn?: TurnBudget;
  /** The share of each limit on money, tokens and time that is kept for a last answer, such as 0.1. Default 0. */
  reserve?: number;
  /** With `suspend`, a limit that can be extended opens a request where it would stop the work. Default `stop`. */
  whenSpent?: 'stop' | 'suspend';
}

/** What one message may cost. */
export interface TurnBudget {
  maxUsd?: number;
  maxTokens?: number;
  maxToolCalls?: number;
}

/** The limits that `extend`, `onBudget` and an answer can raise. */
export type ExtensibleLimit = 'maxUsd' | 'maxTokens' | 'maxToolCalls' | 'maxWallMs';

/** Amounts to add to a handle's own limits. */
export type Extension = Pick<Budget, ExtensibleLimit>;

/** What can end a turn as `incomplete`. */
export type Limit =
  | ExtensibleLimit
  | `perTurn.${keyof TurnBudget}`
  | 'maxTurns'
  | 'maxChildren'
  | 'maxDepth'
  | 'maxOutputTokens'
  | 'allowance';

/** Tokens by kind. The four kinds do not overlap, so each can be priced on its own. */
export interface ModelUsage {
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
  /** How many of the above were estimated, because the provider did not report them. */
  estimated: number;
}

export type Reply =
  | {
      ok: true;
      /** For `wake`: the turn that will see the prompt. */
      turn?: number;
      /** For `spawn`: the new handle's id. */
      handle?: string;
    }
  | {
      ok: false;
      error: string;
      /** The budget field or stated limit that refused the verb. */
      limit?: string;
    };

export interface Request {
  id: string;
  tree: string;
  /** The handle that asks. */
  handle: string;
  /** `approval`, `budget`, or whatever the tool passed to `suspend`. */
  kind: string;
  prompt: string;
  /** The call that runs if the answer is `ok`. */
  tool?: { name: string; input: unknown };
  url?: string;
  data?: unknown;
  /** An ISO 8601 time. */
  expiresAt?: string;
}

/** What a wake does to a handle that has a turn. */
export type IfBusy = 'queue' | 'steer' | 'interrupt' | 'refuse';

export interface TaskOptions {
  /** Remembered for the tree's life. With the same agent and prompt, a task that is running or was `done` is not run again. */
  name?: string;
  /** Merged over the agent's own budget. */
  budget?: Budget;
  context?: Context;
}

export interface AskOptions {
  prompt: string;
  /** Remembered for the tree's life. With the same question, an answer that was given is not asked for again. */
  name?: string;
  /** Default `approval`. */
  kind?: string;
  url?: string;
  data?: unknown;
  /** After this long the request expires, which declines it. */
  timeoutMs?: number;
}

export interface Answer {
  id: string;
  ok: boolean;
  data?: unknown;
  reason?: string;
  by?: string;
  /** Approves a tool's call with this input in place of the one that was shown. It is validated and passes the hooks. */
  input?: unknown;
  /** Also approves this tool's own `needsApproval` in this tree from now on. Hooks still ask. */
  always?: boolean;
}

interface ResultFields {
  tree: string;
  handle: string;
  turn: number;
  /** The model's last text in this turn, partial work included. */
  text: string;
  /** This handle's model calls in this turn. */
  turns: number;
  /** Tokens used in this turn, by descendants too. */
  totalTokens: number;
  /** Dollars spent in this turn, by descendants and tools too. Absent if a model that it used has no price. */
  usd?: number;
  /** What was degraded or looks wrong in this turn, or in the tasks that it delegated. Absent if nothing was. */
  warnings?: string[];
}

type Only<Fields> = Fields & { [Key in Exclude<'error' | 'limit' | 'pending' | 'output', keyof Fields>]?: undefined };

export type Result<Output = unknown> = ResultFields &
  (
    | Only<{ status: 'done'; isError: false; output: Output }>
    | Only<{ status: 'pending'; isError: false; pending: Request }>
    | Only<{ status: 'incomplete'; isError: true; error: string; limit: Limit }>
    | Only<{ status: 'interrupted' | 'closed' | 'timeout' | 'error'; isError: true; error: string }>
  );

export type HandleState = 'idle' | 'running' | 'suspended' | 'closed';

/** Why a handle closes. */
export type CloseReason =
  /** It was sent `close`. */
  | 'closed'
  /** Its workflow was cancelled in Temporal. */
  | 'cancelled'
  | 'parentClosed'
  /** It ran a single turn, which has ended in any way. */
  | 'finished'
  /** The turn that delegated to it was interrupted or stopped. */
  | 'aborted'
  /** Its parent's workflow was terminated or timed out. */
  | 'orphaned'
  /** A workflow of its tree was taken back with Temporal's Reset. */
  | 'reset'
  /** It began to close under Coppice 0.1.0's code, which kept no reason. */
  | 'unknown';

export interface InboxItem {
  text: string;
  from: string;
  channel: string;
  /** How many times this `timer` item was posted, if more than once. */
  count?: number;
  /** Set on a wake's prompt that waits for its turn. */
  prompt?: true;
}

export interface Refusal {
  verb: string;
  error: string;
  limit?: string;
  /** An ISO 8601 time. */
  at: string;
}

export interface Snapshot {
  id: string;
  state: HandleState;
  /** The agent's name; null for the root. */
  def: string | null;
  parent: string | null;
  depth: number;
  inbox: InboxItem[];
  /** The tokens carved at spawn, less usage; null without a limit. */
  poolTokens: number | null;
  /** Tokens used in all turns, by descendants too. */
  usageTotal: number;
  /** Dollars spent in all turns, by descendants and tools too. Absent if a model that was used has no price. */
  usdTotal?: number;
  /** What is left of the handle's own `maxUsd`, if it has one. */
  poolUsd?: number;
  usageByModel: Record<string, ModelUsage>;
  /** Dollars for each of those that has a price. Absent if none has. */
  usdByModel?: Record<string, number>;
  /** This handle's own model calls in all turns. */
  turnsTotal: number;
  toolCallsTotal: number;
  /** Closed children included. Each has the spend that it last reported, unless it closed under Coppice 0.1.0. */
  children: { id: string; taskKey?: string; usageTotal?: number; usdTotal?: number }[];
  /** The ids of its background calls that are still to send a notice. Absent if there are none. */
  background?: string[];
  /** The wakes that are set for a date, soonest first. Absent if there are none. */
  wakes?: { at: string; prompt?: string }[];
  /** The callers' tasks that have not ended. Absent if there are none. */
  tasks?: { queued: number; running: number };
  /** Set by Coppice's client while no worker takes a tool's call from its `taskQueue`. */
  waitingFor?: { kind: 'worker'; taskQueue: string; tool: string };
  pendingReq: Request | null;
  lastResult: Result | null;
  /** The `task` call that spawned this handle. */
  taskKey?: string;
  refusals: Refusal[];
  /** Why the store could not give or take this handle's conversation. It stays until the handle has saved again. */
  storeFault?: string;
}

/** The input of the `agentTree` workflow. With `agent` and `prompt` the tree runs one turn and ends with its Result. */
export interface TreeInput {
  budget?: Budget;
  context?: Context;
  inboxCap?: number;
  shutdownMs?: number;
  agent?: string;
  prompt?: string;
}
