// The promises about background calls, steers, wakes at a date, and callers' tasks and asks.
import type { Job } from '../../workflows/core/record/record.ts';
import type { SettleJob, SettleOutcome } from '../../workflows/protocol/commissions.ts';
import type { Control, Unsaved } from '../../workflows/protocol/jobs.ts';
import type { AgentSpec } from '../../workflows/protocol/messages.ts';
import { whole } from '../../workflows/protocol/text.ts';
import { Violation, type Workflow, type World } from './world.ts';

function fail(check: string, { h }: Workflow, detail: string): never {
  throw new Violation(check, `${h.id} ${detail}`);
}

const nameOf = ({ h }: Workflow) => h.id.slice(h.id.lastIndexOf('/') + 1);
const noticesIn = (items: Unsaved[]) => items.flatMap((item) => ('user' in item ? (item.notices ?? []) : []));

export function someControl(world: World, workflow: Workflow): Control {
  const ids = [...workflow.children.map(nameOf), ...workflow.detached, 'stranger.1'];
  const [id, verb] = [world.pick(ids), world.pick(['send', 'send', 'wait', 'wait', 'stop'] as const)];
  world.count(`task_${verb}`);
  if (verb === 'send') return { verb, id, text: whole(world.name('steer')) };
  return verb === 'stop' ? { verb, id } : { verb, ids: world.chance(0.5) ? [id] : undefined };
}

/** These have reached the store, where every later model call sees them. */
export function noteStored(world: World, workflow: Workflow, items: Unsaved[]): void {
  for (const { id } of noticesIn(items)) {
    world.count('notice');
    workflow.noticed.push(id);
  }
  for (const item of items) {
    const text = 'user' in item ? item.user.text.split(' ')[0] : '';
    if (!text.startsWith('steer')) continue;
    if (world.done.has(text)) fail('steer once', workflow, `is shown ${text} twice`);
    world.done.add(text);
    world.count('steer seen');
  }
}

export function checkNoSteerWaits(workflow: Workflow, { owner, input }: Extract<Job, { name: 'tool' }>): void {
  if (workflow.h.turn?.steers && owner!.id >= 0 && input.round === 0)
    fail('steer', workflow, 'starts a call that the model made before it saw a steer');
}

export function checkNotices(workflow: Workflow): void {
  const { h, noticed, detached, children } = workflow;
  const all = [
    ...noticed,
    ...[...h.notices, ...noticesIn([...h.unsaved, ...(h.turn?.joined ?? [])])].map(({ id }) => id),
  ];
  const countOf = (name: string) => all.filter((id) => id === name).length;
  const kept = children.filter((child) => child.h.task?.stays);
  for (const name of detached) {
    const expected = h.background.some(({ away }) => away.name === name) ? 0 : 1;
    // A kept child that never started has one notice, which says so.
    if (!kept.some((child) => nameOf(child) === name) && countOf(name) !== expected)
      fail('notice once', workflow, `has ${countOf(name)} notices of ${name}`);
  }
  for (const child of kept.filter(({ ended }) => ended !== 'terminated')) {
    // One more says that a message came after it had closed.
    const extra = countOf(nameOf(child)) - child.results.size;
    if (!workflow.orphaned && extra !== 0 && !(extra === 1 && child.h.closing))
      fail(
        'notice once',
        workflow,
        `has ${countOf(nameOf(child))} notices for the ${child.results.size} turns of ${child.h.id}`,
      );
  }
}

export function checkBackgroundAtRest(world: World, workflow: Workflow): void {
  const { h } = workflow;
  if (!h.turn && h.notices.some(({ isQuiet }) => !isQuiet)) fail('notice once', workflow, 'sleeps on a notice');
  if (h.turn?.steers) fail('steer', workflow, 'sleeps on a steer');
  if (h.wakes.some(({ at }) => at < world.now)) fail('timer', workflow, 'has missed a wake');
  if (h.children.some(({ kept }) => kept?.sends.length))
    fail('deadlock', workflow, 'has a message that was not delivered');
}

export function settle(
  world: World,
  workflow: Workflow,
  job: SettleJob,
  specOf: (name: string) => AgentSpec | undefined,
): SettleOutcome {
  const { memory } = workflow;
  for (const { keys, memo, settlement } of job.store) {
    for (const id of [...keys, ...(memo ? [memo] : [])]) if (!memory.has(id)) memory.set(id, settlement);
  }
  const specs = job.lookUp.flatMap((arrival) => ('task' in arrival ? (specOf(arrival.task.agent) ?? []) : []));
  const found = job.lookUp.map((arrival) => {
    const memo = 'task' in arrival ? arrival.task.name : arrival.ask.name;
    const settlement = memory.get(arrival.key) ?? memory.get(memo!);
    if (settlement) world.count('remembered');
    const isUnknown = 'task' in arrival && !specOf(arrival.task.agent);
    return { memo, settlement: isUnknown ? { refused: { ok: false, error: 'no such agent' } } : settlement };
  });
  return { found, specs };
}

/** A task's prompt is its name, if it has one. */
export function checkTaskStart(world: World, parent: Workflow, name: string): void {
  world.count('task of a caller');
  const twins = parent.children.filter((child) => child.h.task?.key === name);
  const isLive = (child: Workflow) => !child.ended && child.h.state !== 'closed';
  const isDone = (child: Workflow) => child.ended !== 'terminated' && child.results.get(1) === 'done';
  if (twins.some((child) => isLive(child) || (isDone(child) && !parent.hasLostMemory)))
    fail('name once', parent, `runs ${name} again`);
}

export function checkSettled(workflow: Workflow, keys: string[]): void {
  for (const key of keys) if (!workflow.unsettled.delete(key)) fail('settled once', workflow, `settles ${key} again`);
}

export function checkNothingRuns(workflow: Workflow): void {
  if (workflow.jobs.size > 0) fail('close', workflow, 'ends with a job running');
  if (workflow.unsettled.size > 0) fail('settled once', workflow, `ends without settling ${[...workflow.unsettled]}`);
}
