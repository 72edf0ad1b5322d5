// What each verb does, and when its reply is due.
import { LIMITS } from '../../protocol/limits.ts';
import { childIdOf, ROOT } from '../../protocol/names.ts';
import { whole } from '../../protocol/text.ts';
import type { Reply } from '../../protocol/types.ts';
import { parseVerb, type Refused, type Verb, type VerbInputs } from '../../protocol/verbs.ts';
import { extend, refuseExtension } from '../budget/appeals.ts';
import { requestSpawn } from '../children/spawn.ts';
import { takeAsk, takeTasks } from '../commissions/intake.ts';
import { closedRefusal, isBusy, isClosedForGood, isConfirmed } from '../record/access.ts';
import { remove } from '../record/lists.ts';
import { isAdmitted } from '../record/phase.ts';
import type { HandleRecord, VerbRecord } from '../record/record.ts';
import { findVerb, noteRefusal, openVerb, tell, tellWhenConfirmed } from '../record/replies.ts';
import { takeAnswer } from '../requests/answers.ts';
import { addItem } from '../turn/inbox.ts';
import { awaitedTurn } from '../turn/results.ts';
import { interrupt, interruptAll, isInterruptDone } from '../turn/stop.ts';
import { requestClose } from './closing.ts';
import { refuseOvertaking, requestRewind } from './rewind.ts';
import { scheduleWake, wakeNow } from './wakes.ts';

/** Returns the reply, or null if the record now says what the reply waits for. */
type VerbHandler<V extends Verb> = (h: HandleRecord, record: VerbRecord, input: VerbInputs[V]) => Reply | null;

const OK: Reply = { ok: true };

function refuseInput(h: HandleRecord): Refused | null {
  if (h.closing) return closedRefusal(h);
  if (h.agent) return null;
  return {
    ok: false,
    error: `${ROOT} calls no model; spawn an agent and use its handle, such as ${childIdOf(ROOT, 'name', 1)}`,
  };
}

const HANDLERS: { [V in Verb]: VerbHandler<V> } = {
  spawn: (h, record, input) => (h.closing ? closedRefusal(h) : requestSpawn(h, record, input)),

  post: (h, _, { text, from = 'external', channel = 'default' }) =>
    refuseInput(h) ?? addItem(h, { text: whole(text), from, channel }) ?? OK,

  wake(h, record, { at, before, ...wake }) {
    const refused = refuseInput(h) ?? (at === undefined ? refuseOvertaking(h) : null);
    if (refused) return refused;
    if (before !== undefined) return requestRewind(h, record, before, wake);
    return at === undefined ? wakeNow(h, wake, record) : scheduleWake(h, { ...wake, at });
  },

  wait(h, _, { replyTo, turn }) {
    if (h.waiters.length >= LIMITS.waiters) {
      return { ok: false, error: `${LIMITS.waiters} workflows already wait on ${h.id} (waiters)`, limit: 'waiters' };
    }
    h.waiters.push({ replyTo, turn: turn ?? awaitedTurn(h) });
    return OK;
  },

  interrupt(h, record, { all = false }) {
    if (h.state === 'closed') return closedRefusal(h);
    // The root has no work of its own, so interrupting it means the whole tree.
    if (all || !h.parent) interruptAll(h, all);
    else interrupt(h);
    record.wait = { until: 'interrupted', turn: h.counters.turn };
    return null;
  },

  close(h, record, { force }) {
    const closing = requestClose(h, 'closed', force);
    // An Update must not wait out a turn's grace: ten of them would shut every other caller out.
    if (closing.by > h.now && isBusy(h) && !h.turn?.pending) return OK;
    record.wait = { until: 'closed' };
    return null;
  },

  answer(h, record, answer) {
    takeAnswer(h, record, answer);
    return null;
  },

  task: takeTasks,

  ask: takeAsk,

  extend(h, record, extension) {
    const refused = h.closing ? closedRefusal(h) : refuseExtension(h, extension);
    if (!refused) record.wait = { until: 'resumed', requests: extend(h, extension) };
    return refused;
  },
};

/**
 * Returns a record that has the verb's reply, or will have it.
 * `fallbackKey` stands in if the input has no key; a verb without either is not remembered.
 */
export function takeVerb<V extends Verb>(
  h: HandleRecord,
  verb: V,
  raw: unknown,
  fallbackKey?: string,
): Pick<VerbRecord, 'reply'> {
  const refuse = (reply: Refused): { reply: Reply } => {
    noteRefusal(h, verb, reply);
    return { reply };
  };
  const parsed = parseVerb(verb, raw);
  if (!parsed.ok) return refuse(parsed);
  const { key = fallbackKey, ...input } = parsed.value;
  const known = key === undefined ? undefined : findVerb(h, verb, key);
  // The cause of a refusal may have passed, so a repeat is judged afresh.
  if (known?.reply?.ok === false && !known.final) remove(h.verbs, known);
  else if (known) return known;
  if (verb !== 'close' && h.verbs.filter(({ wait }) => wait).length >= LIMITS.verbsInProgress) {
    const error = `${h.id} has ${LIMITS.verbsInProgress} verbs in progress (verbsInProgress); try again later`;
    return refuse({ ok: false, error, limit: 'verbsInProgress' });
  }
  const record = openVerb(h, verb, { key });
  const reply = HANDLERS[verb](h, record, input as VerbInputs[V]);
  if (reply) tell(h, record, reply);
  return record;
}

function haveResumed(h: HandleRecord, requests: string[]): boolean {
  return !h.children.some(({ pausedOn }) => pausedOn?.some((id) => requests.includes(id)));
}

export function advanceReplies(h: HandleRecord): void {
  for (const record of h.verbs.filter(({ wait }) => wait)) {
    let { wait } = record;
    if (wait?.until === 'admitted' && (h.turn?.number !== wait.turn || isAdmitted(h.turn))) {
      tell(h, record, { ok: true, turn: wait.turn });
    }
    if (wait?.until === 'closed' && (isClosedForGood(h) || record.key === undefined)) tell(h, record, OK);
    const isDone =
      wait?.until === 'resumed'
        ? haveResumed(h, wait.requests)
        : wait?.until === 'interrupted' && isInterruptDone(h, wait.turn);
    if (isDone) {
      tellWhenConfirmed(h, record, OK);
      wait = record.wait;
    }
    if (wait?.until === 'confirmed' && isConfirmed(h, wait.report)) tell(h, record, wait.reply);
  }
}
