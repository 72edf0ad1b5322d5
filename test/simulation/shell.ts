// Stands in for the Temporal shell and the server: it performs the core's effects and feeds their outcomes back.
import type { Effect } from '../../workflows/core/effects.ts';
import type { Event } from '../../workflows/core/machine.ts';
import { isOrder, isReport } from '../../workflows/protocol/message-checks.ts';
import type { Verb } from '../../workflows/protocol/verbs.ts';
import { hasLimitsAfterEngine1 } from '../../workflows/shell/guard.ts';
import { checkCall, checkEnd, checkResultSent, checkStep } from './checks.ts';
import { abandonJobs, startJob } from './jobs.ts';
import { Machine, RELEASED_CORES } from './machine.ts';
import { checkSettled, checkTaskStart } from './teams.ts';
import { Violation, Workflow, type World } from './world.ts';

export function open(world: World, cue: ConstructorParameters<typeof Machine>[0], parent: Workflow | null): Workflow {
  const isGuarded = hasLimitsAfterEngine1(cue[0] === 'createRoot' ? { budget: cue[3].budget ?? {} } : cue[1]);
  const released = !isGuarded && world.chance(world.scenario.released) ? world.pick(RELEASED_CORES) : undefined;
  const workflow = new Workflow(new Machine(cue, released), parent);
  for (const each of released ? workflow.chain : []) each.unpriced = true;
  if (parent && parent.machine.isOnToday !== !released) world.count(released ? 'earlier child' : 'earlier parent');
  world.workflows.set(workflow.h.id, workflow);
  changed(world, workflow);
  return workflow;
}

export function feed(world: World, workflow: Workflow, event: Event): void {
  if (workflow.ended) return;
  world.log?.(`${workflow.h.id} hears ${JSON.stringify(event)}`);
  workflow.machine.step(event, world.now);
  changed(world, workflow);
}

/** With `hear`, the verb is an Update; without, a signal. */
export function send(world: World, workflow: Workflow, name: Verb, input: object, hear?: (reply: any) => void): void {
  if (workflow.ended) return;
  const key = hear && world.name('key');
  const deliver = () => {
    if (workflow.ended) return;
    world.log?.(`${workflow.h.id} takes ${name} ${JSON.stringify({ ...input, key })}`);
    const { reply } = workflow.machine.verb(name, { ...input, key }, world.now);
    if (hear && reply) {
      hear(reply);
      hear = undefined;
    } else if (hear) {
      workflow.replies.push({ verb: name, key: key!, hear });
      hear = undefined;
    }
    changed(world, workflow);
  };
  deliver();
  if (key && world.chance(world.scenario.repeats)) world.soon(deliver);
}

export function end(world: World, workflow: Workflow, how: 'finished' | 'terminated'): void {
  world.log?.(`${workflow.h.id} is ${how}`);
  world.count(how);
  workflow.ended = how;
  if (how === 'finished') checkEnd(workflow);
  else abandonJobs(workflow);
  for (const listener of workflow.onEnd) world.soon(listener);
}

function changed(world: World, workflow: Workflow): void {
  checkStep(world, workflow);
  if (workflow.draining) return;
  workflow.draining = true;
  world.after(world.chance(0.2) ? world.upTo(world.scenario.delayMs) : 0, () => drain(world, workflow));
}

function drain(world: World, workflow: Workflow): void {
  workflow.draining = false;
  if (workflow.ended) return;
  const mayContinue = workflow.sends === 0 && !workflow.machine.isFinished;
  const odds = world.scenario.continues * (workflow.jobs.size ? 0.05 : 1);
  if (mayContinue && world.chance(odds)) return continueAsNew(world, workflow);
  const partly = workflow.machine.take((effect) => {
    perform(world, workflow, effect);
    return world.chance(0.05);
  });
  workflow.timerAt = workflow.machine.nextTimer;
  if (partly) changed(world, workflow);
  else checkStep(world, workflow);
  if (!partly && workflow.sends + workflow.watching === 0 && workflow.machine.isFinished)
    end(world, workflow, 'finished');
}

function continueAsNew(world: World, workflow: Workflow): void {
  world.count(workflow.jobs.size ? 'continued with jobs' : 'continued');
  if (!workflow.machine.isOnToday) world.count('migrated');
  workflow.machine.carry();
  workflow.run++;
  workflow.watching = 0;
  workflow.timerAt = null;
  feed(world, workflow, { type: 'continued' });
}

/** Something that the server does for a workflow, which hears how it went only afterwards. */
function request(world: World, sender: Workflow, act: () => Event | null): void {
  sender.sends++;
  world.soon(() => {
    const outcome = act();
    world.soon(() => {
      sender.sends--;
      if (outcome) feed(world, sender, outcome);
      else if (!sender.ended) changed(world, sender);
    });
  });
}

type Outcomes = Record<'delivered' | 'lost' | 'gone', Event | null>;

function signal(world: World, from: Workflow, to: Workflow, event: Event, outcomes: Outcomes): void {
  world.count('message');
  const sent = JSON.stringify(event);
  const { order, report } = JSON.parse(sent);
  if (!(order ? isOrder(order) : isReport(report))) throw new Violation('message', `the shell would drop ${sent}`);
  request(world, from, () => {
    if (to.ended) return outcomes.gone;
    if (world.chance(world.scenario.losses)) return outcomes.lost;
    feed(world, to, JSON.parse(sent));
    if (world.chance(world.scenario.repeats)) world.soon(() => feed(world, to, JSON.parse(sent)));
    return outcomes.delivered;
  });
}

function startChild(world: World, parent: Workflow, { child, input }: Extract<Effect, { type: 'startChild' }>): void {
  const { run } = parent;
  const sent = JSON.parse(JSON.stringify(input));
  const prompt = input.task?.prompt.text;
  if (prompt === 'commission') checkTaskStart(world, parent, input.task!.key!);
  else if (input.task?.key) checkCall(world, parent, `task ${parent.h.id} ${input.task.key}`, prompt !== 'checked');
  request(world, parent, () => {
    // A terminated workflow's commands are not carried out.
    if (parent.ended) return null;
    if (world.chance(world.scenario.failures / 4)) return { type: 'childNotStarted', child, error: 'no start' };
    world.count(`depth ${parent.chain.length}`);
    parent.watching++;
    open(world, ['createHandle', sent, world.now], parent).onEnd.push(() => {
      if (parent.run !== run) return;
      parent.watching--;
      feed(world, parent, { type: 'childEnded', child });
    });
    return { type: 'childStarted', child };
  });
}

function perform(world: World, workflow: Workflow, effect: Effect): void {
  world.log?.(`${workflow.h.id} does ${effect.type} ${'job' in effect ? JSON.stringify(effect.job) : ''}`);
  switch (effect.type) {
    case 'startJob':
      return startJob(world, workflow, effect.job, effect.scope);
    case 'cancelJob':
      return workflow.jobs.get(effect.job)!.cancel();
    case 'startChild':
      return startChild(world, workflow, effect);
    case 'order': {
      const { child, order } = effect;
      const outcomes: Outcomes = {
        delivered: null,
        lost: { type: 'orderLost', child },
        gone: { type: 'childEnded', child },
      };
      return signal(world, workflow, world.workflows.get(effect.to)!, { type: 'order', order }, outcomes);
    }
    case 'report': {
      const { report } = effect;
      const outcomes: Outcomes = {
        delivered: { type: 'reportDelivered', seq: report.seq },
        lost: { type: 'reportLost' },
        gone: { type: 'parentGone' },
      };
      return signal(world, workflow, workflow.parent!, { type: 'report', report }, outcomes);
    }
    case 'settled':
      checkSettled(
        workflow,
        effect.message.settled.map(({ key }) => key),
      );
      return request(world, workflow, () => null);
    case 'result':
      checkResultSent(workflow, effect.to);
      return request(world, workflow, () => null);
  }
}
