// Verbs travel as Updates. The key makes a repeat harmless, so whatever is lost on the way is sent again.
import { randomUUID } from 'node:crypto';
import { ROOT } from '../../workflows/protocol/names.ts';
import type { Reply } from '../../workflows/protocol/types.ts';
import { parseVerb, type Verb, type VerbInputs } from '../../workflows/protocol/verbs.ts';
import { inLine } from '../transport/admission.ts';
import { after, backOff, type Task } from '../transport/async.ts';
import { runErrand } from './errands.ts';
import { CoppiceError, hasCode, ifNotFound, refusal } from '../errors.ts';
import { causeNamed, ifSignalNeeded } from '../transport/faults.ts';
import { endOf, isOpen, wasTerminated } from '../transport/history.ts';
import { parseAsJson } from './input.ts';
import { deadlines } from '../transport/deadlines.ts';
import { type Target, workflowOf } from '../transport/target.ts';
import { query, stillServed } from '../transport/query.ts';
import { explained, locate, survey } from './survey.ts';
import { type History, type Prompt, uploadHistory, uploadPrompt } from './uploads.ts';

type UpdateVerb = Exclude<Verb, 'wait'>;

const UPDATE_PATIENCE_MS = 8_000;

/** An Update such as `close` could mean anything to a workflow that merely has the id. */
const knownToBeOurs = new WeakSet<Target>();

async function replyOfClosed(target: Target, verb: UpdateVerb, key: string): Promise<Reply> {
  await survey(target);
  if (verb === 'close') return { ok: true };
  const known = await query(target, 'coppice.reply', { verb, key }).catch((error: unknown) => {
    if (hasCode(error, 'failed')) return null;
    throw error;
  });
  return known ?? { ok: false, error: `${target.handle} is closed` };
}

/** Other processes' Updates can crowd one out for good, but never a signal. Its reply is read by its key. */
async function bySignal(target: Target, verb: UpdateVerb, input: { key: string }): Promise<Reply> {
  const { link } = target;
  await link.call(() => link.client.workflow.getHandle(workflowOf(target)).signal(verb, input));
  for (const pause = backOff(100, 2_000); ; await link.race([pause])) {
    const reply = await query(target, 'coppice.reply', { verb, key: input.key });
    if (reply) return reply;
    if (!isOpen((await locate(target)).description)) return replyOfClosed(target, verb, input.key);
  }
}

async function deliver(target: Target, verb: UpdateVerb, input: { key: string }): Promise<Reply> {
  const { link } = target;
  const workflowId = workflowOf(target);
  const update = async (admitted?: Promise<void>): Promise<Reply> => {
    // With one id, a retry joins the Update that is in flight and takes no second place.
    const updateId = randomUUID();
    const rpc: Task<Reply | null> = async (signal) => {
      await admitted;
      signal.throwIfAborted();
      return link.client.workflow
        .getHandle(workflowId)
        .executeUpdate<Reply, [unknown]>(verb, { args: [input], updateId })
        .catch(ifSignalNeeded);
    };
    const byUpdate: Task<Reply | null> = (signal) =>
      link.call(rpc, { signal, servedBy: workflowId, check: stillServed(link, workflowId) });
    // A client with the SDK's own retries hides the crowding, which then shows only as slowness.
    const patience: Task<null> = async (signal) => {
      await admitted;
      return after(UPDATE_PATIENCE_MS, () => null)(signal);
    };
    return (await link.race([byUpdate, patience])) ?? bySignal(target, verb, input);
  };
  if (!knownToBeOurs.has(target)) await locate(target);
  knownToBeOurs.add(target);
  let giveUpAt = Infinity;
  for (const pause = backOff(10, 500); ; await link.race([pause])) {
    try {
      // These two may be what ends the verbs that are in line.
      return await (verb === 'close' || verb === 'interrupt' ? update() : inLine(link, workflowId, update));
    } catch (error) {
      if (hasCode(error, 'noWorker', 'noServer')) {
        const caution = `The ${verb} may still take effect; to repeat it safely, pass the key ${JSON.stringify(input.key)}.`;
        throw new CoppiceError(error.code, `${error.message} ${caution}`, { cause: error });
      }
      if (!isOpen((await locate(target)).description)) return replyOfClosed(target, verb, input.key);
      // The run that had the Update continued as new.
      const lost = hasCode(error, 'notFound') || causeNamed(error, 'WorkflowUpdateFailedError');
      giveUpAt = Math.min(giveUpAt, Date.now() + deadlines.answerMs);
      if (!lost || Date.now() > giveUpAt) throw error;
    }
  }
}

export async function send(target: Target, verb: UpdateVerb, input: unknown): Promise<Reply> {
  const parsed = parseAsJson(verb, input, (json) => parseVerb(verb, json));
  return parsed.ok ? explained(target, deliver(target, verb, { key: randomUUID(), ...parsed.value })) : parsed;
}

export async function wake(target: Target, prompt: Prompt | undefined, options: unknown): Promise<Reply> {
  if (typeof options !== 'object') return send(target, 'wake', options);
  try {
    return await send(target, 'wake', { ...options, ...(await uploadPrompt(target, prompt)) });
  } catch (error) {
    if (!hasCode(error, 'refused')) throw error;
    return { ok: false, error: error.message, ...(error.limit && { limit: error.limit }) };
  }
}

export async function spawn(
  parent: Target,
  { history, ...input }: VerbInputs['spawn'] & { history?: History; key?: string },
): Promise<Target> {
  const reply = await send(parent, 'spawn', { ...input, stored: await uploadHistory(parent, history) });
  if (!reply.ok) throw refusal(reply);
  const child = { ...parent, handle: reply.handle as string };
  knownToBeOurs.add(child);
  return child;
}

/** Returns once the handle and all below it have closed. */
export async function close(target: Target, options: unknown): Promise<Reply> {
  const { link, handle } = target;
  const workflowId = workflowOf(target);
  // Once it has closed, a cron schedule's next run has the id.
  const runId = handle === ROOT ? (await link.describe(workflowId).catch(ifNotFound))?.runId : undefined;
  const reply = await send(target, 'close', options);
  if (!reply.ok) return reply;
  const { failure } = await endOf(link, workflowId, runId, { check: stillServed(link, workflowId) });
  if (failure && wasTerminated(await link.describe(workflowId))) {
    await runErrand({ ...target, run: (await survey(target)).run }, { kind: 'salvage', handle });
  }
  return reply;
}
