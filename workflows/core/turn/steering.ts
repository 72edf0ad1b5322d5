// What joins a turn between two of its steps: prompts that steer it, and notices.
import type { Unsaved } from '../../protocol/jobs.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { jsonBytes, whole } from '../../protocol/text.ts';
import type { Refused } from '../../protocol/verbs.ts';
import { childOf, newEntryId } from '../record/access.ts';
import { finishCall } from '../record/calls.ts';
import { changeContext } from '../record/contexts.ts';
import { notePrompts } from '../record/events.ts';
import { remove } from '../record/lists.ts';
import type { HandleRecord, Steer, Turn } from '../record/record.ts';
import { detach, refuseBackground, said } from './background.ts';
import { addContext } from './context.ts';
import { promptItem } from './inbox.ts';
import { releaseReservations } from './reservation.ts';

/** How long a call that is running may keep a steer from the model. */
const GRACE_MS = 3_000;
export const NOT_RUN = 'Not run: a new message came first. Make the call again if it is still wanted.';

export function refuseSteer(h: HandleRecord, turn: Turn, steer: Steer): Refused | null {
  if (!steer.text.cut && steer.text.bytes > LIMITS.inboxItemBytes) {
    const error = `${h.id} is busy, and a steer may have ${LIMITS.inboxItemBytes} bytes (inboxItemBytes)`;
    return { ok: false, error, limit: 'inboxItemBytes' };
  }
  if (turn.calls.some(({ stage }) => stage !== 'done' && stage !== 'waiting') && refuseBackground(h)) {
    const error = `${h.id} has ${LIMITS.backgroundCalls} background calls open (backgroundCalls), and a steer would add more; answer or interrupt them first`;
    return { ok: false, error, limit: 'backgroundCalls' };
  }
  const unseen = [...h.unsaved, ...(turn.joined ?? [])].filter((item) => 'user' in item && !item.notices);
  if (jsonBytes([steer, turn.steers, unseen, h.inbox.filter(({ prompt }) => prompt)]) <= LIMITS.inboxBytes) return null;
  const error = `${h.id} would hold over ${LIMITS.inboxBytes} bytes that its model has not seen (inboxBytes)`;
  return { ok: false, error, limit: 'inboxBytes' };
}

export function addSteer(h: HandleRecord, turn: Turn, steer: Steer): void {
  turn.steers = [...(turn.steers ?? []), steer];
  turn.steeredAt ??= h.now;
  if (turn.plannedEnding?.stop?.limit === 'maxTurns') turn.plannedEnding = null;
}

export function graceEndsAt({ steeredAt, phase }: Turn): number | undefined {
  return steeredAt !== undefined && phase.name === 'calls' ? steeredAt + GRACE_MS : undefined;
}

/** Gives each call a result as soon as it may have one, so that the model gets to see the steer. */
export function makeWayForSteer(h: HandleRecord, turn: Turn): void {
  const endsAt = graceEndsAt(turn);
  if (endsAt === undefined) return;
  turn.calls.forEach((call, index) => {
    if (call.stage === 'done') return;
    if (call.stage === 'waiting') return finishCall(h, index, said('A new message came.'));
    if (call.stage === 'suspended' || (call.stage === 'delegated' && childOf(h, call.child)?.parked))
      return detach(h, turn, index, 'waits for a person, in the background');
    const job = h.jobs.find(({ owner }) => owner?.kind === 'call' && owner.id === index);
    // A call that a person has answered is theirs, and goes ahead.
    const hasBegun = call.round > 0 || call.stage === 'delegated' || job?.started || job?.name === 'review';
    if (hasBegun && call.stage !== 'queued') {
      if (h.now >= endsAt || call.stage === 'ready') detach(h, turn, index, 'is still running, in the background');
      return;
    }
    if (job) remove(h.jobs, job);
    if (call.stage === 'queued') remove(h.slotQueue, call.child);
    finishCall(h, index, { error: NOT_RUN });
  });
}

/** From here on they are the transcript's, however the turn ends, so none is lost or seen twice. */
export function join(h: HandleRecord, turn: Turn): void {
  const { phase, steers = [] } = turn;
  if (phase.name !== 'modelDue' || steers.length + h.notices.length === 0) return;
  const notices = h.notices.splice(0).map(({ id, result }) => ({ id, result }));
  // For a worker of 0.1.0, which knows no notices.
  const user = whole('(Background calls have ended, and this version of Coppice cannot show their results.)');
  const joined: Unsaved[] = notices.length > 0 ? [{ user, notices, joins: true, isOwn: true }] : [];
  for (const { text, context } of steers) {
    joined.push({ user: text, joins: true });
    if (context) changeContext(h, context);
    turn.steeredAfter = turn.modelCalls;
  }
  turn.joined = [...(turn.joined ?? []), ...joined];
  if (steers.length > 0) notePrompts(h, turn.number, h.log.steers + 1, steers);
  delete turn.steers;
  delete turn.steeredAt;
  // An attempt that was given up for lost may yet store a reply that has not seen them.
  if (phase.attempt.number > 1) phase.entry = newEntryId(h);
  delete phase.quotes;
  releaseReservations(h);
}

/** Steers that came too late for the turn become the prompts of the next. */
export function keepSteers(h: HandleRecord, turn: Turn): void {
  for (const { text, context, ...marks } of turn.steers ?? []) {
    h.inbox.push({ ...promptItem(text), ...marks, once: true });
    if (context) addContext(h, turn, context);
    h.followUp = true;
  }
  delete turn.steers;
  delete turn.steeredAt;
}
