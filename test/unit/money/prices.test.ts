import { describe, expect, test } from '@jest/globals';
import { calcPrice, waitForUpdate } from '@pydantic/genai-prices';
import { scriptedModel } from 'coppice/testing';
import { targetOf } from '../../../activities/model/dialects.ts';
import { Prices } from '../../../activities/model/prices.ts';
import { costAt, formatUsd } from '../../../workflows/protocol/money.ts';
import { conversation, provider } from '../../support/serverless.ts';

const tariffOf = (fields, settings?, own?) => new Prices(own).tariffOf(targetOf(fields), settings);
const THOUSANDS = { input: 1000, output: 1000 };

test('every listed model costs what the list itself calculates, and no more than it reserves', async () => {
  const wrong = [];
  let compared = 0;
  for (const { id: providerId, models } of await waitForUpdate()) {
    for (const { id: modelId } of models.filter((_, index) => index % 4 === 0)) {
      const tariff = tariffOf({ provider: providerId, modelId });
      for (const input of [1000, 400_000]) {
        const counts = { input, cacheRead: 3000, cacheWrite: 500, output: 700 };
        const cached = { cache_read_tokens: 3000, cache_write_tokens: 500 };
        const listed = calcPrice({ input_tokens: input + 3500, ...cached, output_tokens: 700 }, modelId, {
          providerId,
        });
        if (!listed) continue;
        compared++;
        const [ours, most] = [tariff.costOf(counts), costAt(tariff.dearest(input + 3500), input + 3500, 700)];
        if (Math.abs(ours - listed.total_price * 1e9) > 1 || ours > most) wrong.push([providerId, modelId, input]);
      }
    }
  }
  expect([wrong, compared > 500]).toEqual([[], true]);
});

test.each([
  ['anthropic.messages', 'claude-haiku-4-5', undefined, 'anthropic', 'claude-haiku-4-5'],
  ['azure.responses', 'gpt-4o', undefined, 'azure', 'gpt-4o'],
  ['gateway', 'openai/gpt-4o', undefined, 'openai', 'gpt-4o'],
  ['proxy.chat', 'gpt-4o', undefined, 'openai', 'gpt-4o'],
  ['openai.chat', 'openai/gpt-oss-120b', 'https://api.groq.com/openai/v1', 'groq', 'openai/gpt-oss-120b'],
])('%s with %s is priced as its biller lists it', (name, modelId, baseURL, providerId, listedAs) => {
  const { total_price } = calcPrice({ input_tokens: 1000, output_tokens: 1000 }, listedAs, { providerId });
  expect(tariffOf({ provider: name, modelId, config: { baseURL } }).costOf(THOUSANDS)).toBe(
    Math.round(total_price * 1e9),
  );
});

test("the worker's own price wins, and cached tokens cost as input unless it says otherwise", () => {
  const tariff = tariffOf({ provider: 'openai.chat', modelId: 'gpt-4o' }, {}, { 'gpt-4o': { input: 1, output: 2 } });
  expect(tariff.costOf({ input: 1, cacheRead: 10, cacheWrite: 100, output: 1000 })).toBe(2_111_000);
  expect(tariffOf({ provider: 'own.chat', modelId: 'constructor' })).toBeUndefined();
});

test('a dearer service tier and a longer cache are priced and reserved for', () => {
  const gpt = (serviceTier) =>
    tariffOf({ provider: 'openai.responses', modelId: 'gpt-5' }, { providerOptions: { openai: { serviceTier } } });
  expect(gpt('priority').costOf(THOUSANDS)).toBeGreaterThan(gpt('auto').costOf(THOUSANDS));
  const claude = (cacheControl) =>
    tariffOf(
      { provider: 'anthropic.messages', modelId: 'claude-haiku-4-5' },
      { providerOptions: { anthropic: { cacheControl } } },
    );
  expect([claude({ ttl: '5m' }), claude({ ttl: '1h' })].map((each) => each.dearest(1).input)).toEqual([1250, 2000]);
});

test('a dearer mode that the list has no price for is not priced as the usual one', () => {
  const claude = { provider: 'anthropic.messages', modelId: 'claude-opus-4-6' };
  const gemini = { provider: 'google.generative-ai', modelId: 'gemini-2.5-pro' };
  const prices = new Prices();
  const isPriced = (model, providerOptions) => prices.tariffOf(targetOf(model), { providerOptions }) !== undefined;
  expect([
    isPriced(claude, { anthropic: { speed: 'standard' }, openai: { serviceTier: 'priority' } }),
    isPriced(claude, { anthropic: { speed: 'fast' }, openai: { serviceTier: 'priority' } }),
    isPriced(gemini, { anthropic: { speed: 'fast' } }),
    isPriced(gemini, { google: { serviceTier: 'priority' } }),
  ]).toEqual([true, false, true, false]);
});

test.each(['openai-chat', 'vllm'] as const)('thinking that %s counts only in the total is output', async (dialect) => {
  const mock = await provider(dialect, [{ text: 'Hi', usage: { input: 100, output: 10, beside: 900 } }]);
  const chat = await conversation({ model: mock.modelOf('m') }, { prices: { m: { input: 1, output: 10 } } });
  expect(await chat.wake('Think')).toMatchObject({ totalTokens: 1010, usd: 0.0092 });
});

test("a result has the listed price of its calls and of the provider's searches", async () => {
  const usage = { input: 1000, cacheRead: 2000, cacheWrite: 400, output: 100 };
  const webSearch = { query: 'q', results: [{ url: 'https://example.com', title: 'E' }] };
  const mock = await provider('anthropic', [{ webSearch, text: 'Found', usage }]);
  const tools = { web_search: mock.provider.tools.webSearch_20250305() };
  const chat = await conversation({ model: mock.modelOf('claude-haiku-4-5'), tools });
  const usd = (1000 * 1 + 2000 * 0.1 + 400 * 1.25 + 100 * 5) / 1e6 + 0.01;
  expect((await chat.wake('Look')).usd).toBeCloseTo(usd, 9);
  expect(chat.snapshot().usdByModel).toEqual({ 'claude-haiku-4-5': chat.snapshot().usdTotal });
});

test('a total is left out if part of it is unknown', async () => {
  const models = ['known', 'unknown', 'known'].map((modelId) => scriptedModel(['Hi'], { modelId }));
  const prices = { known: { input: 1, output: 1 } };
  const chat = await conversation({ model: ({ context }) => models[context.at as number] }, { prices });
  const costs = [];
  for (const at of [0, 1, 2]) costs.push((await chat.wake('Hi', { context: { at } })).usd);
  expect(costs).toEqual([0.00002, undefined, 0.00002]);
  const snapshot = chat.snapshot();
  expect(['usdTotal' in snapshot, snapshot.usdByModel]).toEqual([false, { known: 0.00004 }]);
});

describe('bad prices are named', () => {
  test.each([
    [{ input: -1, output: 1 }, 'prices.m.input: expected dollars from 0'],
    [{ input: 1, output: NaN }, 'prices.m.output: expected dollars from 0'],
    [{ input: 1, output: 1, cacheRead: Infinity }, 'prices.m.cacheRead: expected dollars from 0'],
    [{ input: '3', output: 1 }, 'prices.m.input: expected dollars from 0'],
    [{ input: 1 }, 'prices.m.output'],
    [{ input: 1, output: 1, cached: 1 }, 'unknown option cached; the options are input, output, cacheRead, cacheWrite'],
  ])('%j', async (price, cause) => {
    await expect(conversation({ model: scriptedModel([]) }, { prices: { m: price } })).rejects.toThrow(cause);
  });
});

test('dollars are shown to the cent, and small amounts to three digits', () => {
  const shown = ['$0.00', '$12.30', '$0.50', '$0.0412', '$0.000075', '$1234.57'];
  expect([0, 12.3, 0.5, 0.04123, 0.000075, 1234.567].map(formatUsd)).toEqual(shown);
});
