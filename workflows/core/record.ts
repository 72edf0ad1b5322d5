// All of a handle's state. It is plain JSON, since it is the input of the next run after continue-as-new.
import type { Attempt, CallResult, Delegation, JobInput, JobName, Unsaved } from '../protocol/jobs.ts';
import type {
  AgentSpec,
  Ask,
  ByResource,
  Ending,
  Lease,
  OpenRequest,
  Order,
  Outcome,
  Resource,
  RoutedAnswer,
  Stop,
  Task,
  WireRequest,
} from '../protocol/messages.ts';
import type { Clip } from '../protocol/text.ts';
import type {
  Answer,
  Budget,
  Context,
  ExtensibleLimit,
  HandleState,
  InboxItem,
  Refusal,
  Reply,
} from '../protocol/types.ts';
import type { Usage } from '../protocol/usage.ts';
import type { Verb, VerbInputs } from '../protocol/verbs.ts';

export const RECORD_VERSION = 1;

export interface Handle {
  version: typeof RECORD_VERSION;
  tree: string;
  run: string;
  id: string;
  /** Null for the root. */
  agent: AgentSpec | null;
  context: Context;
  inboxCap: number;
  shutdownMs: number;
  task: Omit<Task, 'prompt'> | null;
  /** Set on a root that runs one turn and closes. `refusal` says why its agent could not be spawned. */
  oneShot: { refusal?: string } | null;

  now: number;
  state: HandleState;
  counters: Record<'turn' | 'entry' | 'job' | 'child' | 'request' | 'ask' | 'slot' | 'route' | 'verb', number>;

  inbox: Item[];
  turn: Turn | null;
  /** A wake came while the turn was under way, so another follows. */
  followUp: boolean;
  results: Settled[];
  /** The transcript's last entry, and an upper bound on the transcript's tokens up to there. */
  head: string | null;
  size: number;
  jobs: Job[];

  /** Its own limits, extensions included. */
  budget: Budget;
  spawnedAt: number;
  deadlineAt: number | null;
  /** The tightest `maxDepth` at or above this handle. */
  depthLimit: Stop | null;
  /** What its own and its ancestors' pools had left at its spawn. It is for the snapshot: leases enforce the limits. */
  carve: number | null;
  /** With its descendants', as far as they have reported. */
  usage: Usage;
  modelCalls: number;
  ledgers: Record<Resource, Ledger>;
  /** Where `onBudget` stands on each limit that has been reached. */
  appeals: Partial<Record<ExtensibleLimit, 'asked' | 'stop' | WireRequest>>;

  parent: Uplink | null;
  children: Child[];
  closedChildren: { name: string; taskKey?: string }[];
  spawns: Spawn[];
  /** The numbers of the children that wait for a slot, first in first out. */
  slotQueue: number[];
  /** The part of the ceiling that children must hear of at once, as they last heard it. */
  announced: string;
  probe: { at: number; intervalMs: number } | null;

  /** Where this agent's `waitFor` hook stands on each open request, by id. */
  offers: Record<string, 'asked' | 'passed'>;
  verbs: VerbRecord[];
  waiters: { replyTo: string; turn: number }[];
  closing: Closing | null;
  refusals: Refusal[];
  trace: { at: number; line: string }[];
}

export interface Item extends Omit<InboxItem, 'text'> {
  text: Clip;
  /** The prompt of the wake that opened the turn. */
  opens?: true;
}

export interface Turn {
  number: number;
  /** The report that must be confirmed before the ancestors' budgets can be judged; null once they have been. */
  admission: number | null;
  /** The slot ticket that the turn holds or waits for; null while it is parked. */
  slot: number | null;
  started: boolean;
  drained: Item[];
  /** The transcript's head at the start. While it is still the head, the model has seen nothing of this turn. */
  after: string | null;
  unsaved: Unsaved[];
  /** The model call that is due or in flight. Null while the calls of its reply run. */
  model: ModelCall | null;
  calls: Call[];
  /** The agents that the reply's `task` calls name. */
  team: AgentSpec[];
  modelCalls: number;
  tokensBefore: number;
  text: Clip;
  output?: Clip;
  /** The turn ends this way once its calls are done; after a `stop`, the model first gets to write its answer. */
  doom: Ending | null;
  ending: (Ending & { refused?: true; booksClosed?: true }) | null;
  /** The last of the turns that were to follow this one and were interrupted before they could. */
  cancelledAfter?: number;
  pending: Settled | null;
  /** For a one-shot root: its agent's latest result. */
  relayed?: Outcome;
}

export interface ModelCall {
  entry: string;
  attempt: Attempt;
  notBefore: number;
  /** Tokens set aside for the attempt in flight; null while none is. */
  reserved: number | null;
}

export type Call = { name: string; preview: string; round: number } & (
  | { stage: 'unadmitted'; task?: Delegation }
  | { stage: 'ready'; answer?: Answer }
  | { stage: 'running' }
  | { stage: 'asking'; request: WireRequest }
  | { stage: 'queued'; task: Delegation; child: number }
  | { stage: 'delegated'; child: number; reviewed?: true }
  | { stage: 'done'; result: CallResult }
);

export interface Settled {
  outcome: Outcome;
  /** Callers see the result once this report is confirmed, so that the ancestors' snapshots agree with it. */
  report: number;
  /** The turn's part of the transcript. */
  after: string | null;
  head: string | null;
}

export type Job = {
  [Name in JobName]: {
    id: number;
    name: Name;
    input: JobInput<Name>;
    /** The child, verb or call that the job is for. */
    owner: number;
    started: boolean;
    /** It was left behind in an earlier run, and has to be started again. */
    again?: true;
    cancel?: 'due' | 'sent';
  };
}[JobName];

export interface Ledger {
  /** Asks that wait, first in first out. `by` is a child's number, or 0 for this handle. */
  queue: (Ask & { by: number })[];
  /** The open ask to the parent, and the waiting ask that it is for. */
  ask: (Ask & { by: number; for: number }) | null;
  returned: number;
}

export interface Uplink {
  order: Order;
  /** The last report's number, and the part of it whose change calls for another. */
  seq: number;
  digest: string;
  confirm: number;
  delivered: number;
  /** The first report that said `closed`. */
  lastReport?: number;
  /** The replies to the answers in `order`; null while they are on their way. */
  verdicts: { route: number; reply: Reply | null }[];
  /** The tree-wide interrupts carried out, and the last turn that the newest one ends. */
  interrupts: { done: number; throughTurn: number };
  /** The parent has ended, so nothing can be reported. */
  gone: boolean;
}

export interface Account extends Lease {
  returned: number;
  /** The newest ask heard of. */
  asked: number;
}

export interface Child {
  number: number;
  agent: string;
  taskKey?: string;
  stage: 'hook' | 'due' | 'starting' | 'live' | 'closed' | 'salvage';
  /** What the start needs; dropped once the child is live. */
  launch?: { spec: AgentSpec; budget: Budget; context?: Context; task: Task | null };
  /** Temporal tells only the run that started a child of its end. Any other has to probe. */
  watched: boolean;
  /** It has not reported since the last probe was planned. */
  quiet?: true;

  reportSeq: number;
  usage: Usage;
  busy: boolean;
  parked: boolean;
  requests: OpenRequest[];
  moreRequests: boolean;
  /** The size of the requests last reported. If there was no room for them, `requests` is empty all the same. */
  requestBytes: number;
  interruptsDone: number;

  orderSeq: number;
  orderDue: boolean;
  slot: { wanted: number | null; granted: number };
  accounts: ByResource<Account>;
  /** The child's report `seq` is confirmed once this handle's report `after` is. */
  confirm: { wanted: number; done: number; next: { seq: number; after: number } | null };
  answers: (RoutedAnswer & { verb: number })[];
  interrupts: number;
  /** Raised to make the child report again, once there is room for its requests. */
  resends: number;
  abort?: Ending;
}

export interface Spawn {
  verb: number;
  input: VerbInputs['spawn'];
  spec: AgentSpec | null;
  /** The report whose confirmation brings a fresh ceiling. */
  report: number;
}

/** What a verb's reply waits for. */
export type Wait =
  | { until: 'confirmed'; report: number; reply: Reply }
  | { until: 'admitted' | 'interrupted'; turn: number }
  | { until: 'spawned'; child: number }
  | { until: 'closed' | 'told' };

export interface VerbRecord {
  id: number;
  verb: Verb;
  key?: string;
  /** Set on an answer that the parent routed here. */
  route?: number;
  wait?: Wait;
  reply?: Reply;
}

export interface Closing {
  by: number;
  hook: 'due' | 'running' | 'done';
  /** A caller waits for the close, so the last report needs confirming. */
  confirm: boolean;
}
