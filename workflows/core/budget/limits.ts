// A handle's limits, its ancestors' limits, and the appeal to `onBudget` when one of its own is reached.
import type { BudgetDecision } from '../../protocol/jobs.ts';
import type { Ceiling, Ending, Stop, WireRequest } from '../../protocol/messages.ts';
import { requestIdOf } from '../../protocol/names.ts';
import type { ExtensibleLimit, Extension } from '../../protocol/types.ts';
import { byResource, LIMIT_OF, type Resource, RESOURCES } from '../../protocol/usage.ts';
import { addJob, cancelJobs, hasHook, isBusy, next, trace } from '../record/access.ts';
import { least } from '../record/lists.ts';
import type { HandleRecord } from '../record/record.ts';

const EXTENSIBLE = ['maxTokens', 'maxToolCalls', 'maxWallMs'] as const;

const NO_CEILING: Ceiling = { spent: {}, tokensLeft: null, deadline: null, holdAt: null, paused: {} };

export function describeStop({ limit, max, owner }: Stop): string {
  return `${limit} (${max}) of ${owner} is reached`;
}

export function stoppedBy(stop: Stop): Ending {
  return { status: 'incomplete', error: describeStop(stop), stop };
}

/** What is left of the handle's own pool; Infinity if it has none. */
export function poolLeft(h: HandleRecord, resource: Resource): number {
  return (h.budget[LIMIT_OF[resource]] ?? Infinity) - h.usage[resource];
}

export function isLimited(h: HandleRecord, resource: Resource): boolean {
  return h.budget[LIMIT_OF[resource]] !== undefined || h.parent?.order.leases[resource] !== undefined;
}

/** A limit stands unless an `onBudget` hook may still extend it. */
function stands(h: HandleRecord, limit: ExtensibleLimit): boolean {
  return !hasHook(h, 'onBudget') || h.appeals[limit] === 'stop' || h.closing !== null;
}

function ownStop(h: HandleRecord, limit: ExtensibleLimit): Stop {
  return { limit, max: h.budget[limit] ?? 0, owner: h.id };
}

export function ownPoolStop(h: HandleRecord, resource: Resource): Stop | undefined {
  const limit = LIMIT_OF[resource];
  return poolLeft(h, resource) <= 0 && stands(h, limit) ? ownStop(h, limit) : undefined;
}

export function budgetRequests(h: HandleRecord): [ExtensibleLimit, WireRequest][] {
  return EXTENSIBLE.flatMap((limit) => {
    const appeal = h.appeals[limit];
    return typeof appeal === 'object' ? [[limit, appeal]] : [];
  });
}

/** What binds this handle and its descendants: the parent's ceiling with the handle's own limits added. */
export function ceilingOf(h: HandleRecord): Ceiling {
  const above = h.parent?.order.ceiling ?? NO_CEILING;
  const wallStands = stands(h, 'maxWallMs');
  const own = h.deadlineAt !== null && wallStands ? { at: h.deadlineAt, stop: ownStop(h, 'maxWallMs') } : null;
  return {
    spent: byResource((resource) => above.spent[resource] ?? ownPoolStop(h, resource)),
    tokensLeft: least([above.tokensLeft, h.budget.maxTokens === undefined ? null : Math.max(0, poolLeft(h, 'tokens'))]),
    deadline: own && own.at < (above.deadline?.at ?? Infinity) ? own : above.deadline,
    holdAt: least([above.holdAt, wallStands ? null : h.deadlineAt]),
    paused: { ...above.paused, ...Object.fromEntries(budgetRequests(h)) },
  };
}

export function passedDeadline(h: HandleRecord): Stop | undefined {
  const { deadline } = ceilingOf(h);
  return deadline && h.now >= deadline.at ? deadline.stop : undefined;
}

/** New calls wait while a hook decides on a deadline that has passed. */
export function isHeld(h: HandleRecord): boolean {
  return h.now >= (ceilingOf(h).holdAt ?? Infinity);
}

/** Why a wake or a spawn cannot be afforded. The ancestors' part is only as fresh as the last order. */
export function exhausted(h: HandleRecord): Stop | undefined {
  const { spent } = ceilingOf(h);
  return RESOURCES.map((resource) => spent[resource]).find(Boolean) ?? passedDeadline(h);
}

/** Runs `onBudget` for a limit that has been reached, once. */
export function appeal(h: HandleRecord, limit: ExtensibleLimit): void {
  if (h.appeals[limit]) return;
  h.appeals[limit] = 'deciding';
  addJob(h, 'onBudget', { limit, budget: { ...h.budget }, usage: h.usage, elapsedMs: h.now - h.spawnedAt });
}

export function applyDecision(h: HandleRecord, limit: ExtensibleLimit, decision: BudgetDecision): void {
  if (decision === 'suspend') {
    const { max } = ownStop(h, limit);
    h.appeals[limit] = {
      id: requestIdOf(h.run, h.id, next(h, 'request')),
      tree: h.tree,
      handle: h.id,
      kind: 'budget',
      prompt: `${describeStop(ownStop(h, limit))}. Allow more?`,
      // The limit as it was first given, or the offers would double each time.
      data: { limit, extend: { [limit]: max - (h.extended[limit] ?? 0) || max } },
    };
    return;
  }
  if (decision !== 'stop') extend(h, decision.extend);
  // An extension that adds nothing to this limit would only bring the same question again.
  if (decision !== 'stop' && decision.extend[limit]) delete h.appeals[limit];
  else h.appeals[limit] = 'stop';
}

function extend(h: HandleRecord, extension: Extension): void {
  for (const limit of EXTENSIBLE) {
    const [max, amount] = [h.budget[limit], extension[limit]];
    if (max === undefined || !amount) continue;
    h.budget[limit] = max + amount;
    h.extended[limit] = (h.extended[limit] ?? 0) + amount;
    if (h.appeals[limit] === 'stop') delete h.appeals[limit];
    if (limit === 'maxTokens' && h.poolAtSpawn !== null) h.poolAtSpawn += amount;
    // Time spent waiting for the answer does not eat the extension.
    if (limit === 'maxWallMs') h.deadlineAt = Math.max(h.deadlineAt ?? 0, h.now) + amount;
    trace(h, `${limit} extended by ${amount}`);
  }
}

export function dropAppeals(h: HandleRecord): void {
  h.appeals = {};
  cancelJobs(h, (job) => job.name === 'onBudget');
}

export function advanceBudget(h: HandleRecord): void {
  if (!hasHook(h, 'onBudget')) return;
  // A decision holds for the work that it was given on. Later work gets a hearing of its own.
  if (!isBusy(h) || h.closing) dropAppeals(h);
  else if (h.now >= (h.deadlineAt ?? Infinity)) appeal(h, 'maxWallMs');
}
