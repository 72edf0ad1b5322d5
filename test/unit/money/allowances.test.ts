import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { openStore } from 'coppice/store';
import { scriptedModel } from 'coppice/testing';
import { call, toolOf } from '../../support/agents.ts';
import { billed, PRICES as prices } from '../../support/billing.ts';
import { NOW } from '../../support/lone-handle.ts';
import { conversation, provider } from '../../support/serverless.ts';

let dir: string;
let stores = 0;
beforeAll(async () => void (dir = await mkdtemp(join(tmpdir(), 'coppice-allowances-'))));
afterAll(() => rm(dir, { recursive: true, force: true }));

async function allowed(allowances, script: any = () => ({ text: 'Hi', output: 300 }), options = {}) {
  const { bill, reply } = billed(script);
  const mock = await provider('openai-chat', reply);
  const store = join(dir, `${++stores}.db`);
  const talk = (context = {}) =>
    conversation({ model: mock.modelOf('usual'), ...options }, { prices, allowances, store, context });
  async function standing(id: string) {
    const opened = await openStore(store);
    return opened.allowances.read(id, NOW).finally(() => opened.close());
  }
  return { bill, mock, talk, standing, chat: await talk({ tenant: 'acme' }) };
}

test("a tenant's trees share its allowance, and another tenant has its own", async () => {
  const { bill, chat, talk, standing } = await allowed(({ context }) => [
    { id: `tenant:${context.tenant}`, maxUsd: 0.013, per: 'month' },
  ]);
  const second = await talk({ tenant: 'acme' });
  expect([await chat.wake('A'), await second.wake('B')]).toMatchObject(Array(2).fill({ status: 'done' }));
  const error = 'the allowance "tenant:acme" ($0.013 a month) is spent';
  expect(await chat.wake('C')).toMatchObject({
    limit: 'allowance',
    error: expect.stringContaining(`${error}, so the reply`),
  });
  expect(await second.wake('D')).toMatchObject({ status: 'incomplete', limit: 'allowance', error, usd: 0 });
  expect(bill.usd).toBeLessThanOrEqual(0.013);
  expect(await standing('tenant:acme')).toMatchObject({
    used: { nanoUsd: Math.round(bill.usd * 1e9), requests: 3 },
    held: { requests: 0 },
  });
  expect((await (await talk({ tenant: 'other' })).wake('E')).status).toBe('done');
});

test.each([
  ['minute', NOW + 60_000],
  ['day', Date.UTC(2030, 0, 2)],
  ['month', Date.UTC(2030, 1, 1)],
])('a call waits for the next %s, however few retries it has', async (per, due) => {
  const allowances = [{ id: 'a', maxRequests: 1, per, whenSpent: 'wait' }];
  const { chat, mock } = await allowed(allowances, undefined, { settings: { maxRetries: 0 } });
  await chat.wake('A');
  expect(await chat.wake('B')).toMatchObject({ status: 'done', text: 'Hi' });
  expect([mock.requests.length, chat.handle.now >= due, chat.handle.now < due + 15_000]).toEqual([2, true, true]);
  expect(mock.requests[0].view.outputCap).toBeUndefined();
});

test('a reply that the end of an allowance cuts off is asked for again in the next period', async () => {
  const { chat, bill } = await allowed([{ id: 'a', maxUsd: 0.008, per: 'day', whenSpent: 'wait' }]);
  await chat.wake('A');
  expect(await chat.wake('B')).toMatchObject({ status: 'done', text: 'Hi' });
  expect([bill.cutOff, chat.handle.now >= Date.UTC(2030, 0, 2)]).toEqual([1, true]);
});

test('calls at the same time do not each take the whole allowance', async () => {
  const { talk, bill } = await allowed([{ id: 'a', maxUsd: 0.2 }], () => ({ output: 99_999 }));
  const chats = [await talk(), await talk(), await talk()];
  await Promise.all(chats.map((chat) => chat.wake('Write')));
  expect([bill.usd > 0.19, bill.usd <= 0.2]).toEqual([true, true]);
});

test('a call that could never fit does not wait', async () => {
  const { chat } = await allowed([{ id: 'a', maxTokens: 50, per: 'minute', whenSpent: 'wait' }]);
  expect(await chat.wake('A')).toMatchObject({
    limit: 'allowance',
    error: 'the allowance "a" (50 tokens a minute) is too small for this call',
  });
});

test('a rate takes a call that is too large for it only at a token a byte', async () => {
  const rate = [{ id: 'a', maxTokens: 30_000, per: 'minute', whenSpent: 'wait' }];
  const { chat, mock } = await allowed(rate);
  const prompt = 'word '.repeat(8000);
  expect([await chat.wake(prompt), await chat.wake('More')]).toMatchObject(Array(2).fill({ status: 'done' }));
  expect(mock.requests.map(({ view }) => view.outputCap)).toEqual([8192, 8192]);
  expect((await chat.wake(prompt.repeat(3))).error).toContain('too small for this call');
});

test('replies that break off are asked for again only as far as the allowance pays for them', async () => {
  const script = () => ({ text: ['a', 'b'], output: 6000, breakAfter: 1 });
  const { chat, bill } = await allowed([{ id: 'a', maxUsd: 0.3 }], script);
  expect([(await chat.wake('Think')).limit, bill.usd <= 0.3]).toEqual(['allowance', true]);
});

test('each attempt counts under its own model, and one that is refused costs only a request', async () => {
  const script = (_, index) => (index ? { text: 'Hi' } : { error: 'server' });
  const { chat, bill, standing } = await allowed(({ model }) => [{ id: `rate:${model}` }], script);
  await chat.wake('A');
  expect((await standing('rate:usual')).used).toMatchObject({ requests: 2, nanoUsd: Math.round(bill.usd * 1e9) });
});

test("a tool's charge counts in a tenant's allowance, and not in a rate", async () => {
  const tools = { pay: toolOf((_, { charge }) => charge({ usd: 3, tokens: 1e6 })) };
  const allowances = [
    { id: 'tenant', maxUsd: 2 },
    { id: 'rate', maxTokens: 1e5, per: 'minute' },
  ];
  const { chat, standing } = await allowed(allowances, () => ({ toolCalls: [call('pay')] }), { tools });
  const { limit, usd } = await chat.wake('A');
  expect([limit, (await standing('tenant')).used.nanoUsd / 1e9]).toEqual(['allowance', usd]);
  expect((await standing('rate')).used.tokens).toBeLessThan(1000);
});

test.each([
  [2, { status: 'done' }],
  [Infinity, { status: 'error', error: expect.stringMatching(/^the charges of tool:pay .* failed: no such model$/) }],
])("a function that throws %d times for a tool's charge does not hold the turn up", async (throws, ending) => {
  let runs = 0;
  const tools = { pay: toolOf((_, { charge }) => (runs++, charge({ usd: 3 }))) };
  function allowances({ model }) {
    if (model === 'tool:pay' && throws-- > 0) throw new Error('no such model');
    return [{ id: 'a' }];
  }
  const script = (_, index) => (index ? { text: 'Paid' } : { toolCalls: [call('pay')] });
  const { chat, standing } = await allowed(allowances, script, { tools });
  const result = await chat.wake('A');
  expect(result).toMatchObject(ending);
  expect([runs, result.usd > 3, (await standing('a')).used.nanoUsd > 3e9]).toEqual([1, true, result.status === 'done']);
});

test.each([
  [() => Promise.reject(new Error('the database is away')), "the worker's allowances failed: the database is away"],
  [() => [{ id: 'a', maxUsd: -1 }], '0.maxUsd: expected dollars from 0'],
  [() => [{ id: 'a', maxUsd: NaN }], '0.maxUsd: expected dollars from 0'],
  [() => [{ id: 'a', maxUSD: 1 }], 'unknown option maxUSD'],
  [() => [{ id: 'a', per: 'week' }], '0.per'],
  [() => [{ maxUsd: 1 }], '0.id'],
  [() => [{ id: 'a\u0000' }], 'without control characters'],
  [() => [{ id: 'a' }, { id: 'a', per: 'day' }], 'an id of its own'],
  [() => [null], 'allowances: 0'],
  [() => ({ id: 'a' }), 'expected a list of allowances'],
])('a function that throws or gives nonsense lets no call through (%#)', async (allowances, cause) => {
  const { chat, mock } = await allowed(allowances);
  expect(await chat.wake('A')).toMatchObject({ status: 'error', error: expect.stringContaining(cause) });
  expect(mock.requests).toEqual([]);
});

test('a model with no price is refused only by an allowance in dollars', async () => {
  const allowances = ({ context }) => [{ id: 'a', ...context }];
  const chat = await conversation({ model: scriptedModel(['Hi']) }, { allowances });
  expect((await chat.wake('A', { context: { maxTokens: 1e5 } })).status).toBe('done');
  expect((await chat.wake('B', { context: { maxUsd: 1 } })).error).toContain('scripted has no price');
});
