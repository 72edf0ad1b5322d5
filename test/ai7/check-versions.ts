// Fails each file unless it really has ai 7 with its own provider packages, on Node 22.
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { beforeAll, expect } from '@jest/globals';
import { generateText } from 'ai';

beforeAll(async () => {
  let userAgent;
  const fetch = (_, { headers }) => ((userAgent = headers['user-agent']), Promise.reject(new Error('not sent')));
  const model = createOpenAICompatible({ name: 'unused', baseURL: 'http://127.0.0.1', fetch })('unused');
  await expect(generateText({ model, prompt: 'Hello' })).rejects.toThrow('not sent');

  expect(userAgent).toMatch(/\bai\/7\./);
  expect([model, createAnthropic()('unused')].map((each) => each.specificationVersion)).toEqual(['v4', 'v4']);
  expect(process.version).toMatch(/^v22\./);
});
