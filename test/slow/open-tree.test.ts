import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Worker } from '@temporalio/worker';
import { z } from 'zod';
import { call, caller, scripted, toolOf } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';

const held = gate();
const echo = scripted('echo', ({ prompt }) => prompt);
const slow = scripted('slow', ({ prompt }) => held.opened.then(() => prompt));
const typed = scripted('typed', ({ prompt }) => JSON.stringify({ words: prompt.split(' ') }), {
  output: z.object({ words: z.array(z.string()) }),
});
const payer = caller('payer', [call('pay')], { tools: { pay: toolOf(() => 'paid', { needsApproval: true }) } });

// The bundler would otherwise take `coppice/workflows` from the last build.
const alias = { 'coppice/workflows': resolve('workflows/index.ts') };
let workflowBundle;
const temporal = {
  plugins: [{ name: 'keep-bundle', configureWorker: (options) => (({ workflowBundle } = options), options) }],
  workflowsPath: resolve('test/support/tree-openers.ts'),
  bundlerOptions: {
    webpackConfigHook: (config) => ({
      ...config,
      resolve: { ...config.resolve, alias: { ...config.resolve.alias, ...alias } },
    }),
  },
};

let kit: Awaited<ReturnType<typeof harness>>;
const started: Awaited<ReturnType<typeof start>>[] = [];
beforeAll(async () => void (kit = await harness({ agents: [echo, slow, typed, payer], temporal, keep: true })));
afterAll(() => kit.close());

async function start(type: string, ...args: unknown[]) {
  const handle = await kit.client.workflow.start(type, { workflowId: randomUUID(), taskQueue: kit.taskQueue, args });
  started.push(handle);
  return handle;
}
const run = async (type: string, ...args: unknown[]) => (await start(type, ...args)).result();
const statusOf = (id: string) =>
  kit.client.workflow
    .getHandle(id)
    .describe()
    .then(
      ({ status }) => status.name,
      () => 'UNKNOWN',
    );

async function requestsOf(id: string, count = 1) {
  await until(async () => (await statusOf(id)) === 'RUNNING');
  await until(async () => (await kit.coppice.tree(id).requests()).length === count);
  return kit.coppice.tree(id).requests();
}

test('tasks give typed output, and text that is too long to travel inline comes whole', async () => {
  const long = 'é😀 '.repeat(70_000);
  const [[short, text, output]] = await run('inRounds', {}, [
    [
      ['task', 'typed', 'two words'],
      ['task', 'echo', long],
      ['task', 'typed', 'word '.repeat(5000)],
    ],
  ]);
  expect(short).toMatchObject({ status: 'done', output: { words: ['two', 'words'] } });
  expect(text.text === long).toBe(true);
  expect(output.output.words).toHaveLength(5001);
  expect(text).not.toHaveProperty('stored');
});

test('a name runs once, unless its prompt changes', async () => {
  const named = (prompt: string) => ['task', 'echo', prompt, { name: 'a' }];
  const rounds = await run('inRounds', {}, [
    [named('first'), named('first')],
    [named('first'), named('second')],
  ]);
  expect(rounds.flat().map(({ text }) => text)).toEqual(['first', 'first', 'first', 'second']);
  expect(echo.model.calls.filter(({ prompt }) => prompt === 'first')).toHaveLength(1);
});

test('a task waits through an approval, and a named ask is asked once', async () => {
  const id = randomUUID();
  const ask = ['ask', { name: 'sign-off', prompt: 'Sign off?', data: 3 }];
  const workflow = await start('inRounds', { id }, [[['task', 'payer', 'go'], ask], [ask]]);
  const requests = await requestsOf(id, 2);
  expect(requests).toContainEqual(expect.objectContaining({ handle: 'root', prompt: 'Sign off?', data: 3 }));
  for (const request of requests) await kit.coppice.tree(id).answer({ id: request.id, ok: true, by: 'ann' });
  const answer = { ok: true, by: 'ann' };
  expect(await workflow.result()).toMatchObject([[{ status: 'done', text: 'paid' }, answer], [answer]]);
});

test('two trees of one workflow share no names and no budget', async () => {
  const [first, second] = await run('twoTrees');
  expect(first).toMatchObject({ status: 'done', text: first.tree });
  expect(second).toMatchObject({ status: 'incomplete', limit: 'maxTokens' });
});

test('extend lets a task run that the budget had stopped', async () => {
  const task = ['task', 'echo', 'hi', { name: 'a' }];
  const rounds = await run('inRounds', { budget: { maxTokens: 0 } }, [
    [task],
    [['extend', { maxTokens: 50_000 }]],
    [task],
  ]);
  expect(rounds).toMatchObject([[{ status: 'incomplete' }], [null], [{ status: 'done' }]]);
});

test('an unknown agent fails the caller, and is named', async () => {
  await expect(run('inRounds', {}, [[['task', 'nobody', 'hi']]])).rejects.toMatchObject({
    cause: { type: 'CoppiceRefused', nonRetryable: true, message: expect.stringMatching(/nobody.*echo/) },
  });
});

test('bad input is a failure that names its cause, and the tree goes on', async () => {
  const { failures, after } = await run('mistakes');
  const causes = [
    ...['openTree: expected an object', 'tree id', 'taskQueue', 'unknown field agent', 'budget.maxUsd'],
    ...['task: prompt', 'promptBytes', 'unknown field replyTo', 'task: expected JSON'],
    ...['ask: expected an object', 'ask: expected JSON', 'extend: give an amount', 'close: force'],
  ];
  expect(failures).toEqual(
    causes.map((cause) => ({ type: 'CoppiceRefused', nonRetryable: true, message: expect.stringContaining(cause) })),
  );
  expect(after.status).toBe('done');
});

test.each([
  ['COMPLETED', (workflow) => workflow.signal('end', 'complete')],
  ['FAILED', (workflow) => workflow.signal('end', 'fail')],
  ['CANCELLED', (workflow) => workflow.cancel()],
  ['TERMINATED', (workflow) => workflow.terminate()],
])('the tree closes when its caller is %s', async (status, end) => {
  const id = randomUUID();
  const workflow = await start('leaveOpen', id);
  await requestsOf(id);
  await end(workflow);
  await until(async () => (await statusOf(id)) === 'CANCELLED');
  await until(async () => (await statusOf(workflow.workflowId)) === status);
});

test('a wait ends with its cancellation scope, in which close still works', async () => {
  expect(await run('askImpatiently')).toBe('CancelledFailure');
});

test('a terminated tree settles what waits, and what comes later', async () => {
  const id = randomUUID();
  const calls = [
    ['task', 'payer', 'go'],
    ['ask', { prompt: 'Well?' }],
  ];
  const workflow = await start('inRounds', { id }, [calls, calls]);
  await requestsOf(id, 2);
  await kit.client.workflow.getHandle(id).terminate();
  const settled = [
    { status: 'closed', isError: true },
    { ok: false, reason: 'the tree has closed' },
  ];
  expect(await workflow.result()).toMatchObject([settled, settled]);
});

test('close gives the results of the tasks that end while the tree closes', async () => {
  const id = randomUUID();
  const workflow = await start('closeWhenTold', id, 'slow', 4);
  await until(() => slow.model.calls.length === 4);
  await workflow.signal('close');
  await until(async () => !(await kit.coppice.tree(id).root.snapshot()).tasks?.queued);
  held.open();
  const results = await workflow.result();
  expect(results.map(({ status, text }) => text || status)).toEqual(['0', '1', '2', '3', 'closed', 'closed']);
});

test('`export *` makes openTree a workflow type, which leaves nothing open', async () => {
  const { id } = await run('openTree');
  await until(async () => (await statusOf(id)) === 'CANCELLED');
});

test('every caller above replays', async () => {
  const histories = await Promise.all(
    started.map(async (handle) => ({ workflowId: handle.workflowId, history: await handle.fetchHistory() })),
  );
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) errors.push(error);
  expect(errors).toEqual(started.map(() => undefined));
});
