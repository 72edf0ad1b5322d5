import { afterEach, describe, expect, test } from '@jest/globals';
import { stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';
import { DIALECTS, startProviderMock } from '../support/provider-mock.ts';

let mock;
afterEach(() => mock.close());

async function ask(options = {}, onText = () => {}) {
  const seen: any = { text: '' };
  const messages = [{ role: 'user', content: 'hi' }];
  try {
    const { fullStream } = streamText({ model: mock.model, messages, maxRetries: 0, onError() {}, ...options });
    for await (const part of fullStream) {
      if (part.type === 'text-delta') onText((seen.text += part.text));
      if (part.type === 'error') seen.error = part.error;
      if (part.type === 'finish-step') Object.assign(seen, { finish: part.finishReason, usage: part.usage });
    }
  } catch (error) {
    seen.error = error;
  }
  return seen;
}

const user = (content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const call = (more = {}) => ({ type: 'tool-call', toolCallId: 'a', toolName: 'add', input: {}, ...more });
const result = (toolCallId = 'a') => ({
  role: 'tool',
  content: [{ type: 'tool-result', toolCallId, toolName: 'add', output: { type: 'text', value: '1' } }],
});

describe.each(DIALECTS)('the %s provider mock', (dialect) => {
  test('drives a tool loop with reasoning and usage', async () => {
    mock = await startProviderMock(dialect, [
      { reasoning: { text: 'hm', signature: 'sig' }, toolCalls: [{ name: 'add', input: { a: 2 } }] },
      { text: ['It is ', '3'], usage: { input: 7, output: 2, cacheRead: 100 } },
    ]);
    const add = tool({ inputSchema: z.object({ a: z.number() }), execute: ({ a }) => `sum ${a + 1}` });
    expect(await ask({ tools: { add }, stopWhen: stepCountIs(2) })).toMatchObject({
      text: 'It is 3',
      finish: 'stop',
      usage: { inputTokens: 107, outputTokens: 2, inputTokenDetails: { cacheReadTokens: 100 } },
    });
    expect(JSON.stringify(mock.requests[1].body)).toMatch(/"hm".*sum 3/);
  });

  test('ends replies in each way', async () => {
    const text = ['a', 'b', 'c'];
    mock = await startProviderMock(dialect, [
      { text, finish: 'length', usage: null },
      { text, finish: 'content-filter' },
      { text, finish: 'none' },
      { text, errorAfter: 1 },
      { text, breakAfter: 2 },
      { error: 'rate-limit', retryAfter: 3 },
      { error: 'auth' },
    ]);
    const cut = await ask();
    expect([cut.finish, cut.usage.totalTokens ?? 0]).toEqual(['length', 0]);
    expect((await ask()).finish).toBe('content-filter');
    expect((await ask()).finish).not.toBe('stop');
    expect(await ask()).toMatchObject({ text: 'a', error: expect.anything() });
    expect((await ask()).error).toBeDefined();
    expect((await ask()).error).toMatchObject({ statusCode: 429, responseHeaders: { 'retry-after': '3' } });
    expect((await ask()).error.message).toContain(mock.apiKey);
    expect(mock.requests.filter((request) => request.aborted)).toEqual([]);
  });

  test('holds a reply until released, and notices an abort', async () => {
    let release;
    const hold = new Promise((resolve) => (release = resolve));
    mock = await startProviderMock(dialect, [{ text: ['a', 'b'], hold, holdAfter: 1 }, { silent: true }]);
    expect((await ask({}, release)).text).toBe('ab');

    const controller = new AbortController();
    const asking = ask({ abortSignal: controller.signal });
    const request = await mock.received(2);
    controller.abort();
    await Promise.all([asking, request.ended]);
    expect(request.aborted).toBe(true);
  });

  const forged = { type: 'reasoning', text: 'hm', providerOptions: { anthropic: { signature: 'forged' } } };
  test.each([
    ['two results for a call', [assistant(call()), result(), result()], /no open tool/],
    ['a repeated id', [assistant(call(), call()), result()], /duplicate/],
    ['an illegal name', [assistant(call({ toolName: 'a.b' })), result()], /does not match/],
    ['a lone surrogate', [user('\ud83d')], /surrogate/],
    dialect === 'anthropic'
      ? ['a changed signature', [assistant(forged, call()), result()], /signature/]
      : ['input that is no object', [assistant(call({ input: [1] })), result()], /JSON object/],
  ])('refuses %s', async (_, messages, why) => {
    mock = await startProviderMock(dialect, ['unused']);
    const { error } = await ask({ messages: [user('hi'), ...messages] });
    expect(error).toMatchObject({ statusCode: 400, message: expect.stringMatching(why) });
  });
});
