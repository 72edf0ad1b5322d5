// What every turn goes through, whatever its body: admission, a slot, budget for each call, and an orderly end.
import { whole } from '../../protocol/text.ts';
import { type Resource, RESOURCES, totalsOf } from '../../protocol/usage.ts';
import { type ClaimAnswer, serve, want } from '../budget/leases.ts';
import { ceilingOf, exhausted, isHeld, spentForLife, stoppedBy } from '../budget/limits.ts';
import { isLimited } from '../budget/pools.ts';
import { needOf, releaseReservations } from './reservation.ts';
import { addChild } from '../children/spawn.ts';
import { confirmNextReport, hasJob, holdsSlot, isConfirmed, isSingleTurn, next } from '../record/access.ts';
import { hasOpenWork, moveCall } from '../record/calls.ts';
import { notePrompts } from '../record/events.ts';
import { enterPhase, isWorking } from '../record/phase.ts';
import type { BodyState, Child, EndPhase, HandleRecord, Turn } from '../record/record.ts';
import { agentLoop, hearRefusal, startAttempt, stopAwaiting } from './agent-loop.ts';
import { collectNotices } from './background.ts';
import type { Body } from './body.ts';
import { admitCall, startReadyCalls, takeResults } from './calls.ts';
import { dropOpeningContext, takeUpContext } from './context.ts';
import { endWaits } from './controls.ts';
import { oneShot } from './one-shot.ts';
import { parkOrResume } from './parking.ts';
import { recordResult } from './results.ts';
import { join, makeWayForSteer } from './steering.ts';
import { endTurn, enforceDeadlines } from './stop.ts';
import { takeUpRewind } from './transcript.ts';

const BODIES: Record<BodyState['kind'], Body> = { agent: agentLoop, oneShot };

/** Only a handle with a body has turns. */
const bodyOf = (h: HandleRecord): Body => BODIES[h.body?.kind ?? 'agent'];

export function queueTurn(h: HandleRecord): Turn {
  // The budgets were checked when a task's handle was made.
  const isChecked = isSingleTurn(h) || (h.task !== null && h.counters.turn === 0);
  h.turn = {
    number: next(h, 'turn'),
    phase: isChecked ? { name: 'queued' } : { name: 'admitting', report: confirmNextReport(h) },
    slot: next(h, 'slot'),
    pending: null,
    drained: [],
    after: h.head,
    calls: [],
    team: [],
    modelCalls: 0,
    text: whole(''),
    plannedEnding: null,
  };
  return h.turn;
}

function admit(h: HandleRecord, turn: Turn, report: number): void {
  const fresh = isConfirmed(h, report);
  const stop = fresh ? exhausted(h) : spentForLife(h);
  if (stop) enterPhase(turn, { name: 'stopping', ending: stoppedBy(stop), from: 'refused' });
  else if (fresh) enterPhase(turn, { name: 'queued' });
  // An ancestor's limit may have been extended since the spawn.
  const left = fresh ? ceilingOf(h).tokensLeft : null;
  if (left !== null) h.poolAtSpawn = Math.max(h.poolAtSpawn ?? 0, h.usage.tokens + left);
}

export function startTurn(h: HandleRecord, turn: Turn): void {
  h.usageAtTurn = totalsOf(h.usage);
  if (!turn.isForNotices) {
    h.usageAtWake = h.usageAtTurn;
    takeUpRewind(h, turn);
    turn.drained = h.inbox.splice(0);
    takeUpContext(h, turn);
  }
  if (h.agent)
    notePrompts(
      h,
      turn.number,
      0,
      turn.drained.filter(({ prompt }) => prompt),
    );
  bodyOf(h).start(h, turn);
}

function save(h: HandleRecord, turn: Turn, phase: EndPhase): void {
  phase.name = 'saving';
  if (phase.from === 'working') return bodyOf(h).save?.(h, turn, phase.ending);
  // The prompt, context and `before` of a wake that was refused go. Any other wait for the next turn.
  if (phase.from === 'refused') dropOpeningContext(h, turn);
  if (phase.from === 'refused' && turn.rewindIfRefused !== undefined) h.rewind = turn.rewindIfRefused ?? undefined;
  h.inbox = h.inbox.filter(({ opens }) => !(opens && phase.from === 'refused')).map(({ opens, ...item }) => item);
}

/** A notice starts one turn at most. If the budget refuses that, it waits for the next wake. */
function turnForNotices(h: HandleRecord): Turn | null {
  if (h.closing || isSingleTurn(h) || h.notices.every(({ isQuiet }) => isQuiet)) return null;
  for (const notice of h.notices) notice.isQuiet = true;
  return Object.assign(queueTurn(h), { isForNotices: true as const });
}

/** Takes the turn through as many phases as it can go now. */
function moveOn(h: HandleRecord): void {
  enforceDeadlines(h);
  collectNotices(h);
  const turn = h.turn ?? turnForNotices(h);
  if (!turn) return;
  const callsAreDone = (): boolean => turn.calls.every((call) => call.stage === 'done');
  if (turn.phase.name === 'admitting') admit(h, turn, turn.phase.report);
  if (turn.phase.name === 'queued' && holdsSlot(h) && !hasJob(h, 'stash')) startTurn(h, turn);
  makeWayForSteer(h, turn);
  if (turn.phase.name === 'calls') endWaits(h, turn);
  if (turn.phase.name === 'calls' && callsAreDone()) {
    const ending = bodyOf(h).afterCalls(h, turn, takeResults(turn));
    if (ending) endTurn(h, ending);
  }
  // A planned ending may have come with the last call's result, and gives up what waits for a person.
  if (turn.phase.name === 'awaiting') {
    enforceDeadlines(h);
    collectNotices(h);
  }
  const ending = turn.phase.name === 'awaiting' ? stopAwaiting(h, turn) : null;
  if (ending) endTurn(h, ending);
  collectNotices(h);
  join(h, turn);
  if (isWorking(turn)) parkOrResume(h, turn);
  const { phase } = turn;
  if (phase.name === 'stopping' && !hasJob(h, 'model', 'partial') && callsAreDone() && !(h.task && hasOpenWork(h)))
    save(h, turn, phase);
  if (phase.name !== 'saving' || hasJob(h, 'save')) return;
  recordResult(h, turn, phase);
  h.turn = null;
  if (h.followUp && !isSingleTurn(h)) queueTurn(h);
  h.followUp = false;
  moveOn(h);
}

/** Claims budget only while the turn can use it at once, so a turn that waits never holds any. */
function claimBudget(h: HandleRecord): void {
  const { paused } = ceilingOf(h);
  const turn = holdsSlot(h) && !isHeld(h) ? h.turn : null;
  const isPaused = paused.maxTokens ?? paused.maxUsd;
  const modelDue = turn?.phase.name === 'modelDue' && h.now >= turn.phase.notBefore && !isPaused;
  const callDue = turn?.phase.name === 'calls' && turn.calls.some((call) => call.stage === 'unadmitted');
  if (!modelDue && !hasJob(h, 'model')) releaseReservations(h);
  want(h, 'tokens', modelDue ? needOf(h, turn, 'tokens') : null);
  want(h, 'nanoUsd', modelDue ? needOf(h, turn, 'nanoUsd') : null);
  want(h, 'toolCalls', callDue && !paused.maxToolCalls ? { amount: 1 } : null);
}

function spend(h: HandleRecord, turn: Turn, resource: Resource, answer: ClaimAnswer): void {
  if (turn.phase.name !== 'modelDue') return admitCall(h, turn, answer);
  if ('refused' in answer) {
    releaseReservations(h);
    const ending = hearRefusal(h, turn, turn.phase, answer.refused);
    return ending ? endTurn(h, ending) : undefined;
  }
  Object.assign(h.ledgers[resource], { reserved: answer.granted, cut: answer.cut });
  if (resource === 'nanoUsd' || !isLimited(h, 'nanoUsd')) startAttempt(h, turn, turn.phase);
}

/** Does all that the turn can do now, and serves the children's claims along with its own. */
export function advanceTurn(h: HandleRecord): void {
  for (let answered = true; answered;) {
    moveOn(h);
    claimBudget(h);
    const { request } = h.counters;
    answered = RESOURCES.some((resource) => {
      const answer = serve(h, resource);
      if (answer && h.turn) spend(h, h.turn, resource, answer);
      return answer !== null;
    });
    // A claim can open a request for more budget, which the turn then waits on.
    answered ||= h.counters.request > request;
  }
  if ((h.turn?.phase.name === 'calls' || h.background.length > 0) && !isHeld(h)) startReadyCalls(h);
}

/** Makes the child for a queued call that can have a slot. */
export function launchTask(h: HandleRecord, index: number): Child | undefined {
  const { turn } = h;
  const call = turn?.calls[index];
  if (!turn || call?.stage !== 'queued' || isHeld(h) || hasJob(h, 'stash')) return undefined;
  const { agent, prompt, reviewed } = call.task;
  const spec = turn.team.find(({ name }) => name === agent);
  if (!spec) return undefined;
  moveCall(h, index, { stage: 'delegated', child: call.child, reviewed });
  return addChild(h, call.child, { spec, budget: {}, task: { ...bodyOf(h).taskOf(turn, index), prompt } });
}
