import { describe, expect, test } from '@jest/globals';
import { jsonSchema, simulateReadableStream } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { streamModel } from '../../activities/model/stream.ts';

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const finish = (finishReason = { unified: 'stop' }) => ({ type: 'finish', finishReason, usage });
const block = (kind, id, delta, last = {}) => [
  { type: `${kind}-start`, id },
  { type: `${kind}-delta`, id, delta },
  { type: `${kind}-end`, id, ...last },
];
const call = (toolCallId, input) => ({ type: 'tool-call', toolCallId, toolName: 'look', input });
const HI = block('text', '1', 'Hi');

describe.each([
  ['without telemetry', undefined],
  ['with telemetry', {}],
])('%s', (_, telemetry) => {
  const attempt = (chunks, request = {}) =>
    streamModel({
      model: new MockLanguageModelV3({ doStream: { stream: simulateReadableStream({ chunks }) } }),
      messages: [{ role: 'user', content: 'Hello' }],
      tools: { look: { inputSchema: jsonSchema({ type: 'object' }) } },
      settings: {},
      telemetry,
      idleTimeoutMs: 30_000,
      signal: new AbortController().signal,
      inputTokens: () => 5,
      onDelta() {},
      ...request,
    });

  test.each([
    { unified: 'interrupted' },
    { unified: 'error' },
    { unified: 'other' },
    { unified: 'other', raw: 'abort' },
    { unified: 'other', raw: 'a word of next year' },
    { unified: 'other', raw: 'insufficient_system_resource' },
  ])('a reply that ends with %j is tried again', async (reason) => {
    expect(await attempt([...HI, finish(reason)])).toMatchObject({ fault: { kind: 'transient', refused: false } });
  });

  test('a stream that stops short is tried again', async () => {
    expect(await attempt(HI)).toMatchObject({ fault: { kind: 'transient', refused: false } });
  });

  test("a provider's own word for stop is taken", async () => {
    const streamed = await attempt([...HI, finish({ unified: 'other', raw: 'eos' })]);
    expect(streamed).toMatchObject({ reply: { content: [{ text: 'Hi' }] } });
  });

  test('an error in the stream is sorted by what the provider said', async () => {
    const error = { type: 'insufficient_quota', message: 'Spent' };
    expect(await attempt([...HI, { type: 'error', error }, finish()])).toMatchObject({
      fault: { kind: 'quota', message: 'Spent' },
    });
  });

  test('a connection that breaks in mid-reply is charged for, and tried again', async () => {
    const stream = new ReadableStream({
      start: (controller) => HI.forEach((part) => controller.enqueue(part)),
      pull: (controller) => controller.error(new TypeError('terminated')),
    });
    const streamed = await attempt([], { model: new MockLanguageModelV3({ doStream: { stream } }) });
    expect(streamed).toMatchObject({ fault: { kind: 'transient', message: 'terminated', refused: false } });
    expect(streamed.usage.tokens).toBeGreaterThan(0);
  });

  test('blocks keep their order and signatures, though they interleave and share ids', async () => {
    const providerMetadata = { maker: { signature: 's' } };
    const [open, ...thought] = block('reasoning', '1', 'Hm', { providerMetadata });
    const { reply } = await attempt([open, ...HI, ...thought, ...block('text', '1', 'Bye'), finish()]);
    expect(reply.content).toEqual([
      { type: 'reasoning', text: 'Hm', providerOptions: providerMetadata },
      { type: 'text', text: 'Hi' },
      { type: 'text', text: 'Bye' },
    ]);
  });

  test('calls that share an id keep their own arguments and flaws', async () => {
    const { reply, flaws } = await attempt([call('a', '{"n":1}'), call('a', '{'), call('a', '{"n":3}'), finish()]);
    expect(reply.content.map(({ input }) => input)).toEqual([{ n: 1 }, {}, { n: 3 }]);
    expect([...flaws.keys()]).toEqual([1]);
  });

  test('with tools off, a call is dropped and the text stands', async () => {
    const { reply } = await attempt([...HI, call('a', '{}'), finish({ unified: 'tool-calls' })], { toolsOff: true });
    expect(reply.content).toEqual([{ type: 'text', text: 'Hi' }]);
  });

  test('a model of the older provider interface works', async () => {
    const chunks = [...HI, { type: 'finish', finishReason: 'stop', usage: { inputTokens: 3, outputTokens: 4 } }];
    const doStream = async () => ({ stream: simulateReadableStream({ chunks }) });
    const model = { specificationVersion: 'v2', provider: 'old', modelId: 'old', supportedUrls: {}, doStream };
    expect(await attempt([], { model })).toMatchObject({ finishReason: 'stop', usage: { tokens: 7 } });
  });
});
