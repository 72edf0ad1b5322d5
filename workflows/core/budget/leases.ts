// Shares the pools down the tree. docs/architecture.md explains why the rules are what they are.
import { DEFAULTS } from '../../protocol/limits.ts';
import type { Claim, Stop } from '../../protocol/messages.ts';
import { LIMIT_OF, type Resource, RESOURCES } from '../../protocol/usage.ts';
import { childOf, holdsSlot, next } from '../record/access.ts';
import { sum } from '../record/lists.ts';
import type { Child, HandleRecord, QueuedClaim } from '../record/record.ts';
import { appeal, ownPoolStop, poolLeft } from './limits.ts';

const SELF = 0;

/** The answer to one of the handle's own claims. The caller spends or reserves a grant before anything else is served. */
export type ClaimAnswer = { granted: number } | { refused: Stop };

export function unspent(child: Child, resource: Resource): number {
  const account = child.accounts[resource];
  return account ? Math.max(0, account.granted - account.returned - child.usage[resource]) : 0;
}

/** What is promised but not yet known to be used: the handle's own reservation and its children's leases. */
export function out(h: HandleRecord, resource: Resource): number {
  return h.ledgers[resource].reserved + sum(h.children, (child) => unspent(child, resource));
}

/** What is left of the lease from the parent; Infinity if no ancestor has a limit. */
function slack(h: HandleRecord, resource: Resource): number {
  const lease = h.parent?.order.leases[resource];
  return lease ? lease.granted - h.ledgers[resource].returned - h.usage[resource] - out(h, resource) : Infinity;
}

export function isRecalled(h: HandleRecord, resource: Resource): boolean {
  return h.parent?.order.leases[resource]?.tight ?? false;
}

/** Slack is negative after a call that used more than it reserved; then this owns up to the difference. */
function handBack(h: HandleRecord, resource: Resource): void {
  if (h.parent?.order.leases[resource]) h.ledgers[resource].returned += slack(h, resource);
}

function recall(h: HandleRecord, resource: Resource): void {
  for (const child of h.children) {
    const account = child.accounts[resource];
    if (!account || account.recalled || unspent(child, resource) === 0) continue;
    account.recalled = true;
    child.orderDue = true;
  }
}

/** How many ways the pool is split: among the children that may run at once, and the handle itself. */
function ways(h: HandleRecord): number {
  if (h.body?.kind === 'oneShot' && h.children.length === 1) return 1;
  const delegated = h.turn?.calls.filter((call) => 'child' in call).length ?? 0;
  // Callers can wake more children at any moment, so room is kept for some that are not there yet.
  const woken = h.children.some((child) => child.mode !== 'delegated') ? DEFAULTS.maxConcurrent : 0;
  const expected = Math.max(delegated, woken, h.children.length);
  return Math.min(expected, h.budget.maxConcurrent ?? DEFAULTS.maxConcurrent) + 1;
}

/** Gives a child more than it claimed, so that under an ample budget it never has to claim. */
function addShare(h: HandleRecord, child: Child, resource: Resource): boolean {
  const account = child.accounts[resource];
  if (!account || isRecalled(h, resource) || h.ledgers[resource].queue.length > 0) return false;
  const promised = out(h, resource);
  const free = Math.min(poolLeft(h, resource) - promised, slack(h, resource));
  const split = ways(h);
  const share = Math.floor(Math.min(split === 1 ? free : free / 2, (free + promised) / split));
  if (share <= 0) return false;
  account.granted += share;
  account.recalled = false;
  return true;
}

export function addShares(h: HandleRecord, child: Child): void {
  for (const resource of RESOURCES) addShare(h, child, resource);
}

/** Puts the handle's own claim in line, or with null takes it out. */
export function want(h: HandleRecord, resource: Resource, amount: number | null): void {
  const own = h.ledgers[resource].queue.find((claim) => claim.by === SELF);
  if ((own?.amount ?? null) === amount) return;
  withdraw(h, resource, SELF);
  if (amount !== null) h.ledgers[resource].queue.push({ by: SELF, id: next(h, 'claim'), amount });
}

export function withdraw(h: HandleRecord, resource: Resource, by: number): void {
  const ledger = h.ledgers[resource];
  ledger.queue = ledger.queue.filter((claim) => claim.by !== by);
}

export function hearClaim(h: HandleRecord, child: Child, resource: Resource, claim: Claim | undefined): void {
  const account = child.accounts[resource];
  if (!account || claim?.id === account.claimed) return;
  withdraw(h, resource, child.number);
  if (!claim) return;
  account.claimed = claim.id;
  h.ledgers[resource].queue.push({ ...claim, by: child.number });
}

/** Decides on the first in line, or returns null if it has to wait. */
function judge(h: HandleRecord, resource: Resource, first: QueuedClaim): ClaimAnswer | null {
  const ledger = h.ledgers[resource];
  const lease = h.parent?.order.leases[resource];
  const open = ledger.claim?.by === first.by && ledger.claim.for === first.id ? ledger.claim : null;
  const answered = open !== null && lease?.answered === open.id;
  ledger.claim = null;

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
  // A recalled handle may have been granted that one call, so it spends a grant only on the claim that the grant names.
  if (lease && !answered && (isRecalled(h, resource) || slack(h, resource) < first.amount)) {
    if (!open) handBack(h, resource);
    ledger.claim = open ?? { id: next(h, 'claim'), amount: first.amount, by: first.by, for: first.id };
    return null;
  }
  return { granted: first.amount };
}

function answerChild(h: HandleRecord, resource: Resource, claim: QueuedClaim, answer: ClaimAnswer): void {
  const child = childOf(h, claim.by);
  const account = child?.accounts[resource];
  if (!child || !account) return;
  child.orderDue = true;
  account.answered = claim.id;
  account.refused = 'refused' in answer ? answer.refused : undefined;
  if ('refused' in answer) return;
  account.granted += answer.granted;
  account.recalled = !addShare(h, child, resource);
}

/** Serves claims in order, until one has to wait or one of the handle's own is answered. */
export function serve(h: HandleRecord, resource: Resource): ClaimAnswer | null {
  const ledger = h.ledgers[resource];
  for (let first = ledger.queue[0]; first; first = ledger.queue[0]) {
    const answer = judge(h, resource, first);
    if (!answer) return null;
    ledger.queue.shift();
    if (first.by === SELF) return answer;
    answerChild(h, resource, first, answer);
  }
  ledger.claim = null;
  return null;
}

/** Runs after serving, so that what a grant was claimed for is reserved by then and is not handed back. */
export function releaseSlack(h: HandleRecord): void {
  for (const resource of RESOURCES) {
    if (isRecalled(h, resource)) recall(h, resource);
    if (isRecalled(h, resource) || !holdsSlot(h)) handBack(h, resource);
  }
}
