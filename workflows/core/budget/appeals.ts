// How a handle's own limits are raised: by its `onBudget` hook, by the answer to a request, or by the `extend` verb.
import type { BudgetDecision } from '../../protocol/jobs.ts';
import { LONGEST_WAIT_MS, MOST_USD } from '../../protocol/limits.ts';
import { toNanoUsd, toUsd } from '../../protocol/money.ts';
import { requestIdOf } from '../../protocol/names.ts';
import type { ExtensibleLimit, Extension } from '../../protocol/types.ts';
import type { Refused } from '../../protocol/verbs.ts';
import { addJob, cancelJobs, hasHook, isBusy, next, trace } from '../record/access.ts';
import { noteClosed } from '../record/events.ts';
import type { HandleRecord } from '../record/record.ts';
import { budgetRequests, describeStop, EXTENSIBLE, reservedMs, workEndsAt } from './limits.ts';
import { mayAppeal, stopAt } from './pools.ts';

const MOST: Record<ExtensibleLimit, number> = {
  maxUsd: MOST_USD,
  maxTokens: Number.MAX_SAFE_INTEGER,
  maxToolCalls: Number.MAX_SAFE_INTEGER,
  maxWallMs: LONGEST_WAIT_MS,
};

/** Dollars add up as people expect: 0.1 and 0.2 make 0.3. */
function plus(limit: ExtensibleLimit, a: number, b: number): number {
  return limit === 'maxUsd' ? toUsd(toNanoUsd(a) + toNanoUsd(b)) : a + b;
}

/** Asks for more of a limit that has been reached, once. */
export function appeal(h: HandleRecord, limit: ExtensibleLimit): void {
  if (h.appeals[limit]) return;
  if (!hasHook(h, 'onBudget')) return applyDecision(h, limit, 'suspend');
  h.appeals[limit] = 'deciding';
  addJob(h, 'onBudget', { limit, budget: { ...h.budget }, usage: h.usage, elapsedMs: h.now - h.spawnedAt });
}

export function applyDecision(h: HandleRecord, limit: ExtensibleLimit, decision: BudgetDecision): void {
  if (decision === 'suspend') {
    const max = h.budget[limit] ?? 0;
    h.appeals[limit] = {
      id: requestIdOf(h.run, h.id, next(h, 'request')),
      tree: h.tree,
      handle: h.id,
      kind: 'budget',
      prompt: `${describeStop(stopAt(h, limit, max))}. Allow more?`,
      // The limit as it was first given, or the offers would double each time.
      data: { limit, extend: { [limit]: plus(limit, max, -(h.extended[limit] ?? 0)) || max } },
    };
    return;
  }
  if (decision !== 'stop') raise(h, decision.extend);
  // An extension that adds nothing to this limit would only bring the same question again.
  if (decision !== 'stop' && decision.extend[limit]) delete h.appeals[limit];
  else h.appeals[limit] = 'stop';
}

function raise(h: HandleRecord, extension: Extension): void {
  for (const limit of EXTENSIBLE) {
    const [max, amount] = [h.budget[limit], extension[limit]];
    if (max === undefined || !amount) continue;
    h.budget[limit] = plus(limit, max, amount);
    h.extended[limit] = plus(limit, h.extended[limit] ?? 0, amount);
    if (h.appeals[limit] === 'stop') delete h.appeals[limit];
    if (limit === 'maxTokens' && h.poolAtSpawn !== null) h.poolAtSpawn += amount;
    // Time spent waiting for the answer does not eat the extension.
    if (limit === 'maxWallMs') h.deadlineAt = Math.max(h.deadlineAt ?? 0, h.now + reservedMs(h)) + amount;
    trace(h, `${limit} extended by ${amount}`);
  }
}

export function refuseExtension(h: HandleRecord, extension: Extension): Refused | null {
  for (const limit of EXTENSIBLE) {
    const [max, amount] = [h.budget[limit], extension[limit]];
    if (amount === undefined) continue;
    if (max === undefined) {
      const own = EXTENSIBLE.filter((each) => h.budget[each] !== undefined).join(', ');
      const advice = own ? `it has ${own}` : 'a limit is extended at the handle that was given it';
      return { ok: false, error: `extend: ${h.id} has no ${limit} of its own; ${advice}` };
    }
    if (max + amount > MOST[limit]) return { ok: false, error: `extend: ${limit} would be over ${MOST[limit]}` };
  }
  return null;
}

/** The `extend` verb, which also settles the appeals for its limits. Returns the ids of the requests that it closed. */
export function extend(h: HandleRecord, extension: Extension): string[] {
  const closed = budgetRequests(h).flatMap(([limit, { id }]) => (extension[limit] ? id : []));
  for (const id of closed) noteClosed(h, { id, ok: true, data: { extend: extension } }, 'answered');
  raise(h, extension);
  for (const limit of EXTENSIBLE) if (extension[limit]) delete h.appeals[limit];
  cancelJobs(h, (job) => job.name === 'onBudget' && !!extension[job.input.limit]);
  return closed;
}

export function dropAppeals(h: HandleRecord): void {
  h.appeals = {};
  cancelJobs(h, (job) => job.name === 'onBudget');
}

export function advanceAppeals(h: HandleRecord): void {
  if (!mayAppeal(h)) return;
  // A decision holds for the work that it was given on. Later work gets a hearing of its own.
  if (!isBusy(h) || h.closing) dropAppeals(h);
  else if (h.now >= (workEndsAt(h) ?? Infinity)) appeal(h, 'maxWallMs');
}
