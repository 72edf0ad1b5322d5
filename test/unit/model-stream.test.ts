import { expect, test } from '@jest/globals';
import { simulateReadableStream } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { streamModel } from '../../activities/model/stream.ts';

function streamEndingWith(finishReason) {
  const chunks = [
    { type: 'text-start', id: '1' },
    { type: 'text-delta', id: '1', delta: 'Hi' },
    { type: 'text-end', id: '1' },
    { type: 'finish', finishReason, usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } } },
  ];
  return streamModel({
    model: new MockLanguageModelV3({ doStream: { stream: simulateReadableStream({ chunks }) } }),
    messages: [{ role: 'user', content: 'Hello' }],
    tools: {},
    settings: {},
    idleTimeoutMs: 30_000,
    signal: new AbortController().signal,
    inputBytes: () => 5,
    onText() {},
  });
}

test.each([
  { unified: 'interrupted' },
  { unified: 'error' },
  { unified: 'other' },
  { unified: 'other', raw: 'abort' },
  { unified: 'other', raw: 'insufficient_system_resource' },
])('a reply that ends with %j is tried again', async (finishReason) => {
  expect(await streamEndingWith(finishReason)).toMatchObject({ fault: { kind: 'transient', refused: false } });
});

test("a provider's own word for stop is taken", async () => {
  expect(await streamEndingWith({ unified: 'other', raw: 'eos' })).toMatchObject({
    reply: { content: [{ text: 'Hi' }] },
  });
});
