import { afterEach, describe, expect, test } from '@jest/globals';
import { stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';
import { DIALECTS, startProviderMock } from '../support/provider-mock.ts';
import { PNG, REFUSED_BODIES } from '../support/provider-mock/refused-bodies.ts';

globalThis.AI_SDK_LOG_WARNINGS = false;

let mock;
const started = [];
const start = async (dialect, script, options?) => {
  started.push((mock = await startProviderMock(dialect, script, options)));
};
afterEach(() => Promise.all(started.splice(0).map((each) => each.close())));

const user = (content) => ({ role: 'user', content });
const tools = { add: tool({ inputSchema: z.object({ a: z.number() }), execute: ({ a }) => `sum ${a + 1}` }) };
const thinksAndCalls = (text = 'hm') => ({ reasoning: { text }, toolCalls: [{ name: 'add', input: { a: 2 } }] });
const stateless = { providerOptions: { openai: { store: false } } };
const rejected = () => mock.requests.at(-1).rejected;

/** `next` is the conversation so far, and one more prompt. */
async function ask({ messages = [user('hi')], ...options }: any = {}, onText = () => {}) {
  const seen: any = { text: '', types: [] };
  try {
    const result = streamText({ model: mock.model, messages, maxRetries: 0, onError() {}, ...options });
    for await (const part of result.fullStream) {
      seen.types.push(part.type);
      if (part.type === 'text-delta') onText((seen.text += part.text));
      if (part.type === 'error') seen.error ??= part.error;
      if (part.type === 'finish-step') {
        Object.assign(seen, { finish: part.finishReason, raw: part.rawFinishReason, usage: part.usage });
      }
    }
    const replies = (await result.responseMessages) ?? (await result.response).messages;
    seen.next = [...messages, ...replies, user('more')];
  } catch (error) {
    seen.error ??= error;
  }
  return seen;
}

describe.each(DIALECTS)('the %s provider mock', (dialect) => {
  test('drives a tool loop with reasoning and usage', async () => {
    const answer = { reasoning: { text: 'so' }, text: ['It is ', '3'], usage: { input: 7, output: 2, cacheRead: 100 } };
    await start(dialect, [thinksAndCalls(), answer, 'Bye']);
    const first = await ask({ tools, system: 'Count', stopWhen: stepCountIs(2) });
    expect(first).toMatchObject({
      text: 'It is 3',
      finish: 'stop',
      usage: { inputTokens: 107, outputTokens: 2, inputTokenDetails: { cacheReadTokens: 100 } },
    });
    expect(mock.billed).toEqual({ input: 117, output: 7, total: 124 });

    expect((await ask({ tools, system: 'Count', messages: first.next, maxOutputTokens: 99 })).text).toBe('Bye');
    expect(mock.requests[2].view).toEqual({
      system: 'Count',
      tools: [{ name: 'add', schema: expect.objectContaining({ required: ['a'] }) }],
      toolsOff: false,
      outputCap: 99,
      text: 'hi\n{"a":2}\nsum 3\nIt is 3\nmore',
      callIds: [first.next[2].content[0].toolCallId],
      reasoning: dialect === 'openai-chat' ? [] : expect.arrayContaining(['hm', 'so']),
      media: [],
    });
  });

  test('ends replies in each way', async () => {
    const text = ['a', 'b', 'c'];
    await start(dialect, [
      { text, finish: 'length', usage: null },
      { text, finish: 'content-filter' },
      { text, finish: 'none' },
      { text, rawFinish: 'OTHER' },
      { text, usage: { input: 1, output: 'cap' } },
      { text, errorAfter: 1 },
      { text, breakAfter: 2 },
    ]);
    const cut = await ask();
    expect([cut.finish, cut.usage.totalTokens ?? 0]).toEqual(['length', 0]);
    expect(await ask()).toMatchObject(dialect === 'mistral' ? { raw: 'error' } : { finish: 'content-filter' });
    expect((await ask()).finish).not.toBe('stop');
    expect((await ask()).raw).toBe('OTHER');
    expect((await ask({ maxOutputTokens: 77 })).usage.outputTokens).toBe(77);
    const failure = dialect === 'mistral' ? { raw: 'error' } : { error: expect.anything() };
    expect(await ask()).toMatchObject({ text: 'a', ...failure });
    expect((await ask()).error).toBeDefined();
    expect(mock.requests.filter((request) => request.aborted)).toEqual([]);
  });

  test('fails with the statuses of its provider', async () => {
    const kinds = ['rate-limit', 'quota', 'spend-cap', 'auth', 'model-not-found', 'overloaded', 'context-overflow'];
    await start(dialect, [...kinds.map((error) => ({ error, retryAfter: 3 })), { error: { status: 418, body: {} } }]);
    const errors = [];
    while (errors.length <= kinds.length) errors.push((await ask()).error);
    const statuses = {
      anthropic: [429, 400, 400, 401, 404, 529],
      google: [429, 429, 429, 400, 404, 503],
      bedrock: [429, 429, 403, 403, 400, 503],
      mistral: [429, 429, 429, 401, 400, 429],
      openrouter: [429, 402, 403, 401, 400, 503],
    }[dialect] ?? [429, 429, 429, 401, 404, 503];
    expect(errors.map(({ statusCode }) => statusCode)).toEqual([...statuses, 400, 418]);
    expect(errors[0].responseHeaders['retry-after']).toBe(dialect === 'google' ? undefined : '3');
    if (dialect === 'google') {
      expect(errors[0].responseBody).toMatch(/exceeded your current quota.*PerMinute.*"retryDelay":"3s"/);
      expect(errors[1].responseBody).toMatch(/exceeded your current quota.*PerDay.*"retryDelay":"3s"/);
    }
    expect((await ask({ model: mock.modelOf('other', 'wrong') })).error.statusCode).toBe(statuses[3]);
    expect(mock.requests.at(-1).modelId).toBe('other');
  });

  test('holds a reply until released, and notices an abort', async () => {
    let release;
    const hold = new Promise((resolve) => (release = resolve));
    await start(dialect, [{ text: ['a', 'b'], hold, holdAfter: 1 }, { silent: true }]);
    expect((await ask({}, release)).text).toBe('ab');

    const controller = new AbortController();
    const asking = ask({ abortSignal: controller.signal });
    const request = await mock.received(2);
    controller.abort();
    await Promise.all([asking, request.ended]);
    expect(request.aborted).toBe(true);
  });

  test('streams without end until the client hangs up', async () => {
    await start(dialect, [{ endless: true }]);
    const controller = new AbortController();
    const { text } = await ask({ abortSignal: controller.signal }, (text) => text.length > 4000 && controller.abort());
    await mock.requests[0].ended;
    expect(text.length).toBeGreaterThan(4000);
    expect(mock.requests[0].aborted).toBe(true);
    expect(mock.requests[0].streamed).toBeLessThan(1_000_000);
  });

  test('follows its options as they change', async () => {
    await start(dialect, () => 'x'.repeat(40), { countUsage: true });
    const image = { type: 'file', mediaType: 'image/png', data: PNG };
    const messages = [user([{ type: 'text', text: 'x'.repeat(400) }, image])];
    expect((await ask({ messages })).usage).toMatchObject({ inputTokens: 1100, outputTokens: 10 });
    expect(mock.requests[0].view).toMatchObject({ toolsOff: true, media: [{ mediaType: 'image/png', bytes: 30 }] });

    const refusal = async (options) => {
      mock.options = options;
      return (await ask({ messages, maxOutputTokens: 200 })).error;
    };
    expect((await refusal({ vision: false })).message).toMatch(/image|multimodal/i);
    expect((await refusal({ refuse: () => 'No x' })).statusCode).toBe(400);
    expect(rejected()).toBe('No x');
    expect([400, 413]).toContain((await refusal({ maxRequestBytes: 400 })).statusCode);
    expect(Boolean(await refusal({ contextTokens: 1200 }))).toBe(dialect === 'vllm' || dialect === 'openrouter');
    if (dialect === 'ollama') return;
    const words = { bedrock: /too long/, 'openai-responses': /context window/ }[dialect] ?? /1100.*1050|1050.*1100/;
    expect((await refusal({ contextTokens: 1050 })).message).toMatch(words);
  });

  test.each(Object.keys(REFUSED_BODIES[dialect]))('refuses with "%s"', async (words) => {
    await start(dialect, []);
    const { model = mock.model.modelId, ...body } = REFUSED_BODIES[dialect][words];
    const path = {
      anthropic: 'messages',
      bedrock: `model/${model}/converse-stream`,
      google: `models/${model}:streamGenerateContent?alt=sse`,
      'openai-responses': 'responses',
    }[dialect];
    const response = await fetch(`${mock.url}/${path ?? 'chat/completions'}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${mock.apiKey}`, 'x-api-key': mock.apiKey, 'x-goog-api-key': mock.apiKey },
      body: JSON.stringify({ model, stream: true, ...body }),
    });
    expect(await response.text()).not.toContain('Provider mock');
    expect(rejected()).toContain(words);
    expect(response.status).toBe(/not found\.$|`store`/.test(words) ? 404 : words === 'unknown format' ? 500 : 400);
  });
});

test.each([
  ['bedrock', 'rate-limit', /Too many tokens/],
  ['bedrock', 'context-overflow', /too long/],
  ['openrouter', 'quota', /Insufficient credits/],
  ['openai-responses', 'quota', /current quota/],
  ['openai-responses', 'context-overflow', /context window/],
  ['anthropic', 'rate-limit', /rate limit/],
  ['google', 'rate-limit', /current quota/],
])('%s sends %s in the stream', async (dialect, streamError, words) => {
  await start(dialect, [{ text: ['a', 'b'], errorAfter: 1, streamError }]);
  expect(await ask()).toMatchObject({ text: 'a', error: { message: expect.stringMatching(words) } });
});

test.each(['anthropic', 'bedrock', 'openrouter', 'google', 'openai-responses'])(
  '%s refuses reasoning that another mock signed',
  async (dialect) => {
    await start(dialect, [thinksAndCalls(), 'Fine']);
    const { next: messages } = await ask({ tools, ...stateless });
    expect((await ask({ tools, messages, ...stateless })).text).toBe('Fine');
    await start(dialect, []);
    await ask({ tools, messages, ...stateless });
    expect(rejected()).toMatch(/signature|encrypted/);
  },
);

describe.each(['anthropic', 'bedrock', 'openrouter'])("Claude's thinking at %s", (dialect) => {
  const withoutThinking = (messages, ...places) =>
    messages.map((message, at) => {
      if (!places.includes(at)) return message;
      const parts = message.content.filter(({ type }) => type !== 'reasoning');
      return { ...message, content: parts.map(({ providerOptions, ...part }) => part) };
    });

  test('is bound to all that came before it', async () => {
    await start(dialect, (_, index) => (index < 3 ? thinksAndCalls(`hm ${index}`) : 'Fine'));
    const { next: messages } = await ask({ tools, stopWhen: stepCountIs(3) });
    const why = async (options) => (await ask({ tools, messages, ...options }), rejected());

    expect(await why({ system: 'New' })).toMatch(/messages\.1\..*different conversation/);
    expect(await why({ tools: { ...tools, more: tools.add } })).toMatch(/different conversation/);
    expect(await why({ messages: messages.with(0, user('ho')) })).toMatch(/different conversation/);
    expect(await why({ messages: withoutThinking(messages, 3) })).toMatch(/messages\.5\..*different conversation/);
    expect(await why({ messages: JSON.parse(JSON.stringify(messages).replaceAll('hm 0', 'ha')) })).toMatch(/block$/);
    for (const places of [[], [1], [5], [1, 3, 5]]) {
      expect(await why({ messages: withoutThinking(messages, ...places) })).toBeUndefined();
    }
    if (dialect !== 'anthropic') return;
    const thinking = { blockBinding: { prefixMismatchBehavior: 'drop_block' } };
    expect(await why({ system: 'New', providerOptions: { anthropic: { thinking } } })).toBeUndefined();
  });
});

test("Anthropic's cap includes the thinking budget", async () => {
  await start('anthropic', [thinksAndCalls(), { text: 'So', usage: { output: 'cap' } }]);
  const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 16_000 } } };
  const { usage } = await ask({ tools, providerOptions, maxOutputTokens: 1000, stopWhen: stepCountIs(2) });
  expect(usage.outputTokens).toBe(17_000);
});

describe("OpenAI's stored items", () => {
  test('are not found once forgotten, or with zero retention', async () => {
    await start('openai-responses', () => thinksAndCalls());
    const { next: messages } = await ask({ tools });
    mock.forget();
    expect((await ask({ tools, messages })).error).toMatchObject({ statusCode: 404 });

    mock.options.zeroRetention = true;
    await ask({ tools, stopWhen: stepCountIs(2) });
    expect(rejected()).toMatch(/Zero Data Retention/);
    expect((await ask({ tools, stopWhen: stepCountIs(2), ...stateless })).error).toBeUndefined();
  });

  test('need the items that they came with', async () => {
    await start('openai-responses', [{ reasoning: { text: 'hm' } }, { reasoning: { text: 'hm' }, text: 'So' }]);
    await ask({ messages: (await ask()).next });
    expect(rejected()).toMatch(/without its required following item/);

    const { next: messages } = await ask();
    messages[1].content.shift();
    // The package leaves the message's id out only for a model that it knows to reason.
    await ask({ messages, model: mock.modelOf('gpt-4o') });
    expect(rejected()).toMatch(/without its required 'reasoning' item/);
  });
});

test.each([
  ['anthropic', 'webSearch_20250305', {}],
  ['openai-responses', 'webSearch', {}],
  ['openai-responses', 'webSearch', stateless],
])('%s runs a search and takes it back', async (dialect, name, options) => {
  const webSearch = { query: 'oaks', results: [{ url: 'https://example.com/oaks', title: 'Oaks' }] };
  await start(dialect, [{ reasoning: { text: 'hm' }, webSearch, text: 'Found' }, 'Fine']);
  const tools = { web_search: mock.provider.tools[name]({}) };
  const { types, next: messages } = await ask({ tools, ...options });
  expect(types).toEqual(expect.arrayContaining(['tool-call', 'tool-result']));
  expect((await ask({ tools, messages, ...options })).text).toBe('Fine');
  expect(mock.requests[1].view).toMatchObject({ tools: [{ name: 'web_search' }] });
  expect(mock.requests[1].view.text).toContain('oaks');
});

test('Google makes an image and takes it back', async () => {
  await start('google', [{ file: { mediaType: 'image/png', data: PNG } }, 'Fine']);
  expect((await ask({ messages: (await ask()).next })).text).toBe('Fine');
  expect(mock.requests[1].view.media).toEqual([{ mediaType: 'image/png', bytes: 30 }]);
});

test('Kimi numbers its calls through the conversation', async () => {
  await start('vllm', [thinksAndCalls(), thinksAndCalls(), 'Fine']);
  await ask({ tools, model: mock.modelOf('moonshotai/Kimi-K2-Instruct'), stopWhen: stepCountIs(3) });
  expect(mock.requests[2].view.callIds).toEqual(['functions.add:0', 'functions.add:1']);
});

test('Ollama drops the oldest messages that do not fit, and counts the rest', async () => {
  await start('ollama', () => 'Fine', { contextTokens: 250 });
  const inputOf = async (...sizes) =>
    (await ask({ messages: sizes.map((tokens) => user('word'.repeat(tokens))) })).usage.inputTokens;
  expect([await inputOf(100, 100, 100), await inputOf(900)]).toEqual([200, 250]);
});

test('a request to another endpoint, or past the end of the script, is told so', async () => {
  await start('vllm', []);
  expect((await ask()).error.message).toMatch(/no reply 1/);
  expect((await ask({ model: mock.provider.completionModel('old') })).error.message).toMatch(/only streaming/);
});
