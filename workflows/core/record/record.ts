// All of a handle's state. It is plain JSON, since it is the input of the next run after continue-as-new.
// It is a stored format: a change to it needs a step in migrate.ts.
import type { Arrival, ReplyAddress, Settled, Settlement, TaskInput } from '../../protocol/commissions.ts';
import { ENGINE } from '../../protocol/engine.ts';
import type { Stretch, WireEvent } from '../../protocol/events.ts';
import type { Attempt, CallResult, Delegation, Head, JobInput, JobName, Notice, Unsaved } from '../../protocol/jobs.ts';
import type {
  AgentSpec,
  Claim,
  Cut,
  Ending,
  Lease,
  Need,
  OpenRequest,
  Order,
  Outcome,
  RoutedAnswer,
  Send,
  Stop,
  Task,
  WireRequest,
} from '../../protocol/messages.ts';
import type { TextOrRef } from '../../protocol/text.ts';
import type {
  Answer,
  Budget,
  CloseReason,
  Context,
  ExtensibleLimit,
  Extension,
  HandleState,
  InboxItem,
  Refusal,
  Reply,
} from '../../protocol/types.ts';
import type { ByResource, Resource, Spend, Totals, Usage } from '../../protocol/usage.ts';
import type { Verb, VerbInputs } from '../../protocol/verbs.ts';

export interface HandleRecord {
  /** The engine that wrote it. */
  version: typeof ENGINE;
  tree: string;
  run: string;
  id: string;
  /** Null for the root. */
  agent: AgentSpec | null;
  /** What its turns do. Null for a root that has none. */
  body: BodyState | null;
  context: Context;
  /** The fields that wakes have given for the next turn to start. */
  nextContext?: Context;
  inboxCap: number;
  shutdownMs: number;
  /** Set if a call of its parent's waits for its result. */
  task: Omit<Task, 'prompt'> | null;

  /** The time of the latest event. It never goes back. */
  now: number;
  /** Derived by `advance`, and kept so that a change can be traced. `closed` is for good. */
  state: HandleState;
  /** The last number given out, of each kind. None is used twice. */
  counters: Record<
    'turn' | 'call' | 'entry' | 'job' | 'child' | 'request' | 'claim' | 'slot' | 'route' | 'verb',
    number
  >;

  inbox: InboxEntry[];
  turn: Turn | null;
  /** A wake came while the turn was under way, so another follows. False while there is no turn. */
  followUp: boolean;
  /** The calls that go on without their turn, until they have a result. */
  background: BackgroundCall[];
  /** The contexts that those began with, where a wake has changed the handle's since. Oldest first. */
  earlierContexts: { throughCall: number; context: Context }[];
  /** The results that no turn has taken yet. One that `isQuiet` starts none, or has started one already. */
  notices: (Notice & { isQuiet?: true })[];
  /** Soonest first. */
  wakes: (Omit<VerbInputs['wake'], 'at'> & { at: number })[];
  commissions: Commissions;
  /** In order of turn, with no gaps. */
  results: TurnResult[];
  /** The transcript's last entry in the store. */
  head: string | null;
  /** An upper bound on the transcript's tokens up to `head`. */
  size: number;
  /** What follows `head` and is not in the store yet. Between turns it is empty, unless a save failed. */
  unsaved: Unsaved[];
  /** Where the next turn that takes the inbox goes on from, if a wake with `before` is waiting for it. */
  rewind?: Rewind;
  /** Why the last save failed, until the store has worked again. */
  storeFault?: string;
  /** A job stays here until its outcome is known, cancelled or not. */
  jobs: Job[];
  log: Log;

  /** Its own limits, extensions included. */
  budget: Budget;
  /** How much of each came from extensions. */
  extended: Extension;
  /** Limits that were given to it for its children. */
  childBudget: Budget;
  spawnedAt: number;
  /** Set if and only if it has a `maxWallMs` of its own. */
  deadlineAt: number | null;
  /** The least `maxDepth` at or above this handle. */
  depthLimit: Stop | null;
  /** What its own and its ancestors' pools had left at its spawn. It is for the snapshot: leases enforce the limits. */
  poolAtSpawn: number | null;
  /** Its own, plus the `usage` of every child that it has had. */
  usage: Usage;
  /** Its usage when its latest turn started. */
  usageAtTurn: Totals;
  /** The same for the latest turn that a wake started, which is what `perTurn` counts from. */
  usageAtWake: Totals;
  modelCalls: number;
  ledgers: Record<Resource, Ledger>;
  /** Where the appeal stands on each limit that has been reached. Empty while the subtree has no turn. */
  appeals: Partial<Record<ExtensibleLimit, 'deciding' | 'stop' | WireRequest>>;

  /** Null for the root. */
  parent: ParentLink | null;
  children: Child[];
  closedChildren: ({ name: string; taskKey?: string } & Partial<Spend>)[];
  /** `spawn` verbs that have no child yet, in the order that they came. */
  spawns: Spawn[];
  /** The numbers of the children that wait for a slot, first in first out. A task may have no `Child` yet. */
  slotQueue: number[];
  /** The part of the ceiling that children must hear of at once, as they last heard it. */
  announced: string;
  /** Set only while something waits for a child that is not `watched`. */
  probe: { at: number; intervalMs: number } | null;

  /** Where this agent's `waitFor` hook stands on each open request, by id. */
  offers: Record<string, 'offered' | 'passed'>;
  verbs: VerbRecord[];
  waiters: { replyTo: string; turn: number }[];
  /** Never unset. */
  closing: Closing | null;
  refusals: Refusal[];
  trace: { at: number; line: string }[];
}

/** `turn` is the latest that has started. */
export interface Log extends Stretch {
  /** The events that no job has written yet, oldest first, and the number of those before them. */
  outbox: WireEvent[];
  written: number;
  /** The ids of the handle's own requests that the log has as open, or will have. */
  requests: string[];
  /** The store's copy of the transcript's position is out of date, until a job with a higher id has written it. */
  staleThrough?: number;
  /** Counts the `log` jobs that have failed in a row. The next waits until `retryAt`. */
  failures: number;
  retryAt?: number;
}

export interface Rewind extends Head {
  /** The id of that wake. */
  verb: number;
  /** Set if it has no prompt to leave in the inbox, so that nothing of it outlasts the interrupt of its turn. */
  onlyForTurn?: number;
}

export type BodyState =
  | { kind: 'agent' }
  /** `refusal` says why its agent could not be spawned. */
  | { kind: 'oneShot'; agent: string; refusal?: string };

export interface InboxEntry extends Omit<InboxItem, 'text'> {
  text: TextOrRef;
  /** The prompt of the wake that opened the turn. */
  opens?: true;
  /** A steer that no turn was at work for. It is not put back once a model has seen it. */
  once?: true;
  /** A turn drained it and was refused by every model, so it may be what they refuse. */
  refused?: true;
  /** On a prompt: the first wake with `before` that came after it. It goes when that or a later one takes effect. */
  droppedBy?: number;
}

export interface ModelCall {
  /** The entry that will hold the reply. All attempts share it. */
  entry: string;
  attempt: Attempt;
}

/** A turn goes down this list, and round `modelDue`, `modelRunning` and `calls` until it stops. It can stop anywhere. */
export type Phase =
  /** Once `report` is confirmed, the ancestors' budgets are fresh enough to judge. */
  | { name: 'admitting'; report: number }
  /** It waits for its first slot. */
  | { name: 'queued' }
  | ({ name: 'modelDue'; notBefore: number; quotes?: ByResource<Need>; isQuoteForLast?: true } & ModelCall)
  | ({ name: 'modelRunning' } & ModelCall)
  | { name: 'calls' }
  /** The model has nothing to do, but a task does not end while it has background work. */
  | { name: 'awaiting' }
  | EndPhase;

export interface EndPhase {
  /** First it waits for its jobs and children to stop, and then for the transcript to be saved. */
  name: 'stopping' | 'saving';
  ending: Ending;
  /** How far the turn had come. One that was `refused` had no budget to start on. */
  from: 'admitting' | 'refused' | 'queued' | 'working';
}

export interface Turn {
  number: number;
  phase: Phase;
  /** The slot ticket that the turn holds or waits for; null once it has given its slot up to wait for an answer. */
  slot: number | null;
  /** Its result while it waits for an answer. Set only in `modelDue`, `calls` and `awaiting`, and then `slot` is null. */
  pending: TurnResult | null;
  /** What it took from the inbox when it started. It puts back what it does not consume. */
  drained: InboxEntry[];
  /** The transcript's head at the start. While it is still the head, the model has seen nothing of this turn. */
  after: string | null;
  /** The calls of the last reply, until they all have results. */
  calls: Call[];
  /** Has every agent that a queued call names. */
  team: AgentSpec[];
  modelCalls: number;
  /** The model's last text that was not empty. */
  text: TextOrRef;
  output?: TextOrRef;
  /** The turn ends this way once its calls are done; after a `stop`, the model first gets to write its answer. */
  plannedEnding: Ending | null;
  /** The last of the turns that were to follow this one and were interrupted before they could. */
  cancelledAfter?: number;
  /** The latest result of a `relayed` child. */
  relayed?: Outcome;
  /** All different, and in the order that they came. */
  warnings?: string[];
  /** `nextContext` as it would be without the wake that opened the turn, which may yet be refused. */
  contextIfRefused?: Context;
  /** The same for `rewind`, if that wake has `before`. */
  rewindIfRefused?: Rewind | null;
  /** It cannot end on its last reply, which made calls or does not fit the output schema. */
  isUnfit?: true;
  /** No wake has asked for it, so it leaves the inbox alone. */
  isForNotices?: true;
  /** The steers that have not joined it yet, and when the first came. Neither is ever empty. */
  steers?: Steer[];
  steeredAt?: number;
  /** Its model calls when a steer last joined it. */
  steeredAfter?: number;
  /** Steers and notices that follow all else that is not in the store yet. */
  joined?: Unsaved[];
}

export interface Steer extends Pick<InboxEntry, 'droppedBy'> {
  text: TextOrRef;
  context?: Context;
}

/** The reply that made a call, and the call's place in it. */
export interface Origin {
  step: string;
  index: number;
  inlineBytes: number;
}

export interface Away extends Origin {
  /** Negative. */
  id: number;
  /** The id that the model knows it by. */
  name: string;
  /** Set if it stands for the result of this turn of a kept child. */
  turn?: number;
  stopped?: Ending;
  isQuiet?: true;
}

export type BackgroundCall = Call & { away: Away };

export type Requester = { key: string } & ReplyAddress;

export interface Commission {
  /** All who have asked for it, by its key or by its name. */
  requesters: Requester[];
  memo?: string;
}

interface Unchecked {
  requester: Requester;
  /** The verb whose reply waits for the look-up. */
  verb?: number;
  dropped?: Ending;
}

/** A commission goes through these lists in order. */
export interface Commissions {
  arrived: (Unchecked & { arrival: Arrival })[];
  /** One for each arrival in the `settle` job. */
  lookingUp: Unchecked[];
  queued: (Commission & Omit<TaskInput, 'prompt'> & { prompt: TextOrRef })[];
  running: (Commission & { child: number })[];
  asking: (Commission & { request: WireRequest })[];
  /** Those that the `settle` job stores come first. One that `isForGood` is remembered under its name. */
  finished: (Commission & { settlement: Settlement; isForGood: boolean })[];
  outbox: (ReplyAddress & { replyTo: string; settled: Settled })[];
  /** The latest, for callers that ask by query, with their size and the number of all that there have been. */
  settled: Settled[];
  settledBytes: number;
  settledCount: number;
  /** Has every agent that a queued task names. */
  specs: AgentSpec[];
}

/** `round` counts the answers that the call has had. */
export type Call = { name: string; preview: string; round: number; away?: Away } & (
  | { stage: 'unadmitted'; task?: Delegation; background?: true }
  | { stage: 'ready'; answer?: Answer; taskQueue?: string }
  /** A `task_wait`. */
  | { stage: 'waiting'; ids?: string[] }
  | { stage: 'running' }
  | { stage: 'suspended'; request: WireRequest }
  | { stage: 'queued'; task: Delegation; child: number }
  | { stage: 'delegated'; child: number; reviewed?: true }
  | { stage: 'done'; result: CallResult }
);

export interface TurnResult {
  outcome: Outcome;
  /** Callers see the result once this report is confirmed, so that the ancestors' snapshots agree with it. */
  report: number;
  /** The turn's part of the transcript. */
  after: string | null;
  head: string | null;
}

/** What a job is for: a call by its id, a child by its number, or a verb by its id. */
export interface Owner {
  kind: 'call' | 'child' | 'verb';
  id: number;
}

export type Job = {
  [Name in JobName]: {
    id: number;
    name: Name;
    input: JobInput<Name>;
    /** Absent if the job is the handle's own. */
    owner?: Owner;
    started: boolean;
    /** It was left behind in an earlier run, and has to be started again. */
    again?: true;
    cancel?: 'due' | 'sent';
    /** It was started with the handle's events up to this number. */
    carries?: number;
  };
}[JobName];

/** `by` is a child's number, or 0 for this handle. */
export type QueuedClaim = Claim & { by: number };

export interface Ledger {
  /** First in first out, with at most one claim by each. */
  queue: QueuedClaim[];
  /** The open claim on the parent. It is `for` the first in `queue`. */
  claim: (QueuedClaim & { for: number }) | null;
  /** Set aside for the handle's own model call. */
  reserved: number;
  /** Set if that is less than it claimed. */
  cut?: Cut;
  /** All that was ever handed back to the parent. */
  returned: number;
}

export interface ParentLink {
  /** The newest order, without its answers. */
  order: Order;
  /** The last report's number. */
  seq: number;
  /** The part of that report whose change calls for another. Empty to force one. */
  digest: string;
  /** The newest report that has to be confirmed. At most `seq` + 1. */
  confirm: number;
  /** The newest report that reached the parent. At most `seq`. */
  delivered: number;
  /** The first report that said `closed`. */
  lastReport?: number;
  /** One for each answer in the newest order; null until the asker has judged it. */
  answerReplies: { route: number; reply: Reply | null }[];
  /** The tree-wide interrupts carried out, and the last turn that the newest one ends. */
  interrupts: { done: number; throughTurn: number };
  /** The last `task_send` that it has acted on. */
  heardSend?: number;
  /** The parent has ended, so nothing can be reported. The handle is closing. */
  gone: boolean;
}

/** A child's lease as its parent keeps it. What is out is `granted`, less `returned` and the child's usage. */
export interface Account extends Omit<Lease, 'tight'> {
  returned: number;
  /** The child may keep nothing that it has not reserved. */
  recalled: boolean;
  /** The newest claim heard of. At least `answered`. */
  claimed: number;
}

export interface Child {
  number: number;
  agent: string;
  /** Callers wake a `spawned` child. The others serve one call, and a `relayed` one's result is this handle's too. */
  mode: 'spawned' | 'delegated' | 'relayed';
  /** Set if and only if it is `delegated`. */
  taskKey?: string;
  /** Set on a delegated child that works in the background, and stays open after each answer. */
  kept?: Kept;
  /** It only goes forward. `salvage` is for a workflow that ended without a last report. */
  stage: 'hook' | 'due' | 'starting' | 'live' | 'salvage' | 'closed';
  /** What the start needs. Dropped once the child is live. */
  launch?: Launch;
  /** Temporal tells only the run that started a child of its end. Any other has to probe. */
  watched: boolean;
  /** It has not reported since the last probe was planned. */
  quiet?: true;

  /** The newest report's number. The fields up to `interruptsDone` are as that report had them. */
  reportSeq: number;
  usage: Usage;
  busy: boolean;
  parked: boolean;
  pausedOn?: string[];
  /** Empty if there was no room for them. */
  requests: OpenRequest[];
  moreRequests: boolean;
  /** The size of the requests, whether there was room or not. */
  requestBytes: number;
  /** At most `interrupts`. */
  interruptsDone: number;

  /** The last order's number. */
  orderSeq: number;
  /** Something below has changed since that order, or it may not have arrived. */
  orderDue: boolean;
  /** Tickets. The child holds a slot while the two are equal. */
  slot: { wanted: number | null; granted: number };
  /** One for each resource that is limited at or above this handle. None once the child has closed. */
  accounts: ByResource<Account>;
  /** The child's report `next.seq` is confirmed once this handle's report `next.after` is. */
  confirm: { wanted: number; done: number; next: { seq: number; after: number } | null };
  /** Every order repeats these, until a report has the reply. */
  answers: (RoutedAnswer & { verb: number })[];
  /** Counts the interrupts of the whole tree that were passed to it. */
  interrupts: number;
  /** The last of those that drops the wakes that are set. */
  dropsWakes?: number;
  /** Raised to make the child report again, once there is room for its requests. */
  resends: number;
  /** In place of `usage`, for a closed child that has come back to be sent an order again. */
  spend?: Partial<Spend>;
  /** Set once the turn that it serves is stopping. */
  abort?: Ending;
}

export interface Kept {
  /** Of its `task` call, for `afterTool`. */
  origin: Origin;
  round: number;
  reviewed?: true;
  inTurn: boolean;
  /** Every order repeats these, until a report has heard them. */
  sends: Send[];
  lastSend: number;
  heardTurn: number;
  /** The work that it is on was stopped from here, so its result starts no turn. */
  isStopped?: true;
}

export interface Launch {
  spec: AgentSpec;
  budget: Budget;
  context?: Context;
  history?: Head;
  /** Set for a kept child: the background call whose context it inherits. */
  call?: number;
  task: Task | null;
}

export interface Spawn {
  verb: number;
  input: VerbInputs['spawn'];
  /** Null until the `define` job is done. */
  spec: AgentSpec | null;
  /** The report whose confirmation brings a fresh ceiling. */
  report: number;
}

/** What a verb's reply waits for. */
export type Wait =
  | { until: 'confirmed'; report: number; reply: Reply }
  | { until: 'admitted' | 'interrupted'; turn: number }
  | { until: 'spawned'; child: number }
  | { until: 'branched'; wake: VerbInputs['wake'] }
  /** No turn below shows one of these closed requests as its result any more. */
  | { until: 'resumed'; requests: string[] }
  | { until: 'closed' | 'told' };

/** It has either `wait` or `reply`. Only one with a `key` is kept after its reply. */
export interface VerbRecord {
  id: number;
  verb: Verb;
  key?: string;
  /** Set on an answer that the parent routed here. */
  route?: number;
  /** It was refused only after it had had an effect, so a repeat gets the same refusal. */
  final?: true;
  wait?: Wait;
  reply?: Reply;
}

export interface Closing {
  /** When a running turn is aborted. It only gets earlier. */
  by: number;
  /** The first reason stands, except against `reset`. */
  reason: CloseReason;
  hook: 'due' | 'running' | 'done';
  /** A caller waits for the close, so the last report needs confirming. */
  confirm: boolean;
}
