import { expect, test } from '@jest/globals';
import { APICallError, generateText, stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';
import { scriptedModel } from 'coppice/testing';

const tools = {
  double: tool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => ({ doubled: n * 2 }) }),
};

test('streams its steps in order and records what it was sent', async () => {
  const model = scriptedModel([
    { toolCalls: [{ name: 'double', input: { n: 21 } }] },
    { text: 'It is 42', usage: { input: 100, output: 3 } },
  ]);
  const reply = streamText({ model, tools, system: 'Be brief', prompt: 'Double 21', stopWhen: stepCountIs(3) });

  expect(await reply.text).toBe('It is 42');
  expect(await reply.totalUsage).toMatchObject({ inputTokens: 110, outputTokens: 13 });
  expect(model.calls).toMatchObject([
    { system: 'Be brief', prompt: 'Double 21', results: [], tools: ['double'], toolsOff: false },
    { prompt: 'Double 21', results: ['{"doubled":42}'] },
  ]);
  expect(model.calls[1].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
});

test('a function replies to each call, under the given model id', async () => {
  const model = scriptedModel(({ prompt, toolsOff }) => `${prompt} ${toolsOff}`, { modelId: 'echo' });
  const reply = await generateText({ model, tools, toolChoice: 'none', prompt: 'Off:' });
  expect([reply.text, reply.response.modelId]).toEqual(['Off: true', 'echo']);
});

test('a reply can be cut off and come without usage', async () => {
  const model = scriptedModel([{ text: 'Half a', finishReason: 'length', usage: null }]);
  const reply = await generateText({ model, prompt: 'Go' });
  expect([reply.finishReason, reply.usage.totalTokens]).toEqual(['length', undefined]);
});

test("a status fails the call as a provider's error does, and an Error is thrown as it is", async () => {
  const own = new Error('no route');
  const model = scriptedModel([{ error: { status: 429, retryAfterMs: 1500 } }, { error: own }]);
  const call = () => generateText({ model, prompt: 'Go', maxRetries: 0 }).catch((error) => error);

  const throttled = await call();
  expect(APICallError.isInstance(throttled)).toBe(true);
  expect(throttled).toMatchObject({
    statusCode: 429,
    isRetryable: true,
    responseHeaders: { 'retry-after-ms': '1500' },
  });
  expect(await call()).toBe(own);
});

test('an abort ends a call whose script never replies', async () => {
  const abort = new AbortController();
  const model = scriptedModel(() => new Promise(() => abort.abort(new Error('enough'))));
  await expect(generateText({ model, prompt: 'Go', abortSignal: abort.signal })).rejects.toThrow('enough');
});

test.each([
  ['has run out', [], 'got call 1, but its script ends after 0'],
  ['gives nothing', () => undefined, 'gave no step'],
  ['misspells a field', [{ toolcalls: [] }], 'the unknown field toolcalls'],
])('a script that %s says so', async (_, script, message) => {
  await expect(generateText({ model: scriptedModel(script as never), prompt: 'Go' })).rejects.toThrow(message);
});
