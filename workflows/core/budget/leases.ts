// Shares the pools down the tree. docs/architecture.md explains why the rules are what they are.
import { DEFAULTS } from '../../protocol/limits.ts';
import type { Claim, Cut, Need, Stop } from '../../protocol/messages.ts';
import { LIMIT_OF, type Resource, RESOURCES } from '../../protocol/usage.ts';
import { childOf, holdsSlot, next } from '../record/access.ts';
import { sum } from '../record/lists.ts';
import type { Child, HandleRecord, QueuedClaim } from '../record/record.ts';
import { appeal } from './appeals.ts';
import { isLimited, leastLeft, poolsOf } from './pools.ts';

const SELF = 0;

/** The answer to one of the handle's own claims. The caller spends or reserves a grant before anything else is served. */
export type ClaimAnswer = { granted: number; cut?: Cut } | { refused: Stop };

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

/** Slack is negative after a charge, or a call that used more than it reserved; then this owns up to the difference. */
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
  const mayGrow =
    h.commissions.running.length > 0 || h.children.some((child) => child.mode !== 'delegated' || child.kept);
  const woken = mayGrow ? DEFAULTS.maxConcurrent : 0;
  const expected = Math.max(delegated, woken, h.children.length);
  return Math.min(expected, h.budget.maxConcurrent ?? DEFAULTS.maxConcurrent) + 1;
}

/** Gives a child more than it claimed, so that under an ample budget it never has to claim. */
function addShare(h: HandleRecord, child: Child, resource: Resource): boolean {
  const account = child.accounts[resource];
  if (!account || isRecalled(h, resource) || h.ledgers[resource].queue.length > 0) return false;
  const promised = out(h, resource);
  const free = Math.min(leastLeft(poolsOf(h, resource)) - promised, slack(h, resource));
  const split = ways(h);
  // An account adds up all that was ever granted, and has to stay exact however large the pool is.
  const most = (2 ** 52 - account.granted) / 4096;
  const share = Math.floor(Math.min(split === 1 ? free : free / 2, (free + promised) / split, most));
  if (share <= 0) return false;
  account.granted += share;
  account.recalled = false;
  return true;
}

export function addShares(h: HandleRecord, child: Child): void {
  for (const resource of RESOURCES) addShare(h, child, resource);
}

/** Puts the handle's own claim in line, or with null takes it out. */
export function want(h: HandleRecord, resource: Resource, need: Need | null): void {
  const own = h.ledgers[resource].queue.find((claim) => claim.by === SELF);
  if (own?.amount === need?.amount && own?.least === need?.least && own?.last === need?.last) return;
  withdraw(h, resource, SELF);
  if (need) h.ledgers[resource].queue.push({ by: SELF, id: next(h, 'claim'), ...need });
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

/** What the handle's own pools say to a claim, or null if it has to wait. */
function judgeByPools(h: HandleRecord, resource: Resource, claim: QueuedClaim): ClaimAnswer | null {
  const withReserve = !!claim.last && (claim.by === SELF || !h.parent);
  const pools = poolsOf(h, resource, withReserve);
  if (pools.length === 0) return { granted: claim.amount };
  // A hard pool is never exceeded. Any other can be, by one call that does not fit and so runs alone.
  const isHard = resource === 'nanoUsd' || (!withReserve && pools.some(({ stop }) => stop.hasReserve));
  const [left, promised] = [leastLeft(pools), out(h, resource)];
  if (left - promised < claim.amount && promised > 0 && left > 0) {
    recall(h, resource);
    return null;
  }
  const short = pools.filter((pool) => pool.left < (isHard ? (claim.least ?? claim.amount) : 1));
  const refused = short.find((pool) => pool.stands)?.stop;
  if (refused) return { refused };
  if (short.length > 0) {
    appeal(h, LIMIT_OF[resource]);
    return null;
  }
  if (!isHard || left >= claim.amount) return { granted: claim.amount };
  return { granted: left, cut: { stop: pools.find((pool) => pool.left === left && pool.stands)?.stop } };
}

/** Decides on the first in line, or returns null if it has to wait. */
function judge(h: HandleRecord, resource: Resource, first: QueuedClaim): ClaimAnswer | null {
  const ledger = h.ledgers[resource];
  const lease = h.parent?.order.leases[resource];
  const open = ledger.claim?.by === first.by && ledger.claim.for === first.id ? ledger.claim : null;
  const answered = open !== null && lease?.answered === open.id;
  ledger.claim = null;

  if (answered && lease.refused) return { refused: lease.refused };
  const own = judgeByPools(h, resource, first);
  if (!own || 'refused' in own || !lease) return own;
  if (answered) {
    const granted = lease.cut?.to ?? open.amount;
    return granted < own.granted ? { granted, cut: { stop: lease.cut?.stop } } : own;
  }
  // A recalled handle may have been granted that one call, so it spends a grant only on the claim that the grant names.
  if (!isRecalled(h, resource) && slack(h, resource) >= own.granted) return own;
  if (!open) handBack(h, resource);
  // A reserve is not for the last answers of those further down.
  const last = first.by === SELF ? first.last : undefined;
  ledger.claim = open ?? { ...first, id: next(h, 'claim'), amount: own.granted, last, for: first.id };
  return null;
}

function answerChild(h: HandleRecord, resource: Resource, claim: QueuedClaim, answer: ClaimAnswer): void {
  const child = childOf(h, claim.by);
  const account = child?.accounts[resource];
  if (!child || !account) return;
  child.orderDue = true;
  account.answered = claim.id;
  account.refused = 'refused' in answer ? answer.refused : undefined;
  account.cut = 'cut' in answer && answer.cut ? { ...answer.cut, to: answer.granted } : undefined;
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
    if (!isLimited(h, resource)) continue;
    // A tool's charge comes after the fact, and can take what had been promised to others.
    const isOverdrawn = out(h, resource) > leastLeft(poolsOf(h, resource));
    if (isRecalled(h, resource) || isOverdrawn) recall(h, resource);
    if (isRecalled(h, resource) || !holdsSlot(h) || slack(h, resource) < 0) handBack(h, resource);
  }
}
