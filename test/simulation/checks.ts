// The promises that every tree must keep. Each compares the records with what the world saw happen.
import { unspent } from '../../workflows/core/budget/leases.ts';
import { advance, nextTimer } from '../../workflows/core/machine.ts';
import { isAdmitted } from '../../workflows/core/record/phase.ts';
import type { HandleRecord } from '../../workflows/core/record/record.ts';
import { findVerb } from '../../workflows/core/record/replies.ts';
import { resultOfTurn } from '../../workflows/core/turn/results.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import type { ModelJob, Position, Scope } from '../../workflows/protocol/jobs.ts';
import { DEFAULTS } from '../../workflows/protocol/limits.ts';
import type { Outcome } from '../../workflows/protocol/messages.ts';
import type { ExtensibleLimit } from '../../workflows/protocol/types.ts';
import { RESOURCES } from '../../workflows/protocol/usage.ts';
import { checkHardStop, checkLastAnswer, countCall } from './spend.ts';
import { checkBackgroundAtRest, checkNothingRuns, checkNotices } from './teams.ts';
import { Violation, type Workflow, type World } from './world.ts';

const RECORD_BYTES = 2 * 1024 * 1024;

function fail(check: string, { h }: Workflow, detail: string): never {
  throw new Violation(check, `${h.id} ${detail}`);
}

const reservedMsOf = ({ budget, extended }: HandleRecord) =>
  ((budget.maxWallMs ?? 0) - (extended.maxWallMs ?? 0)) * (budget.reserve ?? 0);

function checkDeadlines(workflow: Workflow, toolsOff = false): void {
  for (const { h } of workflow.chain) {
    const mayBeExtended = h.agent?.hooks.includes('onBudget') || h.budget.whenSpent === 'suspend';
    const endsAt = (h.deadlineAt ?? Infinity) - (toolsOff ? 0 : Math.floor(reservedMsOf(h)));
    if (workflow.h.now >= endsAt && !mayBeExtended) {
      fail('deadline', workflow, `starts a call after the deadline of ${h.id}`);
    }
  }
}

/** If no call starts once the calls before it have used the pool up, the pool is exceeded by one call at most. */
export function checkModelStart(world: World, workflow: Workflow, job: ModelJob): void {
  world.count('model call');
  checkDeadlines(workflow, job.toolsOff);
  checkLastAnswer(world, workflow, job);
  for (const { h, tokens } of workflow.chain) {
    if (h.budget.maxTokens !== undefined && tokens >= h.budget.maxTokens) {
      fail('token limit', workflow, `starts a model call when ${h.id} has used ${tokens} of ${h.budget.maxTokens}`);
    }
  }
}

export function checkToolStart(world: World, workflow: Workflow): void {
  world.count('tool call');
  checkDeadlines(workflow);
}

/** `counts` is false for a further execution of a call that has been counted. */
export function checkCall(world: World, workflow: Workflow, call: string, counts: boolean): void {
  if (world.done.has(call)) fail('call runs once', workflow, `repeats ${call}`);
  world.done.add(call);
  if (!counts) return;
  workflow.ownCalls.run++;
  countCall(workflow, { tokens: 0, nanoUsd: 0, toolCalls: 1 });
  for (const each of workflow.chain) {
    const max = each.h.budget.maxToolCalls;
    if (++each.toolCalls > (max ?? Infinity)) fail('tool-call limit', workflow, `exceeds ${max} of ${each.h.id}`);
  }
}

export function checkTranscript(world: World, workflow: Workflow, { head, unsaved }: Position): void {
  const calls = world.entries.get(head ?? '') ?? 0;
  const results = unsaved[0] && 'results' in unsaved[0] ? unsaved[0].results.length : 0;
  if (unsaved.length && calls !== results) fail('transcript', workflow, `has ${results} results for ${calls} calls`);
  for (const text of workflow.unread) {
    if (unsaved.some((item) => 'user' in item && item.user.text.includes(text))) workflow.unread.delete(text);
  }
}

/** A wake with `before` may take the place of the prompts that wait, but of no post and no later prompt. */
export function excuseEarlierPrompts(world: World, { h, unread, awaitedFields }: Workflow): void {
  world.count('wake with before');
  const steers = (h.turn?.steers ?? []).map(({ text }) => ({ text, prompt: true }));
  for (const { prompt, text } of [...(h.turn?.drained ?? []), ...h.inbox, ...steers]) {
    const [name] = text.text.split(' ');
    if (prompt) for (const set of [unread, awaitedFields]) set.delete(name);
  }
}

/** A wake's context comes with its prompt: not in a turn before, not in one after, and not at all if it is refused. */
export function checkContext(world: World, workflow: Workflow, { context }: Scope, job: Position): void {
  const prompts = job.unsaved.flatMap((item) => ('user' in item ? item.user.text.split(' ')[0] : []));
  for (const field of workflow.awaitedFields) {
    const isDue = prompts.includes(field);
    if (isDue && !(field in context)) fail('context', workflow, `has the prompt ${field} without its context`);
    // A turn that ends before its first call saves only the prompt that opened it, and puts the others back.
    if (!isDue && field in context && 'attempt' in job)
      fail('context', workflow, `has the context of ${field} without its prompt`);
    if (!isDue) continue;
    workflow.awaitedFields.delete(field);
    world.count('context of a wake');
  }
}

function checkStop(world: World, workflow: Workflow, outcome: Outcome): void {
  const { stop, turn } = outcome;
  if (!stop) return;
  world.count(`stopped by ${stop.limit}`);
  const owner = world.workflows.get(stop.owner)!;
  checkHardStop(world, workflow, outcome);
  if (stop.limit === 'maxTokens' && !stop.hasReserve) {
    const max = Math.max(stop.max, workflow.limitsAtTurn.get(turn)?.[workflow.chain.indexOf(owner)] ?? 0);
    if (owner.tokens < max && !owner.estimated) {
      fail('early stop', workflow, `is stopped when ${stop.owner} has used ${owner.tokens} of ${max} tokens`);
    }
  }
  if (stop.limit.endsWith('maxToolCalls') && owner.h.usage.toolCalls < stop.max) {
    fail('early stop', workflow, `is stopped when ${stop.owner} has tool calls left`);
  }
  if (stop.limit === 'maxWallMs' && world.now < owner.h.spawnedAt + stop.max - reservedMsOf(owner.h)) {
    fail('early stop', workflow, `is stopped before the deadline of ${stop.owner}`);
  }
}

function checkResults(world: World, workflow: Workflow): void {
  const { h, results, limitsAtTurn } = workflow;
  if (h.turn && !limitsAtTurn.has(h.turn.number)) {
    limitsAtTurn.set(
      h.turn.number,
      workflow.chain.map((each) => each.h.budget.maxTokens),
    );
  }
  let previous = -1;
  for (const { outcome } of h.results) {
    const known = results.get(outcome.turn);
    if (outcome.turn <= previous || (known ?? outcome.status) !== outcome.status) {
      fail('one result', workflow, `has a second result for turn ${outcome.turn}`);
    }
    previous = outcome.turn;
    if (known) continue;
    results.set(outcome.turn, outcome.status);
    world.count(outcome.status);
    checkStop(world, workflow, outcome);
  }
}

function checkConcurrency({ parent }: Workflow): void {
  if (!parent) return;
  // A tool in the background needs no slot.
  const isCalling = ({ h, jobs }: Workflow) =>
    h.jobs.some(({ id, name, owner }) => jobs.has(id) && (name === 'model' || (name === 'tool' && owner!.id >= 0)));
  const running = parent.children.filter((each) => !each.ended && (each.h.state === 'running' || isCalling(each)));
  if (running.length > (parent.h.budget.maxConcurrent ?? DEFAULTS.maxConcurrent)) {
    fail('maxConcurrent', parent, `has ${running.length} children running`);
  }
}

/** Work that only a second `advance` finds would wait for an event that may never come. */
function checkRecord(workflow: Workflow): void {
  const before = JSON.stringify(workflow.h);
  if (before.length > RECORD_BYTES) fail('record size', workflow, `has a record of ${before.length} bytes`);
  advance(workflow.h);
  if (JSON.stringify(workflow.h) === before) return;
  const old = JSON.parse(before);
  const changes = (Object.keys(old) as (keyof HandleRecord)[])
    .map((field) => [field, JSON.stringify(old[field]), JSON.stringify(workflow.h[field])])
    .filter(([, was, is]) => was !== is);
  fail('settled', workflow, `had more to do:\n${changes.flat().join('\n')}`);
}

export function checkStep(world: World, workflow: Workflow): void {
  checkResults(world, workflow);
  checkConcurrency(workflow);
  for (const { away } of workflow.h.background) workflow.detached.add(away.name);
  workflow.wasSteered ||= !!workflow.h.turn?.steers || workflow.h.turn?.steeredAfter !== undefined;
  if (world.chance(0.05) && workflow.machine.isOnToday) checkRecord(workflow);
  for (const awaited of workflow.replies.splice(0)) {
    const reply = findVerb(workflow.h, awaited.verb, awaited.key)?.reply;
    if (reply) awaited.hear(reply);
    else workflow.replies.push(awaited);
  }
}

export function checkResultSent(workflow: Workflow, to: string): void {
  if (!workflow.waiters.delete(to)) fail('one result', workflow, `sends ${to} a result that it does not wait for`);
}

export function checkAnswered(world: World, workflow: Workflow, id: string, asker: Workflow): void {
  if (world.done.has(id)) fail('answered once', workflow, `accepts a second answer to ${id}`);
  world.done.add(id);
  world.count('answer accepted');
  for (const each of asker.orphaned ? [] : asker.chain) {
    if (VIEWS.requests(each.h, undefined).some((open) => open.id === id)) {
      fail('snapshots agree', each, `still lists ${id} after its answer was accepted`);
    }
  }
}

/** Notes the turns that an interrupt has to end, and returns the check of its reply. */
export function expectInterrupted(world: World, target: Workflow, all: boolean): (reply: { ok: boolean }) => void {
  const isAwaited = ({ h, parent }: Workflow) =>
    parent!.h.turn?.calls.some((call) => 'child' in call && h.id.endsWith(`.${call.child}`));
  const isReached = (each: Workflow): boolean =>
    each === target || (!!each.parent && (all || !target.parent || isAwaited(each)) && isReached(each.parent));
  // A turn counts once its wake has been answered.
  const turns = world.live.flatMap((each) =>
    each.h.turn && isAdmitted(each.h.turn) && isReached(each) ? [{ each, turn: each.h.turn.number }] : [],
  );
  return ({ ok }) => {
    const going = turns.find(({ each, turn }) => ok && !each.orphaned && !each.results.has(turn));
    if (going) fail('interrupt', going.each, `goes on after the interrupt of ${target.h.id} has returned`);
  };
}

/** Notes how the handle stands, and returns the check of an `extend`'s reply. */
export function expectExtended(world: World, target: Workflow, limit: ExtensibleLimit, amount: number) {
  const [before, request] = [target.h.budget[limit], target.h.appeals[limit]];
  const mayExtend = before !== undefined && amount > 0;
  const isDue = mayExtend && !target.h.closing;
  return ({ ok }: { ok: boolean }): void => {
    if (ok ? !mayExtend : isDue) fail('extend', target, `${ok ? 'extends' : 'does not extend'} its ${limit}`);
    if (!ok) return;
    world.count(typeof request === 'object' ? 'extended while suspended' : 'extended');
    if (target.h.budget[limit]! < before! + amount - 1e-9) fail('extend', target, `has not added to ${limit}`);
    const shown = (each: Workflow) => resultOfTurn(each.h, each.h.turn?.number ?? 0)?.pending?.id;
    const stale = world.live.find((each) => typeof request === 'object' && shown(each) === request.id);
    if (stale && !stale.orphaned && !world.scenario.released) fail('extend', stale, 'is still pending on the request');
  };
}

const hasUnnoticedEnd = (workflow: Workflow): boolean =>
  workflow.children.some((child) =>
    child.ended === 'terminated'
      ? workflow.h.children.some(({ number }) => child.h.id.endsWith(`.${number}`))
      : hasUnnoticedEnd(child),
  );

function checkUsage(workflow: Workflow): void {
  const { h, tokens, ownCalls, children, results } = workflow;
  if (workflow.estimated || hasUnnoticedEnd(workflow)) return;
  const byModel = Object.values(h.usage.byModel).reduce((total, { input }) => total + input, 0);
  if (h.usage.tokens !== tokens || byModel !== tokens) {
    fail('usage', workflow, `counts ${h.usage.tokens} tokens (${byModel} by model) where ${tokens} were used`);
  }
  if (!workflow.unpriced && h.usage.nanoUsd !== workflow.nanoUsd)
    fail('usage', workflow, `counts ${h.usage.nanoUsd} billionths of a dollar where ${workflow.nanoUsd} were spent`);
  if (h.usage.toolCalls < workflow.toolCalls) fail('usage', workflow, 'counts fewer tool calls than ran');
  if (children.some(({ ended }) => ended === 'terminated')) return;
  // A call that is admitted and then aborted is spent without having run.
  const own = children.reduce((rest, child) => rest - child.h.usage.toolCalls, h.usage.toolCalls);
  const allDone = !h.turn && !workflow.wasSteered && [...results.values()].every((status) => status === 'done');
  if (own < ownCalls.run || own > ownCalls.wanted || (allDone && own !== ownCalls.wanted)) {
    fail('usage', workflow, `counts ${own} tool calls of its own, where ${ownCalls.run} of ${ownCalls.wanted} ran`);
  }
}

function checkNothingOwed(workflow: Workflow): void {
  const { h, replies, results, unread } = workflow;
  if (replies[0]) fail('reply', workflow, `never replies to ${replies[0].verb} ${replies[0].key}`);
  if (h.verbs.some(({ wait }) => wait) || h.jobs.length) fail('deadlock', workflow, 'has verbs or jobs left');
  const last = h.turn ? h.turn.number - 1 : Math.max(h.counters.turn, workflow.promisedTurn);
  for (let turn = 1; turn <= last; turn++) {
    if (!results.has(turn) || !resultOfTurn(h, turn)) fail('one result', workflow, `has no result for turn ${turn}`);
  }
  const unsaved = [...h.unsaved, ...(h.turn?.joined ?? [])].flatMap((item) =>
    'user' in item ? [{ text: item.user }] : [],
  );
  const held = [...h.inbox, ...(h.turn?.drained ?? []), ...unsaved];
  for (const text of unread) {
    if (!held.some((item) => item.text.text.startsWith(text))) fail('nothing lost', workflow, `lost ${text}`);
  }
  checkUsage(workflow);
  checkNotices(workflow);
}

/** Every request that a client can find from this handle. */
export function requestsAt(world: World, workflow: Workflow) {
  const { requests, askFurther } = VIEWS['coppice.survey'](workflow.h, undefined);
  const further = askFurther.flatMap((id): typeof requests => requestsAt(world, world.workflows.get(id)!));
  return [...requests, ...further];
}

/** When nothing is in flight, all that a tree may wait for is a person, and it may hold nothing meanwhile. */
export function checkRest(world: World): void {
  world.count('rest');
  const open = world.root.ended ? [] : requestsAt(world, world.root);
  for (const workflow of world.live.filter(({ orphaned }) => !orphaned)) {
    const { h } = workflow;
    const pending = h.turn?.pending?.outcome.pending;
    if (h.turn && !open.some(({ id }) => id === pending?.id)) fail('deadlock', workflow, 'has a turn that is stuck');
    if (h.closing) fail('deadlock', workflow, 'does not finish closing');
    if (h.state !== (h.turn ? 'suspended' : 'idle')) fail('state', workflow, `is ${h.state} at rest`);
    if (h.slotQueue.length && !h.turn) fail('slot leak', workflow, 'has children queued');
    for (const child of h.children) {
      if (child.slot.wanted === child.slot.granted) fail('slot leak', workflow, `has a slot out to ${child.number}`);
      if (RESOURCES.some((resource) => unspent(child, resource) > 0)) {
        fail('lease leak', workflow, `has a lease out to ${child.number}`);
      }
    }
    const hasTurnBelow = world.live.some((each) => each.h.turn && each.chain.includes(workflow));
    const hasWorkBelow = world.live.some(
      (each) =>
        each.chain.includes(workflow) &&
        each.h.background.length + each.h.wakes.length + each.h.commissions.queued.length > 0,
    );
    const isWaiting = h.background.length + h.commissions.queued.length + h.commissions.asking.length > 0;
    if (isWaiting && open.length === 0) fail('deadlock', workflow, 'has background work that is stuck');
    const { running, queued, asking } = h.commissions;
    const owed = [...running, ...queued, ...asking].flatMap(({ requesters }) => requesters.map(({ key }) => key));
    if ([...workflow.unsettled].some((key) => !owed.includes(key)))
      fail('settled once', workflow, 'has lost a commission');
    checkBackgroundAtRest(world, workflow);
    if (!hasTurnBelow && !hasWorkBelow && !hasUnnoticedEnd(workflow) && nextTimer(h) !== null)
      fail('timer', workflow, 'has one at rest');
    checkNothingOwed(workflow);
  }
}

export function checkEnd(workflow: Workflow): void {
  const open = workflow.children.find(({ h, ended }) => !ended && h.state !== 'closed');
  if (open) fail('leaf first', workflow, `ends before ${open.h.id} has closed`);
  checkNothingRuns(workflow);
  if (workflow.waiters.size) fail('one result', workflow, 'ends with a waiter that has no result');
  checkNothingOwed(workflow);
}
