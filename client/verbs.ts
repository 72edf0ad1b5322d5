// Verbs travel as Updates. The key makes a repeat harmless, so whatever is lost on the way is sent again.
import { randomUUID } from 'node:crypto';
import type { Reply } from '../workflows/protocol/types.ts';
import { parseVerb, type Verb } from '../workflows/protocol/verbs.ts';
import { inLine } from './admission.ts';
import { after, backOff, type Task } from './async.ts';
import { runErrand } from './errands.ts';
import { CoppiceError, hasCode, refusal } from './errors.ts';
import { causeNamed, ifCrowded } from './faults.ts';
import { endOf, isOpen, wasTerminated } from './history.ts';
import { parseAsJson } from './input.ts';
import { DEADLINE_MS } from './link.ts';
import { type Place, workflowOf } from './place.ts';
import { query, stillServed } from './query.ts';
import { explained, locate, survey } from './survey.ts';

type UpdateVerb = Exclude<Verb, 'wait'>;

const UPDATE_PATIENCE_MS = 8_000;

/** An Update such as `close` could mean anything to a workflow that merely has the id. */
const knownToBeOurs = new WeakSet<Place>();

async function replyOfClosed(place: Place, verb: UpdateVerb, key: string): Promise<Reply> {
  await survey(place);
  if (verb === 'close') return { ok: true };
  const known = await query(place, 'coppice.reply', { verb, key }).catch((error: unknown) => {
    if (hasCode(error, 'failed')) return null;
    throw error;
  });
  return known ?? { ok: false, error: `${place.handle} is closed` };
}

/** Other processes' Updates can crowd one out for good, but never a signal. Its reply is read by its key. */
async function bySignal(place: Place, verb: UpdateVerb, input: { key: string }): Promise<Reply> {
  const { link } = place;
  await link.call(() => link.client.workflow.getHandle(workflowOf(place)).signal(verb, input));
  for (const pause = backOff(100, 2_000); ; await link.race([pause])) {
    const reply = await query(place, 'coppice.reply', { verb, key: input.key });
    if (reply) return reply;
    if (!isOpen((await locate(place)).description)) return replyOfClosed(place, verb, input.key);
  }
}

async function deliver(place: Place, verb: UpdateVerb, input: { key: string }): Promise<Reply> {
  const { link } = place;
  const workflowId = workflowOf(place);
  const update = async (admitted?: Promise<void>): Promise<Reply> => {
    // With one id, a retry joins the Update that is in flight and takes no second place.
    const updateId = randomUUID();
    const rpc: Task<Reply | null> = async (signal) => {
      await admitted;
      signal.throwIfAborted();
      return link.client.workflow
        .getHandle(workflowId)
        .executeUpdate<Reply, [unknown]>(verb, { args: [input], updateId })
        .catch(ifCrowded);
    };
    const byUpdate: Task<Reply | null> = (signal) =>
      link.call(rpc, { signal, servedBy: workflowId, check: stillServed(link, workflowId) });
    // A client with the SDK's own retries hides the crowding, which then shows only as slowness.
    const patience: Task<null> = async (signal) => {
      await admitted;
      return after(UPDATE_PATIENCE_MS, () => null)(signal);
    };
    return (await link.race([byUpdate, patience])) ?? bySignal(place, verb, input);
  };
  if (!knownToBeOurs.has(place)) await locate(place);
  knownToBeOurs.add(place);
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
      if (!isOpen((await locate(place)).description)) return replyOfClosed(place, verb, input.key);
      // The run that had the Update continued as new.
      const lost = hasCode(error, 'notFound') || causeNamed(error, 'WorkflowUpdateFailedError');
      giveUpAt = Math.min(giveUpAt, Date.now() + DEADLINE_MS);
      if (!lost || Date.now() > giveUpAt) throw error;
    }
  }
}

export async function send(place: Place, verb: UpdateVerb, input: unknown): Promise<Reply> {
  const parsed = parseAsJson(verb, input, (json) => parseVerb(verb, json));
  return parsed.ok ? explained(place, deliver(place, verb, { key: randomUUID(), ...parsed.value })) : parsed;
}

export async function spawn(parent: Place, input: unknown): Promise<Place> {
  const reply = await send(parent, 'spawn', input);
  if (!reply.ok) throw refusal(reply);
  const child = { ...parent, handle: reply.handle as string };
  knownToBeOurs.add(child);
  return child;
}

/** Returns once the handle and all below it have closed. */
export async function close(place: Place, options: unknown): Promise<Reply> {
  const { link, handle } = place;
  const workflowId = workflowOf(place);
  const reply = await send(place, 'close', options);
  if (!reply.ok) return reply;
  const { failure } = await endOf(link, workflowId, undefined, { check: stillServed(link, workflowId) });
  if (failure && wasTerminated(await link.describe(workflowId))) {
    await runErrand({ ...place, run: (await survey(place)).run }, { kind: 'salvage', handle });
  }
  return reply;
}
