// What a handle's limits and its ancestors' come to.
import type { Ceiling, Deadline, Ending, Stop, WireRequest } from '../../protocol/messages.ts';
import { formatUsd } from '../../protocol/money.ts';
import type { ExtensibleLimit } from '../../protocol/types.ts';
import { byResource, RESOURCES } from '../../protocol/usage.ts';
import { least } from '../record/lists.ts';
import type { HandleRecord } from '../record/record.ts';
import { isReservedFor, leftForLife, ownPoolStop, stands, stopAt } from './pools.ts';

export const EXTENSIBLE = ['maxUsd', 'maxTokens', 'maxToolCalls', 'maxWallMs'] as const;

const NO_CEILING: Ceiling = { spent: {}, tokensLeft: null, deadline: null, holdAt: null, paused: {} };

export function describeStop({ limit, max, owner, description }: Stop): string {
  return description ?? `${limit} (${limit.endsWith('maxUsd') ? formatUsd(max) : max}) of ${owner} is reached`;
}

export function stoppedBy(stop: Stop): Ending {
  return { status: 'incomplete', error: describeStop(stop), stop };
}

export function budgetRequests(h: HandleRecord): [ExtensibleLimit, WireRequest][] {
  return EXTENSIBLE.flatMap((limit) => {
    const appeal = h.appeals[limit];
    return typeof appeal === 'object' ? [[limit, appeal]] : [];
  });
}

/** Of the limit as it was first given, so that all of an extension is time to work in. */
export function reservedMs({ budget, extended }: HandleRecord): number {
  return Math.floor(((budget.maxWallMs ?? 0) - (extended.maxWallMs ?? 0)) * (budget.reserve ?? 0));
}

/** When the handle's own `maxWallMs` stops work, if it has one. */
export function workEndsAt(h: HandleRecord): number | null {
  return h.deadlineAt === null ? null : h.deadlineAt - reservedMs(h);
}

function ownDeadline(h: HandleRecord): Deadline | null {
  const at = workEndsAt(h);
  if (at === null || h.deadlineAt === null || !stands(h, 'maxWallMs')) return null;
  const stop = stopAt(h, 'maxWallMs', h.budget.maxWallMs ?? 0);
  return { at, stop, ...(stop.hasReserve && { until: h.deadlineAt }) };
}

function earlier(above: Deadline | null, own: Deadline | null): Deadline | null {
  return own && own.at < (above?.at ?? Infinity) ? own : above;
}

/** What binds this handle and its descendants: the parent's ceiling with the handle's own limits added. */
export function ceilingOf(h: HandleRecord): Ceiling {
  const above = h.parent?.order.ceiling ?? NO_CEILING;
  return {
    spent: byResource((resource) => above.spent[resource] ?? ownPoolStop(h, resource)),
    tokensLeft: least([above.tokensLeft, leftForLife(h, 'tokens')]),
    nanoUsdLeft: least([above.nanoUsdLeft, leftForLife(h, 'nanoUsd')]) ?? undefined,
    deadline: earlier(above.deadline, ownDeadline(h)),
    holdAt: least([above.holdAt, stands(h, 'maxWallMs') ? null : workEndsAt(h)]),
    paused: { ...above.paused, ...Object.fromEntries(budgetRequests(h)) },
  };
}

/** When the handle's turn is aborted. That is later than the ceiling's deadline if time is reserved for its answer. */
export function lastDeadline(h: HandleRecord): Deadline | null {
  const inFull = (deadline: Deadline | null): Deadline | null =>
    deadline?.until !== undefined && (!h.parent || isReservedFor(h, deadline.stop))
      ? { ...deadline, at: deadline.until }
      : deadline;
  return earlier(inFull(h.parent?.order.ceiling.deadline ?? null), inFull(ownDeadline(h)));
}

export function passed(h: HandleRecord, deadline: Deadline | null): Stop | undefined {
  return deadline && h.now >= deadline.at ? deadline.stop : undefined;
}

/** New calls wait while a hook or a person decides on a deadline that has passed. */
export function isHeld(h: HandleRecord): boolean {
  return h.now >= (ceilingOf(h).holdAt ?? Infinity);
}

/** The first limit for the handle's own life that is used up. One for each turn is refilled by the next. */
export function spentForLife(h: HandleRecord): Stop | undefined {
  return RESOURCES.map((each) => ownPoolStop(h, each)).find((stop) => stop && !stop.limit.startsWith('perTurn'));
}

/** Why a wake or a spawn cannot be afforded. The ancestors' part is only as fresh as the last order. */
export function exhausted(h: HandleRecord): Stop | undefined {
  const above = RESOURCES.map((resource) => h.parent?.order.ceiling.spent[resource]).find(Boolean);
  return above ?? spentForLife(h) ?? passed(h, ceilingOf(h).deadline);
}
