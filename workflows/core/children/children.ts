// The parent's side of the link: reports that come up, orders that go down, and a child's end.
import { ENGINE } from '../../protocol/engine.ts';
import { WINDOWS } from '../../protocol/limits.ts';
import type { HandleInput, Order, Report } from '../../protocol/messages.ts';
import {
  addUsage,
  byResource,
  estimatedUsage,
  noUsage,
  RESOURCES,
  spendOf,
  type Usage,
  wholeUsage,
} from '../../protocol/usage.ts';
import { hearClaim, unspent, withdraw } from '../budget/leases.ts';
import { ceilingOf } from '../budget/limits.ts';
import { addJob, childOf, confirmNextReport, idOf, isConfirmed, trace } from '../record/access.ts';
import { callIdOf, nameOf, originOf } from '../record/calls.ts';
import { contextOfChild } from '../record/contexts.ts';
import { callRefOf, closingOf, noteEvent } from '../record/events.ts';
import { keepLast, remove } from '../record/lists.ts';
import type { Child, HandleRecord, Launch } from '../record/record.ts';
import { tell, verbById } from '../record/replies.ts';
import { notOpen } from '../requests/answers.ts';
import { hearRequests } from '../requests/requests.ts';
import { advanceProbe } from './probe.ts';

/** Above the number of any message. */
const LAST = 2 ** 52;

export function blankChild(number: number, agent: string, mode: Child['mode']): Child {
  return {
    number,
    agent,
    mode,
    stage: 'due',
    watched: true,
    reportSeq: 0,
    usage: noUsage(),
    busy: false,
    parked: false,
    requests: [],
    moreRequests: false,
    requestBytes: 0,
    interruptsDone: 0,
    orderSeq: 0,
    orderDue: false,
    slot: { wanted: null, granted: 0 },
    accounts: {},
    confirm: { wanted: 0, done: 0, next: null },
    answers: [],
    interrupts: 0,
    resends: 0,
  };
}

export function nextOrder(h: HandleRecord, child: Child): Order {
  child.orderDue = false;
  const leases: Order['leases'] = {};
  for (const resource of RESOURCES) {
    const account = child.accounts[resource];
    if (!account) continue;
    const { granted, answered, refused, cut, recalled } = account;
    leases[resource] = { granted, answered, refused, cut, tight: recalled };
  }
  return {
    engine: ENGINE,
    run: h.run,
    seq: ++child.orderSeq,
    confirmed: child.confirm.done,
    slot: child.slot.granted,
    leases,
    ceiling: ceilingOf(h),
    answers: child.answers.map(({ route, answer }) => ({ route, answer })),
    interrupts: child.interrupts,
    dropsWakes: child.dropsWakes,
    sends: child.kept && [...child.kept.sends],
    heardTurn: child.kept?.heardTurn,
    resends: child.resends,
    abort: child.abort,
    closeBy: h.closing?.by,
    reset: h.closing?.reason === 'reset' || undefined,
  };
}

export function startInput(h: HandleRecord, child: Child, launch: Launch): HandleInput {
  const { tree, run, inboxCap, shutdownMs, depthLimit } = h;
  const { spec: agent, budget, task, history } = launch;
  const context = contextOfChild(h, child);
  const order = nextOrder(h, child);
  const id = h.agent ? callIdOf(h, child.number) : undefined;
  const call = child.kept?.origin ?? (id === undefined ? undefined : originOf(h, id));
  return {
    tree,
    run,
    handle: idOf(h, child),
    agent,
    budget,
    context,
    inboxCap,
    shutdownMs,
    depthLimit,
    task,
    order,
    origin: { turn: h.log.turn, call: call && callRefOf(call) },
    ...(history && { history }),
  };
}

function replySpawn(h: HandleRecord, child: Child, error?: string): void {
  const record = h.verbs.find(({ wait }) => wait?.until === 'spawned' && wait.child === child.number);
  // It has run `onSpawn`, and counts towards `maxChildren`.
  if (record && error !== undefined) record.final = true;
  tell(h, record, error === undefined ? { ok: true, handle: idOf(h, child) } : { ok: false, error });
}

export function hearStarted(h: HandleRecord, child: Child): void {
  if (child.stage !== 'starting') return;
  child.stage = 'live';
  delete child.launch;
  replySpawn(h, child);
}

function takeUsage(h: HandleRecord, child: Child, usage: Usage): void {
  h.usage = addUsage(addUsage(h.usage, usage), child.usage, -1);
  child.usage = wholeUsage(usage);
}

function wantSlot(h: HandleRecord, child: Child, ticket: number | null): void {
  if (ticket === child.slot.wanted) return;
  child.slot.wanted = ticket;
  remove(h.slotQueue, child.number);
  if (ticket !== null && ticket !== child.slot.granted) h.slotQueue.push(child.number);
}

/** Takes back the child's slot and its place in every line. Its lease stays out until its usage is known. */
function release(h: HandleRecord, child: Child): void {
  wantSlot(h, child, null);
  for (const resource of RESOURCES) withdraw(h, resource, child.number);
  for (const { verb, answer } of child.answers.splice(0)) tell(h, verbById(h, verb), notOpen(answer.id));
  Object.assign(child, { requests: [], moreRequests: false, requestBytes: 0, parked: false, pausedOn: undefined });
}

function finish(h: HandleRecord, child: Child): void {
  release(h, child);
  Object.assign(child, { stage: 'closed', busy: false, accounts: {} });
  // A closed child needs no order but a confirmation that it may not have had.
  child.orderDue &&= child.confirm.wanted > 0;
}

/** Returns whether the report was news. */
export function hearReport(h: HandleRecord, child: Child, report: Report): boolean {
  // A report can overtake the news of the start.
  hearStarted(h, child);
  if (child.stage !== 'live' || report.seq <= child.reportSeq) return false;
  const { busy, parked, pausedOn, moreRequests } = report;
  Object.assign(child, {
    reportSeq: report.seq,
    busy,
    parked,
    pausedOn,
    moreRequests,
    interruptsDone: report.interrupts,
  });
  delete child.quiet;
  child.confirm.wanted = report.confirm;
  takeUsage(h, child, report.usage);
  wantSlot(h, child, report.slot);
  hearRequests(h, child, report.requests);
  for (const resource of RESOURCES) {
    const account = child.accounts[resource];
    if (account) account.returned = report.returned[resource] ?? 0;
    hearClaim(h, child, resource, report.asks[resource]);
  }
  for (const { route, reply } of report.verdicts) {
    const routed = child.answers.find((each) => each.route === route);
    if (!routed) continue;
    remove(child.answers, routed);
    tell(h, verbById(h, routed.verb), reply);
  }
  if (report.closed) finish(h, child);
  return true;
}

export function hearNotStarted(h: HandleRecord, child: Child, error: string): void {
  replySpawn(h, child, error);
  finish(h, child);
  remove(h.children, child);
}

/** The child's workflow has ended. Without a last report, an operator terminated it. */
export function hearEnded(h: HandleRecord, child: Child): void {
  hearStarted(h, child);
  if (child.stage === 'closed') child.confirm = { wanted: 0, done: 0, next: null };
  child.orderDue = false;
  if (child.stage !== 'live') return;
  child.stage = 'salvage';
  trace(h, `${idOf(h, child)} was terminated`);
  for (const { request } of child.requests)
    noteEvent(h, closingOf('withdrawn', { id: request.id, ok: false }), { handle: request.handle, turn: 0 });
  release(h, child);
  addJob(h, 'salvage', null, { kind: 'child', id: child.number });
}

/** If what a terminated child used cannot be found out, all of its lease counts as used. */
export function hearSalvage(h: HandleRecord, child: Child, found: Usage | null): void {
  const lease = byResource((resource) => unspent(child, resource));
  const guess = estimatedUsage('unknown', lease.tokens, 0, child.accounts.nanoUsd && lease.nanoUsd);
  const byModel = lease.tokens || lease.nanoUsd ? guess.byModel : {};
  takeUsage(h, child, found ?? addUsage(child.usage, { ...guess, ...lease, byModel }));
  child.confirm = { wanted: 0, done: 0, next: null };
  finish(h, child);
}

function advanceConfirmation(h: HandleRecord, child: Child): void {
  const { confirm } = child;
  while (confirm.wanted > confirm.done) {
    confirm.next ??= { seq: confirm.wanted, after: confirmNextReport(h) };
    if (!isConfirmed(h, confirm.next.after)) return;
    confirm.done = confirm.next.seq;
    confirm.next = null;
    child.orderDue = true;
  }
}

function retire(h: HandleRecord, child: Child): void {
  remove(h.children, child);
  const spend = child.spend ?? spendOf(child.usage);
  h.closedChildren.push({ name: nameOf(child), taskKey: child.taskKey, ...spend });
  keepLast(h.closedChildren, WINDOWS.closedChildren);
}

/** A closed child stays until it has been sent the confirmation that it waits for. */
export function retireIfDone(h: HandleRecord, child: Child): boolean {
  const done = child.stage === 'closed' && !child.orderDue && child.confirm.wanted <= child.confirm.done;
  if (done) retire(h, child);
  return done;
}

/** A retired child cannot end without its last confirmation, so it comes back for one that outranks every other. */
export function hearOrderLost(h: HandleRecord, number: number): void {
  const retired = h.closedChildren.find(({ name }) => name.endsWith(`.${number}`));
  if (retired) {
    remove(h.closedChildren, retired);
    h.children.push({
      ...blankChild(
        number,
        retired.name.slice(0, retired.name.lastIndexOf('.')),
        retired.taskKey ? 'delegated' : 'spawned',
      ),
      taskKey: retired.taskKey,
      spend: { usageTotal: retired.usageTotal, usdTotal: retired.usdTotal },
      stage: 'closed',
      orderSeq: LAST,
      confirm: { wanted: LAST, done: LAST, next: null },
    });
  }
  const child = childOf(h, number);
  if (child) child.orderDue = true;
}

export function advanceChildren(h: HandleRecord): void {
  const { deadline, holdAt, paused } = ceilingOf(h);
  const urgent = JSON.stringify([deadline, holdAt, Object.values(paused).map(({ id }) => id), h.closing?.by]);
  const changed = urgent !== h.announced;
  h.announced = urgent;
  for (const child of [...h.children]) {
    if (changed && child.stage !== 'closed') child.orderDue = true;
    advanceConfirmation(h, child);
    retireIfDone(h, child);
  }
  advanceProbe(h);
}
