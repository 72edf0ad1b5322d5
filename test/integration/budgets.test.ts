import { expect, jest, test } from '@jest/globals';
import { call, caller, never, scripted, task, times, toolOf, woken } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';
import { lead, noop, spender } from '../support/spenders.ts';

test('a definition keeps the budget that it was given, and its handles get it', async () => {
  const budget = { maxTurns: 4, maxTokens: 20_000, maxToolCalls: 10 };
  const coder = spender('coder', { budget });
  expect(coder.budget).toEqual(budget);
  const { coppice } = await harness({ agents: [coder] });
  const { handle } = await woken(coppice, 'coder');
  expect(await handle.wait()).toMatchObject({ status: 'incomplete', limit: 'maxTurns', turns: 4, text: 'so far' });
  expect((await handle.snapshot()).poolTokens).toBe(20_000 - 160);
});

test('a pool is carved at spawn, and maxChildren refuses a spawn', async () => {
  const { coppice } = await harness({ agents: [lead('coordinator', spender('explore'), 1)] });
  const coordinator = await (
    await coppice.start()
  ).spawn('coordinator', { budget: { maxTokens: 100, maxChildren: 2 } });
  const kid = await coordinator.spawn('explore', { budget: { maxTokens: 500 } });
  expect((await kid.snapshot()).poolTokens).toBe(100);
  await coordinator.spawn('explore');
  await expect(coordinator.spawn('explore')).rejects.toMatchObject({
    limit: 'maxChildren',
    message: expect.stringContaining('maxChildren'),
  });
});

test('a turn may use the last tool call, and the next wake is refused loudly', async () => {
  const { coppice } = await harness({
    agents: [caller('worker', [call('noop')], { tools: { noop }, budget: { maxToolCalls: 1 } })],
  });
  const { handle } = await woken(coppice, 'worker');
  expect((await handle.wait()).status).toBe('done');
  expect((await handle.snapshot()).toolCallsTotal).toBe(1);
  expect(await handle.wake('more')).toMatchObject({
    ok: false,
    limit: 'maxToolCalls',
    error: expect.stringContaining('maxToolCalls (1)'),
  });
  expect(await handle.wait()).toMatchObject({ status: 'incomplete', limit: 'maxToolCalls', isError: true });
});

test('what a sibling has spent refuses a wake and a spawn two levels below the pool', async () => {
  const { coppice } = await harness({ agents: [spender()] });
  const tree = await coppice.start({ budget: { maxTokens: 40 } });
  const sibling = await tree.spawn('spender');
  const deep = await (await tree.spawn('spender')).spawn('spender');
  await sibling.wake('go');
  await sibling.wait();
  await expect(deep.spawn('spender')).rejects.toMatchObject({ limit: 'maxTokens' });
  expect(await deep.wake('go')).toMatchObject({ ok: false, limit: 'maxTokens' });
});

test.each([
  ['8 children', () => lead('top', spender(), 8)],
  ['depth 3', () => lead('top', lead('middle', spender(), 3), 3)],
])(
  'a token limit is used up, and passed by one call at most: %s',
  async (_, make) => {
    const { coppice } = await harness({ agents: [make()] });
    const result = await coppice.run('top', 'go', { budget: { maxTokens: 100 } });
    expect(result).toMatchObject({ status: 'incomplete', limit: 'maxTokens', isError: true });
    expect(result.totalTokens).toBeGreaterThanOrEqual(100);
    expect(result.totalTokens).toBeLessThan(140);
  },
  180_000,
);

test('past maxToolCalls the model is told, and gets one call without tools', async () => {
  const execute = jest.fn(() => 'ok');
  const greedy = caller(
    'greedy',
    times(20, () => call('noop')),
    { tools: { noop: toolOf(execute) }, budget: { maxToolCalls: 2 } },
  );
  const { coppice } = await harness({ agents: [greedy] });
  expect(await coppice.run('greedy', 'go')).toMatchObject({
    status: 'incomplete',
    limit: 'maxToolCalls',
    text: expect.stringContaining('ok | ok | Not run: maxToolCalls'),
  });
  expect(execute).toHaveBeenCalledTimes(2);
  expect(greedy.model.calls.map(({ toolsOff }) => toolsOff)).toEqual([false, true]);
});

test('a model that calls a tool with tools off is not asked again, and its text is kept', async () => {
  const stubborn = spender('stubborn', { budget: { maxToolCalls: 1 } });
  const { coppice } = await harness({ agents: [stubborn] });
  const result = await coppice.run('stubborn', 'go');
  expect(result).toMatchObject({ status: 'incomplete', limit: 'maxToolCalls', text: 'so far', totalTokens: 120 });
});

test('a tool-call limit that 8 running children share is met exactly', async () => {
  const execute = jest.fn(() => 'ok');
  const { coppice } = await harness({
    agents: [lead('top', spender('spender', { tools: { noop: toolOf(execute) } }), 8)],
  });
  const result = await coppice.run('top', 'go', { budget: { maxToolCalls: 8 + 21 } });
  expect(result).toMatchObject({ status: 'incomplete', limit: 'maxToolCalls', text: 'all fine' });
  expect(execute).toHaveBeenCalledTimes(21);
});

test('maxWallMs aborts a tool that hangs in a child', async () => {
  const hang = jest.fn((_, ctx: any) => never().then(() => ctx));
  const { coppice } = await harness({
    agents: [lead('top', caller('slow', [call('hang')], { tools: { hang: toolOf(hang) } }), 1)],
  });
  expect(await coppice.run('top', 'go', { budget: { maxWallMs: 6000 } })).toMatchObject({
    status: 'incomplete',
    limit: 'maxWallMs',
  });
  expect(hang.mock.calls[0][1].abortSignal.aborted).toBe(true);
});

test.each(['fails', 'is interrupted'])("a child's spend reaches every ancestor when it %s", async (fate) => {
  const hang = jest.fn(never);
  const first = { toolCalls: [call('work')], usage: { input: 500, output: 7 } };
  const leaf = scripted('leaf', [first, { error: { status: 400 } }], {
    tools: { work: fate === 'fails' ? noop : toolOf(hang) },
  });
  const { coppice } = await harness({ agents: [lead('top', lead('middle', leaf, 1), 1)] });
  const { tree, handle } = await woken(coppice, 'top');
  if (fate !== 'fails') await until(() => hang.mock.calls.length).then(() => handle.interrupt());
  await handle.wait();
  const byLeaf = (await tree.list()).map(({ usageByModel }) => usageByModel['m-leaf']);
  expect(byLeaf).toEqual(times(4, () => ({ input: 500, cacheRead: 0, cacheWrite: 0, output: 7, estimated: 0 })));
});

test('a reply without usage is charged an estimate, marked as one', async () => {
  const { coppice } = await harness({ agents: [scripted('peer', [{ text: 'x'.repeat(400), usage: null }])] });
  const { handle } = await woken(coppice, 'peer');
  const { totalTokens } = await handle.wait();
  expect(totalTokens).toBeGreaterThanOrEqual(100);
  expect((await handle.snapshot()).usageByModel['m-peer'].estimated).toBe(totalTokens);
});

test("a child's own limit is for its parent's model to judge", async () => {
  const top = caller('top', [task('spender')], { team: [spender('spender', { budget: { maxTokens: 50 } })] });
  const { coppice } = await harness({ agents: [top] });
  expect(await coppice.run('top', 'go')).toMatchObject({
    status: 'done',
    text: expect.stringMatching(/did not finish.*maxTokens[^]*so far/),
  });
});

test.each([
  ['is parked for approval', { needsApproval: true }],
  ['is busy in a long tool', {}],
])('a child that %s does not starve its sibling', async (_, options) => {
  const idler = caller('idler', [call('wait')], { tools: { wait: toolOf(never, options) } });
  const { coppice } = await harness({ agents: [idler, spender('spender', { settings: { maxOutputTokens: 10 } })] });
  const { tree, handle } = await woken(coppice, 'idler', { budget: { maxTokens: 20 + 240, maxToolCalls: 1 + 5 } });
  await until(async () => (await handle.snapshot()).toolCallsTotal === 1);
  const sibling = await tree.spawn('spender');
  await sibling.wake('go');
  expect(await sibling.wait()).toMatchObject({ status: 'done', totalTokens: 240 });
});

test.each([
  ['maxConcurrent: 1', { budget: { maxConcurrent: 1 } }, {}],
  ['maxConcurrentTurns: 1', {}, { maxConcurrentTurns: 1 }],
])('%s finishes a three-level tree, one model call at a time', async (_, options, workerOptions) => {
  let [running, most] = [0, 0];
  const leaf = scripted('leaf', async () => {
    most = Math.max(most, ++running);
    // A round trip to the server gives another call the chance to overlap.
    await client.connection.workflowService.getSystemInfo({});
    running--;
    return 'ok';
  });
  const { coppice, client } = await harness({
    agents: [lead('top', lead('middle', leaf, 3, options), 2, options)],
    ...workerOptions,
  });
  expect((await coppice.run('top', 'go')).status).toBe('done');
  expect([leaf.model.calls.length, most]).toEqual([6, 1]);
});

test('wakes over maxConcurrent queue first in first out', async () => {
  const { opened, open } = gate();
  const peer = scripted('peer', () => opened.then(() => 'ok'));
  const { coppice } = await harness({ agents: [peer] });
  const tree = await coppice.start({ budget: { maxConcurrent: 1 } });
  const handles = await Promise.all(times(3, () => tree.spawn('peer')));
  for (const index of [2, 0, 1]) await handles[index].wake(`to ${index}`);
  expect((await handles[0].snapshot()).state).toBe('idle');
  open();
  await Promise.all(handles.map((handle) => handle.wait()));
  expect(peer.model.calls.map(({ prompt }) => prompt)).toEqual(['to 2', 'to 0', 'to 1']);
});

test('onBudget extends, then asks a person, and an ancestor still binds', async () => {
  const onBudget = jest.fn(({ usageTotal }: any) => (usageTotal < 80 ? { extend: { maxTokens: 40 } } : 'suspend'));
  const { coppice } = await harness({ agents: [lead('top', spender(), 2, { budget: { maxTokens: 40 }, onBudget })] });
  const { tree, handle } = await woken(coppice, 'top', { budget: { maxTokens: 200 }, context: { tenant: 'acme' } });
  const { pending, totalTokens } = await handle.wait();
  expect([pending.kind, totalTokens]).toEqual(['budget', 82]);
  expect(onBudget.mock.calls[1][0]).toMatchObject({
    limit: 'maxTokens',
    context: { tenant: 'acme' },
    usageByModel: { 'm-spender': { input: 60, output: 20 } },
  });
  expect((await tree.answer({ id: pending.id, ok: true, data: { extend: { maxTokenz: 1 } } })).ok).toBe(false);
  const result = await tree.resume({ id: pending.id, ok: true, data: { extend: { maxTokens: 1e6 } } });
  expect(result).toMatchObject({
    status: 'incomplete',
    limit: 'maxTokens',
    error: expect.stringContaining('(200) of root'),
    totalTokens: 202,
  });
});

test.each([
  ['says stop', () => 'stop'],
  ['throws', () => Promise.reject(new Error('no price list'))],
  ['adds nothing', () => ({ extend: {} })],
])('the limit stands if onBudget %s', async (_, decide) => {
  const onBudget = jest.fn(decide);
  const { coppice } = await harness({ agents: [spender('spender', { budget: { maxTokens: 40 }, onBudget })] });
  expect(await coppice.run('spender', 'go')).toMatchObject({
    status: 'incomplete',
    limit: 'maxTokens',
    totalTokens: 40,
  });
  expect(onBudget).toHaveBeenCalledTimes(1);
});
