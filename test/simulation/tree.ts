// One tree from its start to its end: callers make their moves, a person answers what is left, and the tree is closed.
import { endingOf } from '../../workflows/core/record/phase.ts';
import type { ExtensibleLimit } from '../../workflows/protocol/types.ts';
import { checkAnswered, checkRest, expectExtended, expectInterrupted, requestsAt } from './checks.ts';
import { checkLog } from './events.ts';
import { agentNames, closeRemains, someMore, soonAfter } from './jobs.ts';
import type { Move, Scenario } from './scenario.ts';
import { end, feed, open, send } from './shell.ts';
import { Violation, type Workflow, World } from './world.ts';

const ROUNDS_OF_ANSWERS = 6;

function wake(world: World, workflow: Workflow): void {
  const isPlain = !workflow.machine.isOnToday || !world.chance(world.scenario.teamwork * 1.5);
  const ifBusy = isPlain ? undefined : world.pick(['steer', 'steer', 'steer', 'interrupt', 'refuse']);
  if (!isPlain && world.chance(0.15)) {
    world.count('wake at a date');
    return send(world, workflow, 'wake', { prompt: 'later', ifBusy, at: soonAfter(world, world.upTo(5_000)) });
  }
  const text = ifBusy === 'steer' ? world.name('steer') : world.chance(0.8) ? world.name('prompt') : undefined;
  const prompt = text && world.chance(0.03) ? text.padEnd(20_000) : text;
  if (text) workflow.unread.add(text);
  // Each such prompt has a field of its own in the context, so `checkContext` can tell where that has got to.
  const context = text && workflow.machine.isOnToday && world.chance(0.5) ? { [text]: workflow.h.id } : undefined;
  if (context) workflow.awaitedFields.add(text!);
  const before = !isPlain && ifBusy !== 'steer' && world.chance(0.6) ? 'a message' : undefined;
  send(
    world,
    workflow,
    'wake',
    { prompt, context, ifBusy: before && world.chance(0.4) ? undefined : ifBusy, before },
    (reply) => {
      if (reply.ok) workflow.promisedTurn = Math.max(workflow.promisedTurn, reply.turn);
      else workflow.unread.delete(text!);
    },
  );
}

function spawn(world: World, workflow: Workflow, agent: string): void {
  const budget = world.chance(0.2) ? { maxTokens: world.upTo(5_000) } : undefined;
  send(world, workflow, 'spawn', { agent, budget }, (reply) => {
    if (reply.ok && world.chance(0.85)) world.soon(() => wake(world, world.workflows.get(reply.handle)!));
  });
}

function answer(world: World, target: number, signal: boolean): void {
  const requests = world.root.ended ? [] : requestsAt(world, world.root);
  if (requests.length === 0) return;
  const { id, handle, kind, data } = requests[target % requests.length];
  const asker = world.workflows.get(handle)!;
  if (kind === 'budget' && asker.machine.isOnToday && world.chance(0.4))
    return extend(world, asker, (data as any).limit);
  // Sometimes two people answer at once, at different handles.
  for (let people = world.chance(0.2) ? 2 : 1; people > 0; people--) {
    const at = world.pick(asker.chain);
    const hear = (reply: { ok: boolean }) => reply.ok && checkAnswered(world, at, id, asker);
    send(world, at, 'answer', { id, ok: world.chance(0.7) }, signal ? undefined : hear);
  }
}

function extend(world: World, near: Workflow, asked?: ExtensibleLimit): void {
  const amounts = someMore(world);
  const limit = asked ?? world.pick(Object.keys(amounts) as ExtensibleLimit[]);
  const workflow = near.chain.find(({ h, machine }) => machine.isOnToday && h.budget[limit] !== undefined) ?? near;
  send(world, workflow, 'extend', { [limit]: amounts[limit] }, expectExtended(world, workflow, limit, amounts[limit]));
}

function commission(world: World, workflow: Workflow, verb: 'task' | 'ask'): void {
  if (!workflow.machine.isOnToday || workflow.ended || workflow.h.closing) return;
  const name = () => (world.chance(0.7) ? `${verb} ${world.upTo(1)}` : undefined);
  const agent = () => (world.chance(0.05) ? 'a9' : world.pick(agentNames(world)));
  const tasks = Array.from({ length: 1 + world.upTo(3) }, () => ({
    key: world.name('task'),
    agent: agent(),
    prompt: 'commission',
    name: name(),
  }));
  if (verb === 'task') {
    for (const { key } of tasks) workflow.unsettled.add(key);
    return send(world, workflow, 'task', { tasks, replyTo: 'caller' }, () => {});
  }
  // A signal's key is made of the verb's number.
  workflow.unsettled.add(`ask-${workflow.h.counters.verb + 1}`);
  send(world, workflow, 'ask', { prompt: '?', name: name(), replyTo: 'caller' });
}

function makeMove(world: World, { kind, target, signal }: Move): void {
  const { live } = world;
  const wakeable = live.filter(({ h }) => h.agent && !h.task);
  const choice = (kind === 'wake' || kind === 'post') && wakeable.length ? wakeable : live;
  const workflow = choice[(target + 1) % choice.length];
  if (!workflow) return;
  const hear = signal ? undefined : () => {};
  switch (kind) {
    case 'spawn':
      return spawn(world, workflow, world.chance(0.05) ? 'a9' : world.pick(agentNames(world)));
    case 'wake':
      return signal ? send(world, workflow, 'wake', {}) : wake(world, workflow);
    case 'post': {
      const text = world.name('post');
      const channel = world.pick(['timer', 'mail']);
      return send(world, workflow, 'post', { text, channel }, (reply) => reply.ok && workflow.unread.add(text));
    }
    case 'wait': {
      const replyTo = world.name('waiter');
      workflow.waiters.add(replyTo);
      return send(world, workflow, 'wait', { replyTo });
    }
    case 'interrupt': {
      const all = world.scenario.released === 0 && world.chance(0.3);
      return send(
        world,
        workflow,
        'interrupt',
        all ? { all } : {},
        signal ? undefined : expectInterrupted(world, workflow, all),
      );
    }
    case 'task':
    case 'ask':
      return commission(world, kind === 'ask' || world.chance(0.6) ? world.root : workflow, kind);
    case 'close':
      return send(world, workflow, 'close', { force: world.chance(0.4) }, hear);
    case 'cancel':
      return workflow.machine.isOnToday
        ? feed(world, workflow, { type: world.chance(0.5) ? 'cancelled' : 'reset' })
        : undefined;
    case 'answer':
      return answer(world, target, signal);
    case 'extend':
      return workflow.machine.isOnToday ? extend(world, workflow) : undefined;
    case 'terminate':
      return end(world, workflow, 'terminated');
  }
}

/** A retry, a probe or the end of a grace is work that is still to come. A deadline or an expiry is not. */
function isWaitingToGoOn(world: World, { h, orphaned }: Workflow): boolean {
  const retryAt = h.turn?.phase.name === 'modelDue' ? h.turn.phase.notBefore : 0;
  const graceEnds = h.turn && !endingOf(h.turn) ? (h.closing?.by ?? 0) : 0;
  const isDue =
    h.wakes.length > 0 ||
    h.log.retryAt !== undefined ||
    !!h.turn?.steers ||
    (h.background.length > 0 && (h.closing?.by ?? 0) > h.now);
  return !orphaned && (isDue || h.probe !== null || retryAt > h.now || graceEnds > h.now);
}

function tick(world: World): boolean {
  return world.tick((workflow) => feed(world, workflow, { type: 'timer' }));
}

function runToRest(world: World): void {
  while (!world.quiet || world.live.some((each) => isWaitingToGoOn(world, each))) if (!tick(world)) break;
  checkRest(world);
}

/** Throws a Violation if the tree breaks a promise. */
export function simulateTree(
  scenario: Scenario,
  tally: Record<string, number>,
  log?: (line: string) => void,
): string[][] {
  const world: World = new World(scenario, tally, log && ((line) => log(`${world.now} ${line}`)));
  const { budget, inboxCap, shutdownMs, oneShot } = scenario;
  const input = { budget, inboxCap, shutdownMs, ...(oneShot && { agent: 'a0', prompt: 'go' }) };
  const root = open(world, ['createRoot', 'tree', 'run', input, world.now], null);
  for (let count = oneShot ? 0 : scenario.starters; count > 0; count--)
    spawn(world, root, world.pick(agentNames(world)));
  let ms = 0;
  for (const move of scenario.moves) world.after((ms += move.afterMs), () => makeMove(world, move));
  runToRest(world);

  for (let round = 0; round < ROUNDS_OF_ANSWERS && world.live.some(({ h }) => h.turn || h.background.length); round++) {
    if (world.chance(0.8) || !tick(world)) answer(world, world.upTo(60), false);
    runToRest(world);
  }

  // As the client does, close what a terminated root has left.
  if (root.ended) closeRemains(world, root, () => {});
  else send(world, root, 'close', {}, () => {});
  while (tick(world));
  const [left] = world.live;
  if (left) throw new Violation('finishes', `${world.live.map(({ h }) => h.id).join(', ')} left after the close`);
  checkLog(world);
  return [...world.workflows.values()].map(({ machine }) => machine.tape);
}
