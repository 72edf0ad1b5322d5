// Callers' tasks and asks. Each is looked up in the store, done unless it has been before, stored, and then announced.
import type { Arrival, Receipt, SettleJob, Settlement, SettleOutcome } from '../../protocol/commissions.ts';
import { failedResult } from '../../protocol/blanks.ts';
import { DEFAULTS, INLINE, LIMITS, WINDOWS } from '../../protocol/limits.ts';
import type { Ending } from '../../protocol/messages.ts';
import { jsonBytes, preview, textOrRef } from '../../protocol/text.ts';
import type { Result } from '../../protocol/types.ts';
import { ceilingOf, exhausted, isHeld } from '../budget/limits.ts';
import { addChild, checkSpawn, hasSlot } from '../children/spawn.ts';
import { addJob, closedEnding, hasJob, next } from '../record/access.ts';
import { remove } from '../record/lists.ts';
import type { Commission, HandleRecord, Requester } from '../record/record.ts';
import { tell, verbById } from '../record/replies.ts';
import { finishAsk } from '../requests/answers.ts';
import { requestOf } from '../requests/requests.ts';

/** So that neither a job nor its outcome is too large for a payload. An answer can be four times the size of a result. */
const BATCH = { weight: 40, bytes: 512 * 1024, ofAsk: 4 };

/** The reply to a verb that is taken. What settles it comes after `cursor` in the feed. */
export function receiptOf({ run, commissions }: HandleRecord): Receipt {
  return { ok: true, run, cursor: commissions.settledCount };
}

export function finish(
  h: HandleRecord,
  { requesters, memo }: Commission,
  settlement: Settlement,
  isForGood = false,
): void {
  h.commissions.finished.push({ requesters, memo, settlement, isForGood });
}

export function endedBy(h: HandleRecord, { status, error = '', stop }: Ending): Settlement {
  const result = { ...failedResult({ tree: h.tree, handle: h.id }, 0, 'error', error), status, usd: 0 };
  return { result: { ...result, ...(stop && { limit: stop.limit }) } as Result };
}

/** Returns whether the child served a commission. */
export function finishTask(h: HandleRecord, child: number, resultOf: () => Result): boolean {
  const task = h.commissions.running.find((each) => each.child === child);
  if (!task) return false;
  remove(h.commissions.running, task);
  const result = resultOf();
  finish(h, task, { result }, result.status === 'done');
  return true;
}

/** Ends the tasks that have not started, and withdraws the asks. */
export function dropCommissions(h: HandleRecord, ending: Ending): void {
  const { queued, asking, arrived, lookingUp } = h.commissions;
  for (const task of queued.splice(0)) finish(h, task, endedBy(h, ending));
  for (const { request } of [...asking]) finishAsk(h, { id: request.id, ok: false, reason: ending.error }, false);
  for (const each of [...arrived, ...lookingUp]) each.dropped ??= ending;
}

export function announce(h: HandleRecord, requesters: Requester[], settlement: Settlement): void {
  const { commissions } = h;
  for (const key of new Set(requesters.map((each) => each.key))) {
    commissions.settled.push({ key, ...settlement });
    commissions.settledCount++;
    commissions.settledBytes += jsonBytes(commissions.settled.at(-1));
  }
  while (commissions.settledBytes > WINDOWS.settledBytes)
    commissions.settledBytes -= jsonBytes(commissions.settled.shift());
  for (const { key, replyTo, replySignal } of requesters) {
    if (replyTo) commissions.outbox.push({ replyTo, replySignal, settled: { key, ...settlement } });
  }
}

function take(
  h: HandleRecord,
  { arrival, requester, dropped }: HandleRecord['commissions']['arrived'][number],
  memo?: string,
): void {
  const { queued, running, asking, finished } = h.commissions;
  const hasKey = ({ requesters }: Commission): boolean => requesters.some(({ key }) => key === requester.key);
  const isSame = (other: Commission): boolean => (memo !== undefined && other.memo === memo) || hasKey(other);
  const same =
    running.find(isSame) ??
    queued.find(isSame) ??
    asking.find(isSame) ??
    finished.find((other) => (other.isForGood ? isSame(other) : hasKey(other)));
  const own = { requesters: [requester], memo };
  if (same) {
    if (!same.requesters.some((other) => JSON.stringify(other) === JSON.stringify(requester)))
      same.requesters.push(requester);
  } else if ('ask' in arrival) {
    const { name, kind = 'approval', ...question } = arrival.ask;
    const request = requestOf(h, { ...question, kind });
    asking.push({ ...own, request });
    if (dropped) finishAsk(h, { id: request.id, ok: false, reason: dropped.error }, false);
  } else if (dropped) {
    finish(h, own, endedBy(h, dropped));
  } else {
    // From here on the name is only shown, and the record keeps that of a thousand closed children.
    const { prompt, name, ...task } = arrival.task;
    queued.push({
      ...own,
      ...task,
      name: name && preview(name),
      prompt: textOrRef(prompt, arrival.entry, INLINE.previewBytes),
    });
  }
}

/** If the store could not be reached, what is finished is still announced, and nothing is run that may have been done. */
export function hearSettle(h: HandleRecord, job: SettleJob, outcome: SettleOutcome | null, error: string): void {
  const { commissions } = h;
  for (const { requesters, settlement } of commissions.finished.splice(0, job.store.length))
    announce(h, requesters, settlement);
  commissions.specs = [
    ...commissions.specs.filter(({ name }) => !outcome?.specs.some((spec) => spec.name === name)),
    ...(outcome?.specs ?? []),
  ];
  for (const [index, each] of commissions.lookingUp.splice(0).entries()) {
    const failure = { refused: { ok: false, error: `the store could not be read: ${error}` } } as const;
    const { memo, settlement } = outcome?.found[index] ?? { settlement: failure };
    const arrival = job.lookUp[index] as Arrival;
    const reply = settlement && 'refused' in settlement ? settlement.refused : receiptOf(h);
    if (settlement) announce(h, [each.requester], settlement);
    else take(h, { ...each, arrival }, memo);
    if (each.verb !== undefined) tell(h, verbById(h, each.verb), reply);
  }
}

function batchOf<T>(items: T[], isAsk: (item: T) => boolean): T[] {
  let [weight, bytes, length] = [0, 0, 0];
  for (const item of items) {
    weight += isAsk(item) ? BATCH.ofAsk : 1;
    bytes += jsonBytes(item);
    if (length > 0 && (weight > BATCH.weight || bytes > BATCH.bytes)) break;
    length++;
  }
  return items.slice(0, length);
}

function settleSome(h: HandleRecord): void {
  const { commissions } = h;
  if (commissions.arrived.length + commissions.finished.length === 0 || hasJob(h, 'settle')) return;
  const store = batchOf(commissions.finished, ({ settlement }) => 'answer' in settlement).map(
    ({ requesters, memo, settlement, isForGood }) => ({
      keys: requesters.map(({ key }) => key),
      memo: isForGood ? memo : undefined,
      settlement,
    }),
  );
  const taken = commissions.arrived.splice(0, batchOf(commissions.arrived, ({ arrival }) => 'ask' in arrival).length);
  commissions.lookingUp = taken.map(({ arrival, ...rest }) => rest);
  addJob(h, 'settle', { store, lookUp: taken.map(({ arrival }) => arrival) });
}

/** A task gets its child only when there is a slot for it, and waits while a person is asked for more budget. */
function startTasks(h: HandleRecord): void {
  const { queued, running, specs } = h.commissions;
  if (queued.length === 0 || isHeld(h) || Object.keys(ceilingOf(h).paused).length > 0) return;
  const taken = h.children.filter(hasSlot).length + h.slotQueue.length;
  let free = Math.min(
    (h.budget.maxConcurrent ?? DEFAULTS.maxConcurrent) - taken,
    LIMITS.liveChildren - h.children.length,
  );
  for (let first = queued[0]; first && free > 0; first = queued[0]) {
    queued.shift();
    const { agent, prompt, name, budget = {}, context, requesters, memo } = first;
    const spec = specs.find((each) => each.name === agent);
    const refused = checkSpawn(h, agent, exhausted(h));
    if (refused || !spec) {
      finish(h, first, endedBy(h, { ...refused, status: refused?.stop ? 'incomplete' : 'error' }));
      continue;
    }
    const task = { key: name ?? requesters[0]?.key ?? '', prompt, inlineBytes: INLINE.settledBytes };
    const { number } = addChild(h, next(h, 'child'), { spec, budget, context, task });
    h.slotQueue.push(number);
    running.push({ requesters, memo, child: number });
    free--;
  }
}

export function advanceCommissions(h: HandleRecord): void {
  if (h.closing) dropCommissions(h, closedEnding(h));
  startTasks(h);
  settleSome(h);
}
