import { expect, test } from '@jest/globals';
import { call, caller, never, scripted, task, toolOf, woken } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';
import { lead, noop, spender } from '../support/spenders.ts';

/** A scripted reply of 10 tokens costs four cents, and one of `brief` length forty. */
const flat = { input: 0, output: 4000 };
const FLAT = { 'm-spender': flat, 'm-top': flat };
const brief = { settings: { maxOutputTokens: 100 } };

test('a reserve does not wait for a child that waits for a person', async () => {
  const asker = caller('asker', [call('pay')], { tools: { pay: toolOf(() => 'paid', { needsApproval: true }) } });
  const greedy = scripted('greedy', () => ({ toolCalls: [call('noop')], usage: { input: 900, output: 100 } }), {
    tools: { noop },
    budget: { maxTurns: 99 },
  });
  const top = caller('top', [task('asker'), task('greedy')], { team: [asker, greedy] });
  const { coppice } = await harness({ agents: [top] });
  const result = await coppice.run('top', 'go', { budget: { maxTokens: 8000, reserve: 0.3 } });
  expect(result).toMatchObject({
    status: 'incomplete',
    limit: 'maxTokens',
    text: expect.stringContaining('incomplete'),
  });
  expect([asker.model.calls.length, top.model.calls.map(({ toolsOff }) => toolsOff)]).toEqual([1, [false, true]]);
});

test('a reserve of time aborts the work below, and leaves time to answer', async () => {
  const slow = caller('slow', [call('hang')], { tools: { hang: toolOf(never) } });
  const top = caller('top', [task('quick'), task('slow')], { team: [scripted('quick', ['a finding']), slow] });
  const { coppice } = await harness({ agents: [top] });
  const result = await coppice.run('top', 'go', { budget: { maxWallMs: 40_000, reserve: 0.9 } });
  expect(result).toMatchObject({
    status: 'incomplete',
    limit: 'maxWallMs',
    text: expect.stringMatching(/^a finding \| /),
  });
});

test("a tree's perTurn binds each message of its agents, with their teams", async () => {
  const { coppice } = await harness({ agents: [lead('top', spender(), 2)] });
  const { handle } = await woken(coppice, 'top', { budget: { perTurn: { maxTokens: 100 } } });
  const stopped = { status: 'incomplete', limit: 'perTurn.maxTokens', totalTokens: 122 };
  expect(await handle.wait()).toMatchObject(stopped);
  expect(await handle.wake('again')).toEqual({ ok: true, turn: 2 });
  expect(await handle.wait({ turn: 2 })).toMatchObject(stopped);
});

test('a root suspends when it is spent, and a waiter sees the work go on as soon as extend returns', async () => {
  const { coppice } = await harness({ agents: [lead('top', spender('spender', brief), 2, brief)], prices: FLAT });
  const { tree, handle } = await woken(coppice, 'top', { budget: { maxUsd: 0.5, whenSpent: 'suspend' } });
  const { pending } = await handle.wait();
  expect(pending).toMatchObject({
    kind: 'budget',
    handle: 'root',
    prompt: 'maxUsd ($0.50) of root is reached. Allow more?',
  });
  expect(await tree.requests()).toEqual([pending]);

  expect(await tree.extend({ maxUsd: 100 })).toEqual({ ok: true });
  expect(await handle.wait()).toMatchObject({ turn: 1, status: 'done', usd: 0.488 });
  expect([await tree.requests(), (await tree.root.snapshot()).poolUsd]).toEqual([[], 100.012]);
});

test("the request of a run's root is answered like any other", async () => {
  const { coppice } = await harness({ agents: [spender()] });
  const { tree, pending } = await coppice.run('spender', 'go', { budget: { maxTokens: 130, whenSpent: 'suspend' } });
  expect(await coppice.tree(tree).resume({ id: pending.id, ok: true })).toMatchObject({
    status: 'done',
    totalTokens: 240,
  });
});

test('extend revives a conversation that is spent, and names a limit that does not exist', async () => {
  const { coppice } = await harness({ agents: [spender()] });
  const { tree, handle } = await woken(coppice, 'spender', { budget: { maxTokens: 40 } });
  await handle.wait();
  expect(await handle.wake('more')).toMatchObject({ ok: false, limit: 'maxTokens' });
  expect(await tree.extend({ maxUsd: 1 })).toEqual({ ok: false, error: expect.stringContaining('root has no maxUsd') });
  expect(await handle.extend({ maxTokens: 1 })).toMatchObject({ ok: false });

  await tree.extend({ maxTokens: 1000 });
  expect(await handle.wait({ turn: (await handle.wake('more')).turn })).toMatchObject({ status: 'done' });
  expect((await handle.snapshot()).poolTokens).toBe(1040 - 40 - 240);
});

test("a charge in one child takes the money from its sibling's lease", async () => {
  const { opened, open } = gate();
  const charged = gate();
  const tools = {
    noop: toolOf(() => opened),
    pay: toolOf((_, { charge }) => charge({ usd: 1000 })),
    hang: toolOf(() => charged.opened),
  };
  const payer = caller('top', [call('pay'), call('hang')], { tools, ...brief });
  const other = spender('spender', { tools, ...brief });
  const { coppice } = await harness({ agents: [payer, other], prices: FLAT });
  const { tree, handle } = await woken(coppice, 'spender', { budget: { maxUsd: 1000 } });
  await until(() => other.model.calls.length);
  await (await tree.spawn('top')).wake('go');

  // The sibling reports its usage only because its lease is recalled.
  await until(async () => (await tree.root.snapshot()).usdTotal === 1000.08);
  open();
  expect(await handle.wait()).toMatchObject({ limit: 'maxUsd', turns: 1 });
  charged.open();
});

test('a spent allowance in a child makes the run incomplete', async () => {
  const allowances = ({ model }) => (model === 'm-spender' ? [{ id: 'team', maxRequests: 3 }] : []);
  const { coppice } = await harness({ agents: [lead('top', spender(), 2)], allowances });
  expect(await coppice.run('top', 'go')).toMatchObject({
    status: 'incomplete',
    limit: 'allowance',
    error: 'the allowance "team" (3 requests) is spent',
    totalTokens: 124,
  });
});
