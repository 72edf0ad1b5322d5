// Stands in for the activities: models, tools and hooks that do anything that real ones may.
import { callAt } from '../../workflows/core/record/calls.ts';
import type { Job } from '../../workflows/core/record/record.ts';
import { estimateOfAttempt } from '../../workflows/core/turn/transcript.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import type { ModelJob, ModelOutcome, PlannedCall, Scope, ToolJob } from '../../workflows/protocol/jobs.ts';
import type { AgentSpec } from '../../workflows/protocol/messages.ts';
import { textOrRef, whole } from '../../workflows/protocol/text.ts';
import { addUsage, modelUsage, noUsage, type Usage } from '../../workflows/protocol/usage.ts';
import {
  checkCall,
  checkContext,
  checkModelStart,
  checkToolStart,
  checkTranscript,
  excuseEarlierPrompts,
} from './checks.ts';
import { writeLog } from './events.ts';
import { feed } from './shell.ts';
import { countCall, type Spent } from './spend.ts';
import { checkNoSteerWaits, noteStored, settle, someControl } from './teams.ts';
import { Violation, type Workflow, type World } from './world.ts';

export const agentNames = (world: World) => world.scenario.agents.map((_, index) => `a${index}`);
const planOf = (world: World, name: string) => world.scenario.agents[Number(name.slice(1))];

function specOf(world: World, name: string): AgentSpec {
  const { budget, hooks, baseBytes, outputCap, rate } = planOf(world, name);
  const rates = rate > 1_000 ? undefined : { input: rate, output: rate };
  return {
    name,
    budget,
    hooks: [...hooks],
    model: `model-${name}`,
    baseBytes,
    outputCap,
    rates,
    heartbeatTimeoutMs: 1,
  };
}

function charge(workflow: Workflow, { tokens, nanoUsd }: Spent, times = 1): void {
  for (const each of workflow.chain) {
    each.tokens += times * tokens;
    each.nanoUsd += times * nanoUsd;
  }
}

/** The job's outcome never comes, so the handle counts `instead` for it. */
function chargeInstead(workflow: Workflow, spent: Spent, instead: Spent): void {
  charge(workflow, spent, -1);
  charge(workflow, instead);
  spent.tokens = Math.min(spent.tokens, instead.tokens);
  spent.nanoUsd = Math.min(spent.nanoUsd, instead.nanoUsd);
}

export const someMore = (world: World) => ({
  maxUsd: world.upTo(3_000) / 1e6,
  maxTokens: world.upTo(3_000),
  maxToolCalls: world.upTo(4),
  maxWallMs: world.upTo(3_000),
});

const teamworkOf = (world: World, { machine }: Workflow) => (machine.isOnToday ? world.scenario.teamwork : 0);

function delegation(world: World, teamwork: number, prompt = 'go') {
  const background = world.chance(teamwork) || undefined;
  return { agent: world.pick(agentNames(world)), prompt: whole(prompt), background };
}

function planCalls(world: World, agent: string, teamwork: number): PlannedCall[] {
  const { fanOut, delegates } = planOf(world, agent);
  const length = Math.min(world.appetite, world.chance(0.25) ? 0 : 1 + world.upTo(fanOut - 1));
  world.appetite -= length;
  return Array.from({ length }, () => {
    if (world.chance(teamwork / 2)) return { name: 'control', preview: '' };
    if (!world.chance(delegates)) return { name: 'tool', preview: '', background: world.chance(teamwork) || undefined };
    return world.chance(0.2)
      ? { name: 'task', preview: 'checked' }
      : { name: 'task', preview: '', task: delegation(world, teamwork) };
  });
}

function model(world: World, workflow: Workflow, job: ModelJob): ModelOutcome {
  const agent = workflow.h.agent!;
  const { rate } = planOf(world, agent.name);
  const { failures } = world.scenario;
  const { tokens, nanoUsd } = job.granted ?? {};
  const reserved = workflow.h.ledgers.tokens.reserved;
  const affordable = Math.min(reserved, Math.floor((nanoUsd?.amount ?? Infinity) / rate));
  const least = (job.bound?.inputTokens ?? 0) + 1;
  if (affordable < least || (nanoUsd && !nanoUsd.cut && affordable < reserved)) {
    const amount = least - 1 + agent.outputCap;
    const quotes = { tokens: { amount, least }, nanoUsd: { amount: amount * rate, least: least * rate } };
    world.mostNeeded.tokens = Math.max(world.mostNeeded.tokens, least);
    world.mostNeeded.nanoUsd = Math.max(world.mostNeeded.nanoUsd, least * rate);
    return { kind: 'underReserved', usage: noUsage(), ...job.reserved!, quotes, rates: { input: rate, output: rate } };
  }
  const cost = world.chance(0.3) ? affordable : world.upTo(affordable);
  const usage = modelUsage(agent.model, { input: cost }, cost * rate);
  const size = world.upTo(400);
  const cut = affordable < reserved ? nanoUsd?.cut : tokens?.cut;
  if (cut) world.count('lowered cap');
  if (world.chance(failures / 6))
    return { kind: 'failed', usage: noUsage(), error: 'spent', stop: { limit: 'allowance', max: 1, owner: 'root' } };
  if (world.chance(failures)) {
    world.count('retry');
    const attempt = { ...job.attempt, number: job.attempt.number + 1 };
    return {
      kind: 'retry',
      usage,
      attempt,
      afterMs: world.upTo(2_000),
      error: 'throttled',
      warnings: [world.name('warning')],
    };
  }
  if (world.chance(failures / 3)) return { kind: 'failed', usage, error: 'refused', refused: true };
  if (job.reserved && world.chance(failures / 3)) {
    const grown = { baseBytes: agent.baseBytes + 50, outputCap: agent.outputCap + 50, missingTokens: 50 };
    return { kind: 'underReserved', usage: modelUsage(agent.model, {}), ...grown };
  }
  world.entries.set(job.entry, 0);
  if (world.chance(0.02)) return { kind: 'compacted', usage, size };
  const text = textOrRef('text'.repeat(world.upTo(3)), job.entry, world.chance(0.1) ? 4 : 100);
  const reply = { kind: 'reply' as const, usage, size, text, calls: [] };
  if (cut?.stop && cost === affordable) {
    world.mostNeeded.nanoUsd = Math.max(world.mostNeeded.nanoUsd, rate);
    return { ...reply, fault: { error: 'cut off', maxOutputTokens: 1, stop: cut.stop } };
  }
  if (world.chance(failures / 3)) return { ...reply, fault: { error: 'cut off', maxOutputTokens: 1 } };
  if (world.chance(failures / 3)) return { ...reply, correction: 'again' };
  if (world.chance(failures / 3)) return { ...reply, paused: true, correction: 'go on' };
  const calls = job.toolsOff ? [] : planCalls(world, agent.name, teamworkOf(world, workflow));
  workflow.ownCalls.wanted += calls.length;
  world.entries.set(job.entry, calls.length);
  return { ...reply, calls, team: calls.length ? agentNames(world).map((name) => specOf(world, name)) : undefined };
}

const RESULT = { kind: 'result', ref: 'result', bytes: 10, preview: '' };

export const soonAfter = ({ now }: World, ms = 3_000) => new Date(now + ms).toISOString();

function tool(world: World, workflow: Workflow, job: ToolJob, name: string): unknown {
  const { h, machine } = workflow;
  const teamwork = teamworkOf(world, workflow);
  if (job.answer?.ok === false) return RESULT;
  if (name === 'tool' && !job.taskQueue && world.chance(teamwork / 4)) return { kind: 'cleared', taskQueue: 'other' };
  if (world.chance(planOf(world, h.agent!.name).suspends / (job.round + 1))) {
    world.count('suspension');
    const timeoutMs = world.chance(0.3) ? world.upTo(5_000) : undefined;
    // Now and then one is so big that a report has no room for the rest.
    const prompt = world.chance(0.01) ? '?'.repeat(40_000) : '?';
    return { kind: 'suspended', question: { kind: 'approval', prompt, timeoutMs } };
  }
  if (name === 'control') return { kind: 'control', control: someControl(world, workflow) };
  if (name !== 'task') {
    if (!job.noWakes && world.chance(teamwork / 10)) return { ...RESULT, wakes: [{ at: soonAfter(world) }] };
    if (!machine.isOnToday || !world.chance(0.1)) return RESULT;
    world.count('charge');
    return { ...RESULT, usage: modelUsage('tool:paid', {}, 1_000 * world.upTo(3_000)) };
  }
  const task = { ...delegation(world, teamwork, 'checked'), ...(world.chance(0.5) && { reviewed: true }) };
  return { kind: 'delegated', task, spec: specOf(world, task.agent) };
}

function verdict(world: World, limit: string): unknown {
  const kind = world.pick(['stop', 'suspend', 'extend']);
  world.count(`onBudget ${kind}`);
  if (kind !== 'extend') return kind;
  const amounts = someMore(world);
  return { extend: world.chance(0.2) ? amounts : { [limit]: amounts[limit as keyof typeof amounts] } };
}

function outcomeOf(world: World, workflow: Workflow, job: Job): unknown {
  switch (job.name) {
    case 'define':
      return planOf(world, job.input.agent) ? { spec: specOf(world, job.input.agent) } : { error: 'no such agent' };
    case 'model':
      checkModelStart(world, workflow, job.input);
      checkTranscript(world, workflow, job.input);
      return model(world, workflow, job.input);
    case 'tool': {
      const { step, index, round, taskQueue } = job.input;
      checkToolStart(world, workflow);
      checkNoSteerWaits(workflow, job);
      checkCall(world, workflow, `tool ${step} ${index} ${round} ${taskQueue}`, !round && !taskQueue);
      // Engine 1 has a bare number as the owner.
      return tool(world, workflow, job.input, callAt(workflow.h, job.owner!.id ?? index)!.name);
    }
    case 'settle':
      return settle(world, workflow, job.input, (name) => planOf(world, name) && specOf(world, name));
    case 'branch':
      return world.chance(0.1) ? { error: 'no such message' } : { head: null, size: 0 };
    case 'partial':
      return world.chance(0.5) ? { text: whole('so far') } : {};
    case 'review':
      return RESULT;
    case 'save':
      return job.input.load ? { text: 'loaded' } : {};
    case 'onSpawn':
    case 'onClose':
      return world.chance(world.scenario.failures) ? { error: 'no' } : {};
    case 'onBudget':
      return { verdict: verdict(world, job.input.limit) };
    case 'waitFor':
      return world.chance(0.4) ? { answer: { id: job.input.id, ok: world.chance(0.7) } } : {};
    default:
      return null;
  }
}

function usageLeftBy(world: World, workflow: Workflow): Usage {
  const remains = VIEWS['coppice.remains'](workflow.h, undefined);
  if (workflow.ended === 'finished') return remains.usage;
  return remains.children.reduce((total, { id, usage }) => {
    const child = world.workflows.get(id);
    return child ? addUsage(addUsage(total, usageLeftBy(world, child)), usage, -1) : total;
  }, remains.usage);
}

/** Evicts a workflow, then each child that it had left when it ended, and calls back when all have ended. */
export function closeRemains(world: World, top: Workflow, then: () => void): void {
  if (!top.ended) {
    top.onEnd.push(() => closeRemains(world, top, then));
    return world.soon(() => feed(world, top, { type: 'parentGone' }));
  }
  const left = VIEWS['coppice.remains'](top.h, undefined).children.flatMap(({ id }) => world.workflows.get(id) ?? []);
  let open = left.length;
  if (open === 0) then();
  for (const child of left) closeRemains(world, child, () => --open === 0 && then());
}

function salvage(world: World, workflow: Workflow, lost: Workflow, finish: (outcome: unknown) => void): void {
  if (!lost.ended) throw new Violation('salvage', `${lost.h.id} is taken for terminated, but is alive`);
  world.count('salvage');
  closeRemains(world, lost, () => {
    const unknown = world.chance(world.scenario.failures);
    if (unknown) for (const each of workflow.chain) each.estimated = true;
    finish({ usage: unknown ? null : usageLeftBy(world, lost) });
  });
}

/** The model call of a terminated handle is charged by estimate. */
export function abandonJobs(workflow: Workflow): void {
  for (const { name, spent } of workflow.jobs.values())
    chargeInstead(workflow, spent, name === 'model' ? estimateOfAttempt(workflow.h) : noUsage());
  workflow.jobs.clear();
}

export function startJob(world: World, workflow: Workflow, job: Job, scope: Scope): void {
  // A job that an earlier run left behind finds its outcome in the store.
  const known = workflow.jobs.get(job.id);
  if (known) return known.start(scope);

  if (job.name === 'model' || job.name === 'save') checkContext(world, workflow, scope, job.input);
  const outcome = outcomeOf(world, workflow, job);
  const spent = {
    ...((job.name === 'model' || job.name === 'tool' ? (outcome as ModelOutcome).usage : null) ?? noUsage()),
  };
  charge(workflow, spent);
  if (job.name === 'model') countCall(workflow, spent, job.input.isLast);

  const ifStillRunning = <Args extends unknown[]>(act: (...args: Args) => void) => {
    const { run } = workflow;
    return (...args: Args) => {
      if (workflow.run === run && workflow.jobs.delete(job.id)) act(...args);
    };
  };
  const succeed = (value: unknown) => {
    if (job.name === 'save') checkTranscript(world, workflow, job.input);
    const isPartial = job.name === 'partial' && 'text' in (value as object);
    if (isPartial) checkTranscript(world, workflow, job.input);
    if (isPartial || job.name === 'save' || (job.name === 'model' && 'size' in (value as ModelOutcome)))
      noteStored(world, workflow, job.input.unsaved);
    if (job.name === 'branch' && 'head' in (value as object)) excuseEarlierPrompts(world, workflow);
    // A worker of 0.1.0 writes nothing to the log.
    const isLogged = scope.log && (job.name === 'log' || !world.chance(world.scenario.failures));
    if (isLogged) writeLog(world, scope.log!.events);
    const told = isLogged ? { ...(value as object), isLogged } : value;
    feed(world, workflow, { type: 'jobDone', job: job.id, outcome: told });
  };
  const fail = (cancelled: boolean) => {
    if (job.name === 'save') world.count('failed save');
    workflow.hasLostMemory ||= job.name === 'settle';
    chargeInstead(workflow, spent, job.name === 'model' && !cancelled ? estimateOfAttempt(workflow.h) : noUsage());
    feed(world, workflow, { type: 'jobFailed', job: job.id, error: 'lost', cancelled });
  };
  const start = (given: Scope) => {
    scope = given;
    if (job.name === 'salvage') {
      const finish = ifStillRunning(succeed);
      return salvage(world, workflow, world.workflows.get(scope.handle)!, (found) => world.soon(() => finish(found)));
    }
    // Engine 1 has Temporal try a save for ever.
    const mayFail = job.name !== 'stash' && (job.name !== 'save' || workflow.machine.isOnToday);
    const fails = mayFail && world.chance(world.scenario.failures / 3);
    const ms = world.upTo(job.name === 'tool' && world.chance(0.05) ? 30_000 : 400);
    world.after(
      ms,
      ifStillRunning(() => (fails ? fail(false) : succeed(outcome))),
    );
  };
  const cancel = () => {
    if (world.chance(0.8)) world.soon(ifStillRunning(() => fail(world.chance(0.5))));
  };
  workflow.jobs.set(job.id, { name: job.name, spent, start, cancel });
  start(scope);
}
