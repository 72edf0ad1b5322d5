// Workflows of a user's own that open trees.
import { ApplicationFailure, CancellationScope, defineSignal, setHandler, Trigger } from '@temporalio/workflow';
import { openTree } from 'coppice/workflows';

export * from 'coppice/workflows';

function signalled<T>(name: string) {
  const trigger = new Trigger<T>();
  setHandler(defineSignal<[T]>(name), trigger.resolve);
  return trigger;
}

/** The calls of a round go at once. Each is a method of the tree and its arguments. */
export async function inRounds(options: any, rounds: [string, ...unknown[]][][]) {
  const tree = await openTree(options);
  const outcomes = [];
  for (const round of rounds) outcomes.push(await Promise.all(round.map(([verb, ...args]) => tree[verb](...args))));
  await tree.close();
  return outcomes;
}

export async function twoTrees() {
  const trees = await Promise.all([openTree(), openTree({ budget: { maxTokens: 0 } })]);
  return Promise.all(trees.map((tree) => tree.task('echo', tree.id, { name: 'same' })));
}

/** Gives the failure of each mistake, and then the result of a task that is in order. */
export async function mistakes() {
  const tree: any = await openTree();
  const open: any = openTree;
  const tries = [
    () => open(null),
    () => open({ id: '' }),
    () => open({ taskQueue: '' }),
    () => open({ agent: 'echo', prompt: 'hi' }),
    () => open({ budget: { maxUsd: -1 } }),
    () => tree.task('echo', ''),
    () => tree.task('echo', 'x'.repeat(2 ** 20 + 1)),
    () => tree.task('echo', 'hi', { replyTo: 'another' }),
    () => tree.task('echo', 'hi', { context: { count: 1n } }),
    () => tree.ask(),
    () => tree.ask({ prompt: 'Well?', data: 1n }),
    () => tree.extend({}),
    () => tree.close({ force: 'yes' }),
  ];
  const failures = [];
  for (const attempt of tries)
    failures.push(await attempt().catch(({ type, nonRetryable, message }) => ({ type, nonRetryable, message })));
  return { failures, after: await tree.task('echo', 'hi') };
}

/** Leaves a request open, and ends as the signal `end` says. */
export async function leaveOpen(id: string) {
  const tree = await openTree({ id });
  if ((await Promise.race([tree.ask({ prompt: 'Well?' }), signalled('end')])) === 'fail')
    throw ApplicationFailure.nonRetryable('as told');
}

export async function closeWhenTold(id: string, agent: string, count: number) {
  const tree = await openTree({ id, budget: { maxConcurrent: count } });
  const results = Promise.all(Array.from({ length: count + 1 }, (_, index) => tree.task(agent, `${index}`)));
  await signalled('close');
  await tree.close();
  return [...(await results), await tree.task(agent, 'late')];
}

export async function askImpatiently() {
  const tree = await openTree();
  return CancellationScope.withTimeout(1, async () => {
    const error = await tree.ask({ prompt: 'Well?' }).catch(({ name }) => name);
    await tree.close();
    return error;
  });
}
