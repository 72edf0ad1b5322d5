import { ENGINE } from '../protocol/engine.ts';
import { EVENT_KEY } from '../protocol/events.ts';
import { DEFAULTS } from '../protocol/limits.ts';
import type { HandleInput } from '../protocol/messages.ts';
import { parentIdOf, ROOT } from '../protocol/names.ts';
import type { TextOrRef } from '../protocol/text.ts';
import type { Budget, TreeInput } from '../protocol/types.ts';
import { byResource, noUsage, totalsOf } from '../protocol/usage.ts';
import { advance } from './machine.ts';
import { hearOrder } from './parent/orders.ts';
import { assumeReported } from './parent/reports.ts';
import { noteEvent } from './record/events.ts';
import { least } from './record/lists.ts';
import type { HandleRecord, Log, Turn } from './record/record.ts';
import { promptItem, stash } from './turn/inbox.ts';
import { startFrom } from './turn/transcript.ts';
import { queueTurn, startTurn } from './turn/turn.ts';

type Origin = Pick<
  HandleRecord,
  'tree' | 'run' | 'id' | 'agent' | 'context' | 'inboxCap' | 'shutdownMs' | 'budget' | 'depthLimit'
>;

export function noBackground(): Pick<
  HandleRecord,
  'background' | 'earlierContexts' | 'notices' | 'wakes' | 'commissions'
> {
  const lists = { arrived: [], lookingUp: [], queued: [], running: [], asking: [], finished: [], outbox: [] };
  const commissions = { ...lists, settled: [], settledBytes: 0, settledCount: 0, specs: [] };
  return { background: [], earlierContexts: [], notices: [], wakes: [], commissions };
}

/** The log of a handle that has had so many turns without one. */
export function emptyLog(turns: number): Log {
  return { turn: turns, steers: 0, outbox: [], written: 0, requests: [], failures: 0 };
}

function blank(origin: Origin, now: number): HandleRecord {
  const { maxDepth, maxWallMs, maxTokens } = origin.budget;
  const setsDepth = maxDepth !== undefined && maxDepth < (origin.depthLimit?.max ?? Infinity);
  return {
    version: ENGINE,
    ...origin,
    task: null,
    body: origin.agent && { kind: 'agent' },
    now,
    state: 'idle',
    counters: { turn: 0, call: 0, entry: 0, job: 0, child: 0, request: 0, claim: 0, slot: 0, route: 0, verb: 0 },
    inbox: [],
    turn: null,
    followUp: false,
    ...noBackground(),
    results: [],
    head: null,
    size: origin.agent?.baseBytes ?? 0,
    unsaved: [],
    jobs: [],
    log: emptyLog(0),
    budget: { ...origin.budget },
    extended: {},
    childBudget: {},
    spawnedAt: now,
    deadlineAt: maxWallMs === undefined ? null : now + maxWallMs,
    depthLimit: setsDepth ? { limit: 'maxDepth', max: maxDepth, owner: origin.id } : origin.depthLimit,
    poolAtSpawn: maxTokens ?? null,
    usage: noUsage(),
    usageAtTurn: totalsOf(noUsage()),
    usageAtWake: totalsOf(noUsage()),
    modelCalls: 0,
    ledgers: byResource(() => ({ queue: [], claim: null, reserved: 0, returned: 0 })),
    appeals: {},
    parent: null,
    children: [],
    closedChildren: [],
    spawns: [],
    slotQueue: [],
    announced: '',
    probe: null,
    offers: {},
    verbs: [],
    waiters: [],
    closing: null,
    refusals: [],
    trace: [],
  };
}

/** The root calls no model, so the limits of the tree's budget that bind a single agent go to its agents. */
export function rootBudgets(budget: Budget, isOneShot: boolean): Pick<HandleRecord, 'budget' | 'childBudget'> {
  const { perTurn, ...own } = budget;
  const { maxChildren, ...rest } = own;
  const { maxTurns, maxConcurrent, reserve } = budget;
  const limits = { maxTurns, perTurn, reserve, ...(isOneShot && { maxChildren, maxConcurrent }) };
  const childBudget = Object.fromEntries(Object.entries(limits).filter(([, max]) => max !== undefined));
  return { budget: isOneShot ? rest : own, childBudget };
}

function queueSingleTurn(h: HandleRecord, prompt: TextOrRef): Turn {
  h.inbox.push({ ...promptItem(prompt), opens: true });
  return queueTurn(h);
}

export function createRoot(tree: string, run: string, input: TreeInput, now: number): HandleRecord {
  const {
    budget = {},
    context = {},
    inboxCap = DEFAULTS.inboxCap,
    shutdownMs = DEFAULTS.shutdownMs,
    agent,
    prompt,
  } = input;
  const h = blank({ tree, run, id: ROOT, agent: null, context, inboxCap, shutdownMs, budget, depthLimit: null }, now);
  const isOneShot = agent !== undefined && prompt !== undefined;
  Object.assign(h, rootBudgets(budget, isOneShot));
  if (isOneShot) {
    h.body = { kind: 'oneShot', agent };
    startTurn(h, queueSingleTurn(h, stash(h, prompt)));
  }
  advance(h);
  return h;
}

export function createHandle(
  { handle, task, order, history, origin, ...rest }: HandleInput,
  now: number,
): HandleRecord {
  const h = blank({ ...rest, id: handle }, now);
  // The child says this for its parent, so that it comes before all else of the child's.
  const ofParent = { handle: parentIdOf(handle) ?? ROOT, turn: origin?.turn ?? 0, isCertain: true } as const;
  noteEvent(h, { type: 'child', key: EVENT_KEY.child(handle), child: handle, call: origin?.call }, ofParent);
  if (history) startFrom(h, history);
  h.poolAtSpawn = least([h.poolAtSpawn, order.ceiling.tokensLeft]);
  h.parent = {
    order: { ...order, seq: 0, interrupts: 0, leases: {} },
    seq: 0,
    digest: '',
    confirm: 0,
    delivered: 0,
    answerReplies: [],
    interrupts: { done: 0, throughTurn: 0 },
    gone: false,
  };
  if (task) {
    h.task = { key: task.key, inlineBytes: task.inlineBytes, stays: task.stays };
    queueSingleTurn(h, task.prompt);
  }
  assumeReported(h, h.parent);
  hearOrder(h, h.parent, order);
  advance(h);
  return h;
}
