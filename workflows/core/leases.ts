// Shares the token and tool-call pools down the tree. docs/architecture.md explains why the rules are what they are.
import { DEFAULTS } from '../protocol/limits.ts';
import type { Ask, Resource, Stop } from '../protocol/messages.ts';
import { childOf, holdsSlot, next, sum } from './basics.ts';
import { appeal, LIMIT_OF, ownPoolStop, poolLeft, RESOURCES } from './budget.ts';
import type { Child, Handle, Ledger } from './record.ts';

const SELF = 0;

type Waiting = Ledger['queue'][number];

/** The answer to one of the handle's own asks. The caller spends or reserves a grant before anything else is served. */
export type OwnAnswer = { granted: number } | { refused: Stop };

export function unspent(child: Child, resource: Resource): number {
  const account = child.accounts[resource];
  return account ? Math.max(0, account.granted - account.returned - child.usage[resource]) : 0;
}

/** What is promised but not yet known to be used: the handle's own reservation and its children's leases. */
export function out(h: Handle, resource: Resource): number {
  const reserved = resource === 'tokens' ? (h.turn?.model?.reserved ?? 0) : 0;
  return reserved + sum(h.children, (child) => unspent(child, resource));
}

/** What is left of the lease from the parent; Infinity if no ancestor has a limit. */
function slack(h: Handle, resource: Resource): number {
  const lease = h.parent?.order.leases[resource];
  return lease ? lease.granted - h.ledgers[resource].returned - h.usage[resource] - out(h, resource) : Infinity;
}

function isTight(h: Handle, resource: Resource): boolean {
  return h.parent?.order.leases[resource]?.tight ?? false;
}

/** Slack is negative after a call that used more than it reserved; then this owns up to the difference. */
function handBack(h: Handle, resource: Resource): void {
  if (h.parent?.order.leases[resource]) h.ledgers[resource].returned += slack(h, resource);
}

function recall(h: Handle, resource: Resource): void {
  for (const child of h.children) {
    const account = child.accounts[resource];
    if (!account || account.tight || unspent(child, resource) === 0) continue;
    account.tight = true;
    child.orderDue = true;
  }
}

/** How many ways the pool is split: among the children that may run at once, and the handle itself. */
function ways(h: Handle): number {
  if (h.oneShot && h.children.length === 1) return 1;
  const delegated = h.turn?.calls.filter((call) => 'child' in call).length ?? 0;
  // Callers can wake more children at any moment, so room is kept for some that are not there yet.
  const woken = h.children.some((child) => child.taskKey === undefined) ? DEFAULTS.maxConcurrent : 0;
  const expected = Math.max(delegated, woken, h.children.length);
  return Math.min(expected, h.budget.maxConcurrent ?? DEFAULTS.maxConcurrent) + 1;
}

/** Gives a child more than it asked for, so that under an ample budget it never has to ask. */
function addShare(h: Handle, child: Child, resource: Resource): boolean {
  const account = child.accounts[resource];
  if (!account || isTight(h, resource) || h.ledgers[resource].queue.length > 0) return false;
  const promised = out(h, resource);
  const free = Math.min(poolLeft(h, resource) - promised, slack(h, resource));
  const split = ways(h);
  const share = Math.floor(Math.min(split === 1 ? free : free / 2, (free + promised) / split));
  if (share <= 0) return false;
  account.granted += share;
  account.tight = false;
  return true;
}

export function addShares(h: Handle, child: Child): void {
  for (const resource of RESOURCES) addShare(h, child, resource);
}

/** Puts the handle's own ask in line, or with null takes it out. */
export function want(h: Handle, resource: Resource, amount: number | null): void {
  const own = h.ledgers[resource].queue.find((ask) => ask.by === SELF);
  if ((own?.amount ?? null) === amount) return;
  withdraw(h, resource, SELF);
  if (amount !== null) h.ledgers[resource].queue.push({ by: SELF, id: next(h, 'ask'), amount });
}

export function withdraw(h: Handle, resource: Resource, by: number): void {
  const ledger = h.ledgers[resource];
  ledger.queue = ledger.queue.filter((ask) => ask.by !== by);
}

export function hearAsk(h: Handle, child: Child, resource: Resource, ask: Ask | undefined): void {
  const account = child.accounts[resource];
  if (!account || ask?.id === account.asked) return;
  withdraw(h, resource, child.number);
  if (!ask) return;
  account.asked = ask.id;
  h.ledgers[resource].queue.push({ ...ask, by: child.number });
}

/** Decides on the first in line, or returns null if it has to wait. */
function judge(h: Handle, resource: Resource, first: Waiting): OwnAnswer | null {
  const ledger = h.ledgers[resource];
  const lease = h.parent?.order.leases[resource];
  const asked = ledger.ask?.by === first.by && ledger.ask.for === first.id ? ledger.ask : null;
  const answered = asked !== null && lease?.answered === asked.id;
  ledger.ask = null;

  const refused = (answered ? lease.refused : undefined) ?? ownPoolStop(h, resource);
  if (refused) return { refused };
  const left = poolLeft(h, resource);
  if (left <= 0) {
    appeal(h, LIMIT_OF[resource]);
    return null;
  }
  // With nothing out, a call that does not fit runs alone. That is the one call by which a pool can be exceeded.
  const promised = out(h, resource);
  if (left - promised < first.amount && promised > 0) {
    recall(h, resource);
    return null;
  }
  // A tight handle may have been granted that one call, so it spends a grant only on the ask that the grant names.
  if (lease && !answered && (lease.tight || slack(h, resource) < first.amount)) {
    if (!asked) handBack(h, resource);
    ledger.ask = asked ?? { id: next(h, 'ask'), amount: first.amount, by: first.by, for: first.id };
    return null;
  }
  return { granted: first.amount };
}

function answerChild(h: Handle, resource: Resource, ask: Waiting, answer: OwnAnswer): void {
  const child = childOf(h, ask.by);
  const account = child?.accounts[resource];
  if (!child || !account) return;
  child.orderDue = true;
  account.answered = ask.id;
  account.refused = 'refused' in answer ? answer.refused : undefined;
  if ('refused' in answer) return;
  account.granted += answer.granted;
  account.tight = !addShare(h, child, resource);
}

/** Serves asks in order, until one has to wait or one of the handle's own is answered. */
export function serve(h: Handle, resource: Resource): OwnAnswer | null {
  const ledger = h.ledgers[resource];
  for (let first = ledger.queue[0]; first; first = ledger.queue[0]) {
    const answer = judge(h, resource, first);
    if (!answer) return null;
    ledger.queue.shift();
    if (first.by === SELF) return answer;
    answerChild(h, resource, first, answer);
  }
  ledger.ask = null;
  return null;
}

/** Runs after serving, so that what a grant was asked for is reserved by then and is not handed back. */
export function releaseSlack(h: Handle): void {
  for (const resource of RESOURCES) {
    if (isTight(h, resource)) recall(h, resource);
    if (isTight(h, resource) || !holdsSlot(h)) handBack(h, resource);
  }
}
