// Conversations that no form and no fallback gets past, and outages that look like them.
import { describe, expect, test } from '@jest/globals';
import { call, times, toolOf } from '../../support/agents.ts';
import type { MockReply } from '../../support/provider-mock.ts';
import { conversation, provider } from '../../support/serverless.ts';

globalThis.AI_SDK_LOG_WARNINGS = false;

const settings = { maxOutputTokens: 200, maxRetries: 1 };
const words = (count) => 'word '.repeat(count);
const tools = { note: toolOf(() => words(100)) };
const warningOf = (pattern) => expect.arrayContaining([expect.stringMatching(pattern)]);
const status = (code, body = 'Blocked') => ({ error: { status: code, body } }) as MockReply;

/** The next wake works, and the one after it needs no second request. */
async function expectToGoOn(chat, mock, warning) {
  expect(await chat.wake('There?')).toMatchObject({ status: 'done', text: 'Yes', warnings: warningOf(warning) });
  const since = mock.requests.length;
  expect(await chat.wake('Sure?')).toMatchObject({ status: 'done' });
  expect(mock.requests).toHaveLength(since + 1);
  expect(mock.requests.at(-1).view.text).toMatch(/There\?[^]*Yes\sSure\?$/);
}

describe.each([undefined, { atTokens: 1000, keepSteps: 0 }])('size (compaction: %j)', (compaction) => {
  const small = { contextTokens: 2000, countUsage: true };

  test.each([
    ['a call whose arguments', [call('note', { text: words(3000) })]],
    ['calls whose shortest results', times(90, () => call('note'))],
  ])('%s do not fit the context cost one turn at most', async (_, toolCalls) => {
    const mock = await provider('vllm', (_, index) => (index ? 'Yes' : { toolCalls }), small);
    const chat = await conversation({ model: mock.model, tools, compaction });
    await chat.wake('Go');
    for (const prompt of ['There?', 'Sure?']) expect(await chat.wake(prompt)).toMatchObject({ status: 'done' });
  });

  test('many prompts that are each too large are all left out', async () => {
    const mock = await provider('vllm', () => 'Yes', small);
    const chat = await conversation({ model: mock.model, settings, compaction });
    await chat.wake('I am Ann');
    for (let turn = 0; turn < 22; turn++) await chat.wake(words(3000));
    expect(await chat.wake('There?')).toMatchObject({ status: 'done', warnings: warningOf(/left out/) });
    expect(mock.requests.at(-1).view.text).toMatch(/^I am Ann|summary of it/);
  });
});

describe('the content filter', () => {
  const filtering =
    (first) =>
    ({ view }, index): MockReply =>
      index === 0 ? 'Hello' : index === 1 ? first : view.text.includes('☃') ? { finish: 'content-filter' } : 'Yes';

  test.each([
    ['text', { text: 'A ☃' }],
    ['call', { toolCalls: [call('note', { text: '☃' })] }],
  ])('is not sent the %s again that it stopped', async (_, reply) => {
    const mock = await provider('anthropic', filtering({ ...reply, finish: 'content-filter' }));
    const chat = await conversation({ model: mock.model, tools });
    await chat.wake('I am Ann');
    expect(await chat.wake('Draw')).toMatchObject({ status: 'error' });
    await expectToGoOn(chat, mock, /left out/);
    expect([mock.requests.at(-1).view.text, mock.refusals()]).toEqual([expect.stringContaining('I am Ann'), []]);
  });

  test('costs one turn if it objects to what it let through before', async () => {
    const mock = await provider('anthropic', filtering('A ☃'));
    const chat = await conversation({ model: mock.model });
    for (const prompt of ['I am Ann', 'Draw']) await chat.wake(prompt);
    expect(await chat.wake('More')).toMatchObject({ status: 'error' });
    await expectToGoOn(chat, mock, /whole conversation/);
  });
});

describe('a failure that does not say that the messages are its cause', () => {
  test.each([
    ...[403, 404, 406, 424, 451, 502, 504].map((code) => [code, 'Blocked'] as const),
    [400, '{"error":{"message":"Cannot read: your credit balance is 5"}}'] as const,
    [400, '{"error":{"message":"Cannot read: the context window is open"}}'] as const,
  ])('HTTP %s (%s) for one prompt does not stop the turns after it', async (code, body) => {
    const mock = await provider('vllm', ({ view }) => (view.text.includes('☃') ? status(code, body) : 'Yes'));
    const chat = await conversation({ model: mock.model, settings });
    await chat.wake('I am Ann');
    expect(await chat.wake('☃')).toMatchObject({ status: 'error' });
    await expectToGoOn(chat, mock, /message 3 .*left out/);
  });

  test.each([
    ['a 500', { error: 'server' }],
    ['silence', { text: '' }],
  ])("%s after the model's own reply costs one turn", async (_, failure) => {
    const mock = await provider(
      'vllm',
      ({ view }, index) => (index === 0 ? '☃' : view.text.includes('☃') ? failure : 'Yes') as MockReply,
    );
    const chat = await conversation({ model: mock.model, settings });
    await chat.wake('Draw');
    expect(await chat.wake('More')).toMatchObject({ status: 'error' });
    await expectToGoOn(chat, mock, /whole conversation/);
  });

  test.each(times(8, (index) => index + 2))('an outage that ends after %s requests loses nothing', async (length) => {
    const mock = await provider('vllm', (_, index) => (index > 0 && index <= length ? { error: 'server' } : 'Yes'));
    const chat = await conversation({ model: mock.model, settings });
    for (const prompt of ['I am Ann', 'First', 'Second', 'Third']) await chat.wake(prompt);
    expect(await chat.wake('Last')).toMatchObject({ status: 'done' });
    expect(mock.requests.at(-1).view.text).toMatch(/I am Ann[^]*First[^]*Second[^]*Third/);
  });
});

test.each([400, 500])('a summary that is met with HTTP %s is put off, and loses nothing', async (code) => {
  const mock = await provider('vllm', ({ view }) =>
    view.text.includes('Summarise') ? status(code) : { text: 'Yes', usage: { input: 5000 } },
  );
  const chat = await conversation({ model: mock.model, settings, compaction: { atTokens: 1000, keepSteps: 1 } });
  for (const prompt of ['I am Ann', 'More']) await chat.wake(prompt);
  for (const prompt of ['There?', 'Sure?'])
    expect(await chat.wake(prompt)).toMatchObject({ status: 'done', warnings: warningOf(/compaction was put off/) });
  expect(mock.requests.at(-1).view.text).toContain('I am Ann');
});

test.each([
  ['too large', words(3000)],
  ['refused', '☃'],
])('a prompt that is %s after its summary ends its turn, and then it alone is left out', async (_, prompt) => {
  const mock = await provider(
    'vllm',
    ({ view }, index) =>
      view.text.includes('Summarise') ? 'Ann' : { text: 'Yes', usage: { input: index ? 9 : 1500 } },
    { contextTokens: 2000, refuse: (body) => (JSON.stringify(body).includes('☃') ? 'No' : undefined) },
  );
  const chat = await conversation({ model: mock.model, settings, compaction: { atTokens: 1000, keepSteps: 0 } });
  await chat.wake('I am Ann');
  expect(await chat.wake(prompt)).toMatchObject({ status: 'error' });
  await expectToGoOn(chat, mock, /message 3 .*left out/);
  expect(mock.requests.at(-1).view.text).toMatch(/which you wrote:\s+Ann/);
});

test("the cap that a provider's package chose is lowered too", async () => {
  const refuse = ({ max_tokens: cap }) =>
    cap > 4096 ? `max_tokens: ${cap} > 4096, which is the maximum allowed number of output tokens` : undefined;
  const mock = await provider('anthropic', ['Hi'], { refuse });
  expect(await (await conversation({ model: mock.model })).wake('Go')).toMatchObject({ status: 'done' });
});
