// What a parent and a child tell each other. Each message holds the sender's whole standing and a sequence number,
// so the newest one wins and a repeated, late or skipped message does no harm. The two can be on different engines,
// so a message only ever gains fields, and keeps the names that it has.
import type { Rates } from './money.ts';
import type { TextOrRef } from './text.ts';
import type { Answer, Budget, Context, ExtensibleLimit, Limit, Reply, Request } from './types.ts';
import type { ByResource, Usage } from './usage.ts';

/** Where a handle stands. `run` is the id of the root's run that made the tree, which tells this tree from an earlier one of its id. */
export interface Address {
  tree: string;
  run: string;
  handle: string;
}

/** A definition as plain data. It is recorded in history, so replay never depends on a worker's definitions. */
export interface AgentSpec {
  name: string;
  budget: Budget;
  hooks: ('onSpawn' | 'onClose' | 'onBudget' | 'waitFor')[];
  model: string;
  /** The size of the instructions and tool schemas. */
  baseBytes: number;
  outputCap: number;
  /** Absent if its model has no price, or is chosen for each call. */
  rates?: Rates;
  heartbeatTimeoutMs: number;
}

/** A limit that stopped work, and the handle that set it. */
export interface Stop {
  limit: Limit;
  max: number;
  owner: string;
  /** The limit has kept something back for a last answer. */
  hasReserve?: true;
  /** Set if the limit is none of a handle's. */
  description?: string;
}

/** Why a turn ends. */
export interface Ending {
  status: 'done' | 'incomplete' | 'interrupted' | 'closed' | 'error';
  error?: string;
  stop?: Stop;
}

/** With `stored`, the prompt is a preview, and the input, url and data are in that store entry. */
export interface WireRequest extends Request {
  stored?: { ref: string; preview: string };
}

/** A turn's result, as handles keep it and pass it on. */
export interface Outcome extends Omit<Ending, 'status'> {
  status: Ending['status'] | 'pending';
  handle: string;
  turn: number;
  text: TextOrRef;
  /** The validated output, as JSON. */
  output?: TextOrRef;
  pending?: WireRequest;
  turns: number;
  totalTokens: number;
  usd?: number;
  warnings?: string[];
}

export interface OpenRequest {
  request: WireRequest;
  /** Every `waitFor` hook from the asker up to the sender has passed it on. */
  passed: boolean;
}

export interface Deadline {
  at: number;
  stop: Stop;
  /** With a reserve, when a last answer has to be over. */
  until?: number;
}

/** What all the ancestors' limits come to. */
export interface Ceiling {
  /** Pools that are used up. */
  spent: ByResource<Stop>;
  /** The least token remainder on the chain. */
  tokensLeft: number | null;
  nanoUsdLeft?: number;
  /** When work is aborted. */
  deadline: Deadline | null;
  /** When new calls start to wait for a hook or a person to extend a deadline or let it stand. */
  holdAt: number | null;
  /** Limits at which an ancestor is asking a person for more. */
  paused: Partial<Record<ExtensibleLimit, WireRequest>>;
}

export interface Lease {
  /** All that was ever granted. */
  granted: number;
  /** The lease is recalled: the child keeps nothing that it has not reserved. */
  tight: boolean;
  /** The last claim that was granted or, with `refused`, refused. */
  answered: number;
  refused?: Stop;
  /** Set if that claim was granted in part. */
  cut?: Cut & { to: number };
}

/** A call gets less than it claimed, because no more is left. */
export interface Cut {
  /** The limit, if nobody is going to be asked to extend it. */
  stop?: Stop;
}

export interface Need {
  amount: number;
  /** The least that is of any use. Absent if only the whole amount is. */
  least?: number;
  /** It is for the sender's own last answer. */
  last?: true;
}

/** A claim for more lease. */
export interface Claim extends Need {
  id: number;
}

export interface RoutedAnswer {
  route: number;
  answer: Answer;
}

/** A `task_send`. `interrupts` is the order's count at the time, since a later interrupt ends what it starts. */
export interface Send {
  id: number;
  text: TextOrRef;
  interrupts: number;
}

/** From parent to child. */
export interface Order {
  /** The sender's engine, which says what it can have left out. Engine 1 sends none. */
  engine?: number;
  run: string;
  seq: number;
  /** The newest report that every ancestor has taken in. */
  confirmed: number;
  /** The slot ticket that was granted last. */
  slot: number;
  /** A resource is missing if no ancestor limits it. */
  leases: ByResource<Lease>;
  ceiling: Ceiling;
  answers: RoutedAnswer[];
  /** Counts interrupts of the whole tree. */
  interrupts: number;
  /** The last of those that also drops the wakes that are set. */
  dropsWakes?: number;
  /** For a child that stays: the messages that it has not acknowledged, and the last result that the parent has. */
  sends?: Send[];
  heardTurn?: number;
  /** Counts the times that the parent wanted the requests again, having had no room for them. */
  resends: number;
  /** Ends a delegated turn. */
  abort?: Ending;
  closeBy?: number;
  /** The tree is closing because of Temporal's Reset. */
  reset?: true;
}

/** From child to parent. */
export interface Report {
  /** The sender's engine, which says what in an order it acts on. Engine 1 sends none. */
  engine?: number;
  run: string;
  from: string;
  seq: number;
  /** The newest report that the child wants confirmed. */
  confirm: number;
  /** The slot ticket that the child holds or waits for. */
  slot: number | null;
  /** There is a turn at or below the child. */
  busy: boolean;
  /** The child's turn can do nothing until a request is answered. */
  parked: boolean;
  /** The ancestors' requests for budget that a turn at or below the child shows as its pending result. */
  pausedOn?: string[];
  usage: Usage;
  /** All that was ever handed back. */
  returned: ByResource<number>;
  asks: ByResource<Claim>;
  requests: OpenRequest[];
  /** More requests are open than a report holds. */
  moreRequests: boolean;
  /** The replies to the answers that were routed to it. */
  verdicts: { route: number; reply: Reply }[];
  /** The interrupts of the whole tree that have been carried out. */
  interrupts: number;
  /** A delegated turn's result. */
  outcome?: Outcome;
  /** Of a child that stays: the results after the order's `heardTurn`, and the last message that it has acted on. */
  stay?: { outcomes: Outcome[]; heardSend: number; inTurn: boolean };
  closed: boolean;
}

/** A handle that runs one turn for its parent and closes, unless it `stays` for more. */
export interface Task {
  /** Names the `task` call; absent for the agent of a one-shot tree. */
  key?: string;
  prompt: TextOrRef;
  /** How much of the result's text the parent takes inline. */
  inlineBytes: number;
  stays?: true;
}

/** The input of the `agentHandle` workflow. */
export interface HandleInput extends Address {
  /** The transcript that it starts with, as a `Head`. */
  history?: { head: string | null; size: number };
  /** The parent's turn, and the call that it is for. */
  origin?: { turn: number; call?: { step: string; index: number } };
  agent: AgentSpec;
  budget: Budget;
  context: Context;
  inboxCap: number;
  shutdownMs: number;
  /** The least `maxDepth` set above. */
  depthLimit: Stop | null;
  task: Task | null;
  order: Order;
}
