// A handle's own limits on the resources that are leased: one for its life, and one for each turn.
import type { Stop } from '../../protocol/messages.ts';
import { toNanoUsd } from '../../protocol/money.ts';
import { pathOf, ROOT } from '../../protocol/names.ts';
import type { ExtensibleLimit, Limit } from '../../protocol/types.ts';
import { LIMIT_OF, type Resource } from '../../protocol/usage.ts';
import { hasHook } from '../record/access.ts';
import type { HandleRecord, Turn } from '../record/record.ts';

export interface Pool {
  left: number;
  stop: Stop;
  /** Nobody is to be asked for more. */
  stands: boolean;
}

export function mayAppeal(h: HandleRecord): boolean {
  return h.budget.whenSpent === 'suspend' || hasHook(h, 'onBudget');
}

/** A limit stands unless a hook or a person may still extend it. */
export function stands(h: HandleRecord, limit: ExtensibleLimit): boolean {
  return !mayAppeal(h) || h.appeals[limit] === 'stop' || h.closing !== null;
}

export function stopAt(h: HandleRecord, limit: Limit, max: number): Stop {
  const hasReserve = !!h.budget.reserve && !limit.endsWith('maxToolCalls');
  return { limit, max, owner: h.id, ...(hasReserve && { hasReserve }) };
}

/** The limit that stopped the work has kept something back for this handle to answer with. */
export function isReservedFor(h: HandleRecord, stop: Stop | undefined): boolean {
  if (!stop?.hasReserve || !h.agent) return false;
  return stop.owner === h.id || (stop.owner === ROOT && pathOf(h.id).length === 1);
}

export function isOnLastAnswer(h: HandleRecord, turn: Turn): boolean {
  return isReservedFor(h, turn.plannedEnding?.stop);
}

/** What is left leaves the reserve out, unless `withReserve`. */
export function poolsOf(h: HandleRecord, resource: Resource, withReserve = false): Pool[] {
  const limit = LIMIT_OF[resource];
  const [forLife, perTurn] = [h.budget[limit], h.budget.perTurn?.[limit]];
  const pools: Pool[] = [];
  const add = (stop: Stop, used: number, isFinal: boolean): void => {
    const size = resource === 'nanoUsd' ? toNanoUsd(stop.max) : stop.max;
    const kept = stop.hasReserve && !withReserve ? Math.floor(size * (h.budget.reserve ?? 0)) : 0;
    pools.push({ left: size - kept - used, stop, stands: isFinal });
  };
  if (forLife !== undefined) add(stopAt(h, limit, forLife), h.usage[resource], stands(h, limit));
  if (perTurn !== undefined)
    add(stopAt(h, `perTurn.${limit}`, perTurn), h.usage[resource] - h.usageAtWake[resource], true);
  return pools;
}

/** Infinity if there is no pool. */
export function leastLeft(pools: Pool[]): number {
  return pools.reduce((least, { left }) => Math.min(least, left), Infinity);
}

/** What is left of the limit for the handle's life, reserve included; null if it has none. */
export function leftForLife(h: HandleRecord, resource: Resource): number | null {
  if (h.budget[LIMIT_OF[resource]] === undefined) return null;
  return Math.max(0, poolsOf(h, resource, true)[0]?.left ?? 0);
}

export function isLimited(h: HandleRecord, resource: Resource): boolean {
  return h.parent?.order.leases[resource] !== undefined || poolsOf(h, resource).length > 0;
}

/** The first of the handle's own pools that is used up for good. */
export function ownPoolStop(h: HandleRecord, resource: Resource): Stop | undefined {
  return poolsOf(h, resource).find((pool) => pool.left <= 0 && pool.stands)?.stop;
}
