import { afterEach, expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { call, caller, never, scripted, task, times, toolOf, woken } from '../support/agents.ts';
import { billed, PRICES as prices } from '../support/billing.ts';
import { gate, harness, until } from '../support/harness.ts';
import { startProviderMock } from '../support/provider-mock.ts';
import { lead, noop, spender } from '../support/spenders.ts';

const mocks = [];
afterEach(() => Promise.all(mocks.splice(0).map((mock) => mock.close())));

/** A scripted reply of 10 tokens costs four cents, and one of `brief` length forty. */
const flat = { input: 0, output: 4000 };
const FLAT = { 'm-spender': flat, 'm-top': flat };
const brief = { settings: { maxOutputTokens: 100 } };

/** A lead, and children on three models who think, call a tool and then report. */
async function team(children: number) {
  const { bill, reply } = billed(({ view, body }) => {
    if (view.text.includes('Lead')) {
      const findings = view.text.match(/finding \d+/g);
      const tasks = times(children, (index) => task(Object.keys(prices)[index % 3], `topic ${index}`));
      return body.messages.length > 1
        ? { text: `Report: ${findings?.join(', ')}`, output: 100 }
        : { toolCalls: tasks, output: 900 };
    }
    const reasoning = { text: 'Let me think' };
    if (body.messages.length === 1) return { reasoning, toolCalls: [call('noop')], output: 300 };
    return { reasoning, text: `finding ${/topic (\d+)/.exec(view.text)[1]}`, output: 1100 };
  });
  const mock = await startProviderMock('anthropic', reply);
  mocks.push(mock);
  const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } };
  const settings = { maxOutputTokens: 500, providerOptions };
  const members = Object.keys(prices).map((name) =>
    agent(name, { does: 'researches', model: mock.modelOf(name), settings, tools: { noop } }),
  );
  const top = agent('top', { does: 'leads', model: mock.modelOf('usual'), team: members });
  return { bill, ...(await harness({ agents: [top], prices })) };
}

test("64 children spend most of the root's maxUsd and no more, and the result is the provider's bill", async () => {
  const { coppice, bill } = await team(64);
  const result = await coppice.run('top', 'Lead', { budget: { maxUsd: 1, maxConcurrent: 64 } });
  expect(result).toMatchObject({ status: 'incomplete', limit: 'maxUsd' });
  expect(bill.usd).toBeLessThanOrEqual(1);
  expect(bill.usd).toBeGreaterThanOrEqual(0.8);
  expect(result.usd).toBeCloseTo(bill.usd, 9);

  const { usdTotal, usageByModel, children } = await coppice.tree(result.tree).handle(result.handle).snapshot();
  expect([usdTotal, children.length]).toEqual([result.usd, 64]);
  const ofChildren = children.reduce((sum, child) => sum + child.usdTotal, 0);
  expect([ofChildren > 0.7, ofChildren < usdTotal]).toEqual([true, true]);
  expect(Object.values(usageByModel).filter(({ cacheRead, cacheWrite }) => cacheRead && cacheWrite)).toHaveLength(3);
}, 120_000);

test('a team that runs out with a reserve answers from the results that it has', async () => {
  const { coppice, bill } = await team(9);
  const result = await coppice.run('top', 'Lead', { budget: { maxUsd: 0.3, reserve: 0.1, maxConcurrent: 2 } });
  expect(result).toMatchObject({
    status: 'incomplete',
    limit: 'maxUsd',
    text: expect.stringMatching(/^Report: finding 0, finding 1/),
  });
  expect(result.text.match(/finding/g).length).toBeLessThan(9);
  expect([bill.usd <= 0.3, bill.usd > 0.2]).toEqual([true, true]);
});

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
