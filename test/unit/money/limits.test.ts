import { describe, expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { call, toolOf } from '../../support/agents.ts';
import { billed, PRICES as prices } from '../../support/billing.ts';
import { gate } from '../../support/harness.ts';
import { conversation, provider } from '../../support/serverless.ts';

const tools = { read: toolOf(({ chars = 10 }) => 'word '.repeat(Number(chars) / 5)) };
const reading = (output = 200) => ({ toolCalls: [call('read')], output });
const isOff = ({ body }) => body.tool_choice === 'none';

async function metered(script, options, { dialect = 'openai-chat', ...host }: any = {}) {
  const { bill, reply } = billed(script);
  const mock = await provider(dialect, reply);
  const own = typeof options === 'function' ? options(mock) : options;
  const chat = await conversation({ model: mock.modelOf('usual'), tools, ...own }, { prices, ...host });
  const caps = () => mock.requests.map(({ view }) => view.outputCap);
  return { ...chat, bill, mock, caps };
}

describe('maxUsd', () => {
  test('a call that does not fit gets a lower cap, and a reply that this cuts off names the limit', async () => {
    const chat = await metered(() => ({ text: 'An essay', output: 5000 }), { budget: { maxUsd: 0.03 } });
    expect(await chat.wake('Write')).toMatchObject({
      status: 'incomplete',
      limit: 'maxUsd',
      text: 'Half of an ans',
      error: `maxUsd ($0.03) of root/peer.1 is reached, so the reply was cut off at ${chat.caps()[0]} tokens`,
    });
    expect([chat.bill.usd > 0.025, chat.bill.usd <= 0.03]).toEqual([true, true]);
    expect(JSON.stringify(await chat.transcript())).toContain('Half of an ans');
  });

  test('a call with no room for a reply is not sent', async () => {
    const chat = await metered(() => reading(), { budget: { maxUsd: 0.001 } });
    expect(await chat.wake('Go')).toMatchObject({ status: 'incomplete', limit: 'maxUsd', usd: 0 });
    expect(chat.mock.requests).toEqual([]);
  });

  test("Claude's thinking budget is reserved for", async () => {
    const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 1500 } } };
    const options = { budget: { maxUsd: 0.04 }, settings: { providerOptions } };
    const chat = await metered(() => ({ output: 99_999 }), options, { dialect: 'anthropic' });
    expect((await chat.wake('Think')).limit).toBe('maxUsd');
    expect([chat.bill.usd > 0.03, chat.bill.usd <= 0.04]).toEqual([true, true]);
  });

  test.each([
    ['a fallback', (mock) => ({ model: mock.modelOf('cheap'), fallback: [mock.modelOf('dear')] })],
    ['a model that is chosen for each call', (mock) => ({ model: () => mock.modelOf('dear') })],
  ])('%s that is dearer than was reserved for is held to the limit', async (_, models) => {
    const script = ({ modelId }) => (modelId === 'cheap' ? { error: 'quota' } : { output: 99_999 });
    const chat = await metered(script, (mock) => ({ ...models(mock), budget: { maxUsd: 0.3 } }));
    expect((await chat.wake('Write')).limit).toBe('maxUsd');
    expect([chat.bill.usd > 0.25, chat.bill.usd <= 0.3]).toEqual([true, true]);
  });

  test.each([
    ['openai-chat', { openai: { maxCompletionTokens: 50_000 } }],
    ['openrouter', { openrouter: { max_tokens: 50_000 } }],
  ])("a cap among %s's own options is reserved for, and lowered like ours", async (dialect, providerOptions) => {
    const options = { budget: { maxUsd: 1 }, settings: { providerOptions } };
    const chat = await metered(() => ({ output: 99_999 }), options, { dialect });
    const limits = [(await chat.wake('Write')).limit, (await chat.wake('More')).limit];
    expect([limits, chat.caps()[0], chat.bill.usd <= 1]).toEqual([['maxOutputTokens', 'maxUsd'], 50_000, true]);
  });

  // The provider bills thinking that it never streamed.
  describe.each(['openai-responses', 'openai-chat', 'anthropic', 'google', 'bedrock', 'openrouter'])(
    '%s',
    (dialect) => {
      test.each([{ breakAfter: 0 }, { breakAfter: 1 }, { finish: 'none' }, { silentAfter: 1 }])(
        'replies that end with %j are asked for again only as far as the limit pays for them',
        async (fault) => {
          const options = { budget: { maxUsd: 0.3 }, idleTimeoutMs: 'silentAfter' in fault ? 100 : undefined };
          const chat = await metered(() => ({ text: ['a', 'b'], output: 6000, ...fault }), options, { dialect });
          expect(await chat.wake('Think')).toMatchObject({ status: 'incomplete', limit: 'maxUsd' });
          expect([chat.mock.requests.length > 1, chat.bill.usd <= 0.3]).toEqual([true, true]);
        },
      );
    },
  );

  test.each([{ errorAfter: 1 }, { error: 'overloaded' }])(
    'a reply that the provider fails with %j costs little',
    async (fault) => {
      const script = (_, index) => ({ text: ['a', 'b'], ...(index === 0 && fault) });
      const chat = await metered(script, { budget: { maxUsd: 1 } }, { dialect: 'anthropic' });
      expect((await chat.wake('Go')).usd).toBeLessThan(0.01);
    },
  );

  test('a call that is lost with its worker costs all that it had reserved', async () => {
    const script = (_, index) => (index ? { output: 99_999 } : { output: 8192, silent: true });
    const chat = await metered(script, { budget: { maxUsd: 0.2 } });
    chat.lose('model', chat.mock.received(1));
    expect((await chat.wake('Write')).limit).toBe('maxUsd');
    expect([chat.mock.requests.length, chat.bill.usd <= 0.2]).toEqual([2, true]);
  });

  test('instructions that are longer than was reserved for are held to the limit', async () => {
    const options = { instructions: () => 'Be brief. '.repeat(8000), budget: { maxUsd: 0.15 } };
    const chat = await metered(() => ({ output: 99_999 }), options);
    expect((await chat.wake('Write')).limit).toBe('maxUsd');
    expect(chat.bill.usd).toBeLessThanOrEqual(0.15);
  });

  test('a model that costs nothing runs on the smallest limit', async () => {
    const model = scriptedModel(['Hi', 'Hi'], { modelId: 'local' });
    const chat = await conversation(
      { model, budget: { maxUsd: 1e-9 } },
      { prices: { local: { input: 0, output: 0 } } },
    );
    expect([await chat.wake('A'), await chat.wake('B')]).toMatchObject(Array(2).fill({ status: 'done', usd: 0 }));
  });

  test.each([{ maxUsd: 1 }, { perTurn: { maxUsd: 1 } }])(
    'a model with no price is refused under %j',
    async (budget) => {
      const model = scriptedModel(['Hi'], { modelId: 'mystery' });
      const { status, error } = await (await conversation({ model, budget })).wake('Hi');
      expect([status, model.calls.length]).toEqual(['error', 0]);
      expect(error).toMatch(/^mystery has no price.*prices: \{ "mystery": \{ input/);
    },
  );

  test.each([
    [{ maxUsd: -1 }, 'maxUsd: expected dollars from 0'],
    [{ maxUsd: NaN }, 'maxUsd: expected dollars from 0'],
    [{ maxUsd: Infinity }, 'maxUsd: expected dollars from 0'],
    [{ perTurn: { maxUsd: '1' } }, 'perTurn.maxUsd: expected dollars from 0'],
    [{ perTurn: { maxWallMs: 1 } }, 'perTurn: unknown field maxWallMs'],
    [{ reserve: 10 }, 'reserve: expected a share from 0 to 0.9'],
    [{ whenSpent: 'wait' }, "whenSpent: expected 'stop' or 'suspend'"],
  ])('the budget %j is refused', (budget: any, cause) => {
    expect(() => agent('a', { does: 'works', budget })).toThrow(cause);
  });
});

describe('perTurn', () => {
  test.each([
    ['maxUsd', 0.012],
    ['maxTokens', 500],
    ['maxToolCalls', 2],
  ])('%s stops a turn, and the next wake has all of it again', async (limit, max) => {
    const chat = await metered((request) => (isOff(request) ? { text: 'So far' } : reading()), {
      budget: { maxTurns: 50, perTurn: { [limit]: max } },
    });
    for (const turn of [1, 2]) {
      const result = await chat.wake('Go');
      expect(result).toMatchObject({ turn, status: 'incomplete', limit: `perTurn.${limit}` });
      expect(result.turns).toBeGreaterThan(1);
      if (limit === 'maxUsd') expect(result.usd).toBeLessThanOrEqual(max);
    }
  });
});

describe('reserve', () => {
  const script = (request) => (isOff(request) ? { text: 'The answer', output: 50 } : reading(400));

  test.each([
    ['maxUsd', { maxUsd: 0.05 }],
    ['maxTokens', { maxTokens: 10_000 }],
    ['perTurn.maxUsd', { perTurn: { maxUsd: 0.05 } }],
    ['maxTurns', { maxTurns: 3 }],
  ])('of %s pays for one answer with tools off', async (limit, budget) => {
    const chat = await metered(script, { budget: { maxTurns: 50, reserve: 0.3, ...budget } });
    const result = await chat.wake('Go');
    expect(result).toMatchObject({ status: 'incomplete', limit, text: 'The answer' });
    expect(chat.mock.requests.map(isOff).indexOf(true)).toBe(chat.mock.requests.length - 1);
    expect([result.turns >= 3, chat.bill.usd <= 0.05 || limit === 'maxTokens']).toEqual([true, true]);
    if (limit === 'maxTokens') expect(result.totalTokens).toBeLessThanOrEqual(10_000);
  });

  test('results that are too long for it are shortened, for that call only', async () => {
    const long = { toolCalls: [1, 2, 3].map(() => call('read', { chars: 30_000 })) };
    const chat = await metered((_, index) => (index ? { text: 'The answer', output: 300 } : long), {
      budget: { maxUsd: 0.05, reserve: 0.1 },
    });
    expect(await chat.wake('Go')).toMatchObject({
      limit: 'maxUsd',
      text: 'The answer',
      warnings: ['tool results were shortened so that the last answer fits its reserve'],
    });
    expect(chat.mock.requests[1].view.text.match(/Shortened/g)).toHaveLength(3);
    expect(chat.bill.usd).toBeLessThanOrEqual(0.05);

    chat.handle.verb('extend', { maxUsd: 5 });
    expect((await chat.wake('In full')).status).toBe('done');
    expect(chat.mock.requests[2].view.text).not.toContain('Shortened');
  });

  const thinking = { providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens: 16_000 } } } };
  const long = 'word '.repeat(12_000);
  test.each([
    ['a thinking budget', 'anthropic', 'Go', { reasoning: { text: 'Hm' } }, thinking],
    ['a long prompt', 'openai-chat', long, {}, {}],
    ['long calls', 'bedrock', 'Go', { toolCalls: [call('read', { long: long.slice(30_000) })], output: 8000 }, {}],
    ['many steps', 'google', 'Go', { toolCalls: Array(30).fill(call('read', { chars: 1000 })) }, {}],
  ])('gives an answer in spite of %s', async (_, dialect, prompt, step, settings) => {
    const script = ({ view }, index) =>
      view.toolsOff ? { text: 'The answer' } : index < 3 ? { ...reading(), ...step } : { toolCalls: [call('pay')] };
    // It leaves just the reserve.
    const pay = toolOf((_, { charge }) => charge({ usd: 0.97 - chat.bill.usd }).then(() => 'a finding'));
    const budget = { maxUsd: 1, reserve: 0.03 };
    const chat = await metered(script, { budget, settings, tools: { ...tools, pay } }, { dialect });
    const result = await chat.wake(`${prompt} Be quick.`);
    expect(result).toMatchObject({
      limit: 'maxUsd',
      text: 'The answer',
      warnings: [expect.stringContaining('reserve')],
    });
    expect(chat.mock.requests.at(-1).view.text).toMatch(/Be quick\.[^]*a finding/);
    expect([chat.mock.refusals(), result.usd <= 1]).toEqual([[], true]);

    // The next call would be sent all of it again, and must not be sized by the short one.
    chat.handle.verb('extend', { maxUsd: 0.015 });
    expect((await chat.wake('More')).text).toBe('The answer');
    expect([chat.mock.refusals(), chat.snapshot().usdTotal <= 1.015]).toEqual([[], true]);
  });

  test('an empty last answer is asked for in words', async () => {
    const model = scriptedModel([{ toolCalls: [call('read')] }, '', 'The answer']);
    const chat = await conversation({ model, tools, budget: { maxTurns: 2, reserve: 0.1 } });
    expect(await chat.wake('Go')).toMatchObject({ limit: 'maxTurns', text: 'The answer' });
    expect(model.calls[2]).toMatchObject({ toolsOff: true, prompt: expect.stringContaining('budget is spent') });
  });
});

describe("whenSpent: 'suspend'", () => {
  test('a reply that was cut off is asked for again once there is more, so the answer is whole', async () => {
    const chat = await metered(() => ({ text: 'An essay', output: 3000 }), {
      budget: { maxUsd: 0.03, whenSpent: 'suspend' },
    });
    chat.handle.verb('wake', { prompt: 'Write' });
    await chat.settle();
    expect(chat.snapshot().pendingReq).toMatchObject({
      kind: 'budget',
      data: { limit: 'maxUsd', extend: { maxUsd: 0.03 } },
    });
    chat.handle.verb('extend', { maxUsd: 0.07 });
    expect(await chat.settle()).toMatchObject({ turn: 1, status: 'done', text: 'An essay' });
    expect((await chat.transcript()).map(({ role }) => role)).toEqual(['user', 'assistant']);
    expect(chat.snapshot().poolUsd).toBeCloseTo(0.1 - chat.bill.usd, 9);
  });

  test('a declined request leaves the reserve its answer', async () => {
    const chat = await metered((request) => (isOff(request) ? { text: 'The answer' } : reading(400)), {
      budget: { maxUsd: 0.04, maxTurns: 50, reserve: 0.3, whenSpent: 'suspend' },
    });
    chat.handle.verb('answer', { id: (await chat.wake('Go')).pending.id, ok: false });
    expect(await chat.settle()).toMatchObject({ status: 'incomplete', limit: 'maxUsd', text: 'The answer' });
  });

  test('onBudget decides in its place, and is told the dollars', async () => {
    const seen = [];
    const onBudget = ({ limit, usdTotal }) => (seen.push([limit, usdTotal]), 'stop' as const);
    const chat = await metered(() => reading(), { budget: { maxUsd: 0.01, whenSpent: 'suspend' }, onBudget });
    const { status, usd } = await chat.wake('Go');
    expect([status, seen]).toEqual(['incomplete', [['maxUsd', usd]]]);
  });
});

describe('extend', () => {
  test.each([
    [{ maxTokens: 5 }, 'extend: root/peer.1 has no maxTokens of its own; it has maxUsd'],
    [{ maxUsd: 1, maxWallMs: 5 }, 'has no maxWallMs'],
    [{ maxUsd: -1 }, 'maxUsd: expected dollars from 0'],
    [{ maxUsd: 1e6 }, 'maxUsd would be over 1000000'],
    [{ maxTurns: 1 }, 'unknown field maxTurns'],
    [{}, 'give an amount above 0'],
  ])('%j is refused, and adds nothing', async (amounts, cause) => {
    const chat = await metered(() => ({}), { budget: { maxUsd: 1 } });
    expect(chat.handle.verb('extend', amounts).reply).toEqual({ ok: false, error: expect.stringContaining(cause) });
    expect(chat.snapshot().poolUsd).toBe(1);
  });

  test('adds once for a key, and in exact dollars', async () => {
    const chat = await metered(() => ({}), { budget: { maxUsd: 0.1 } });
    for (const key of ['a', 'a']) chat.handle.verb('extend', { maxUsd: 0.2, key });
    expect(chat.handle.h.budget.maxUsd).toBe(0.3);
  });
});

describe('ctx.charge', () => {
  const paying = (execute, budget = {}, options = {}) =>
    conversation(
      {
        model: scriptedModel(({ results }) => results[0] ?? { toolCalls: [call('pay')] }, { modelId: 'free' }),
        tools: { pay: toolOf(execute, options) },
        budget,
      },
      { prices: { free: { input: 0, output: 0 } } },
    );

  test('counts in the result and the snapshot, also if the tool does not wait for it or then throws', async () => {
    const chat = await paying((_, { charge }) => {
      void charge({ usd: 0.25, tokens: 100 });
      void charge({ usd: 0.5 });
      throw new Error('no luck');
    });
    expect(await chat.wake('Go')).toMatchObject({ status: 'done', usd: 0.75, totalTokens: 140 });
    expect(chat.snapshot()).toMatchObject({
      usageByModel: { 'tool:pay': { input: 100 } },
      usdByModel: { 'tool:pay': 0.75 },
    });
  });

  test.each([true, false])('counts once if its worker dies, with idempotent: %s', async (idempotent) => {
    const [charged, over] = [gate(), gate()];
    let runs = 0;
    const pay = async (_, { charge }) => {
      await charge({ usd: 0.25 });
      if (runs++ > 0) return;
      charged.open();
      await over.opened;
    };
    const chat = await paying(pay, {}, { idempotent });
    chat.lose('tool', charged.opened);
    expect([(await chat.wake('Go').finally(over.open)).usd, runs]).toEqual([0.25, idempotent ? 2 : 1]);
  });

  test('stops the next call if it spends the limit', async () => {
    const chat = await paying((_, { charge }) => charge({ usd: 2 }), { maxUsd: 1 });
    expect(await chat.wake('Go')).toMatchObject({ limit: 'maxUsd', usd: 2, turns: 1 });
    expect((await chat.wake('More')).turns).toBe(0);
  });

  test.each([{ usd: -1 }, { usd: NaN }, { tokens: 1.5 }, { dollars: 1 }, 5])(
    'of %j is an error for the tool',
    async (bad) => {
      const chat = await paying((_, { charge }) => charge(bad));
      expect(await chat.wake('Go')).toMatchObject({ usd: 0, text: expect.stringContaining('charge: ') });
    },
  );
});
