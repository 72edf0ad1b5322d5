// The parts of an agent that are functions of ctx, when they fail.
import { describe, expect, jest, test } from '@jest/globals';
import { scriptedModel } from 'coppice/testing';
import { call, toolOf } from '../support/agents.ts';
import { mcpFixtures } from '../support/mcp-fixtures.ts';
import { conversation } from '../support/serverless.ts';

const { oldServer } = mcpFixtures();
const KEY = 'sk-live-4f9c2e7a1b8d6035';
const hello = () => scriptedModel(({ tools }) => `Hello ${tools}`.trim());
const using = (name) => scriptedModel(({ results }) => results[0] ?? { toolCalls: [call(name)] });
/** Throws on the calls of these numbers. */
function flaky(value, ...failing) {
  const ask = jest.fn(async () => {
    if (failing.includes(ask.mock.calls.length)) throw new Error(`connect ECONNREFUSED for ${KEY}`);
    return value;
  });
  return ask;
}

describe.each([
  ['instructions', 'Be brief.'],
  ['model', hello()],
  ['fallback', []],
  ['tools', {}],
  ['mcp', undefined],
])('%s', (option, value) => {
  test('is asked again after a failure, at no cost', async () => {
    const chat = await conversation({ model: hello(), [option]: flaky(value, 1, 2) });
    expect(await chat.wake('Go')).toMatchObject({ status: 'done', totalTokens: 20 });
    expect(chat.waits).toHaveLength(2);
  });

  test('ends the turn if it keeps failing, with its name and without a key, and the next wake works', async () => {
    const chat = await conversation({ model: hello(), settings: { maxRetries: 1 }, [option]: flaky(value, 1, 2) });
    expect((await chat.wake('Go')).error).toBe(`the agent's ${option} failed: connect ECONNREFUSED for [hidden]`);
    expect(await chat.wake('Again')).toMatchObject({ status: 'done' });
  });
});

test.each([
  ['a string for a model', { model: () => 'gpt-5' }, /model: expected an AI SDK model object/],
  ['no model', { model: () => undefined }, /model: expected/],
  ['a misspelt approval', { tools: () => ({ pay: { ...toolOf(() => 1), needApproval: true } }) }, /needApproval/],
  ['an illegal tool name', { tools: () => ({ 'a.b': toolOf(() => 1) }) }, /tool name "a\.b"/],
  ['a server with no address', { mcp: () => ({ crm: { headers: { key: KEY } } }) }, /"crm": expected/],
  [
    'an error that says it will not pass',
    { model: () => Promise.reject(Object.assign(new Error('no such tenant'), { isRetryable: false })) },
    /no such tenant/,
  ],
])('%s ends the turn at once', async (_, options, cause) => {
  const chat = await conversation({ model: hello(), ...options });
  expect([(await chat.wake('Go')).error, chat.waits]).toEqual([expect.stringMatching(cause), []]);
});

test('a call waits for a tools function that is away for a moment', async () => {
  const tools = flaky({ look: toolOf(() => 'seen'), hidden: undefined }, 2);
  expect(await (await conversation({ model: using('look'), tools })).wake('Go')).toMatchObject({ text: 'seen' });
});

test('a tool that the context no longer gives is not run, though it was approved', async () => {
  const execute = jest.fn();
  let isAllowed = true;
  const tools = () => (isAllowed ? { pay: toolOf(execute, { needsApproval: true }) } : {});
  const chat = await conversation({ model: using('pay'), tools });
  await chat.wake('Go');
  isAllowed = false;
  expect([(await chat.approve()).text, execute.mock.calls]).toEqual([expect.stringContaining('no tool "pay"'), []]);
});

describe('an MCP server that answers 503', () => {
  async function away(times) {
    const server = await oldServer();
    server.intercept = (_, response) => times-- > 0 && response.writeHead(503).end();
    return server;
  }

  test('is waited for', async () => {
    const chat = await conversation({ model: hello(), mcp: { crm: { url: (await away(2)).url } } });
    expect(await chat.wake('Go')).toMatchObject({ status: 'done', text: 'Hello crm__session' });
    expect(chat.waits.length).toBeGreaterThan(0);
  });

  test('is left out with a warning if it is optional', async () => {
    const chat = await conversation({ model: hello(), mcp: { crm: { url: (await away(99)).url, optional: true } } });
    const warnings = [expect.stringMatching(/"crm" was left out.*503/)];
    expect(await chat.wake('Go')).toMatchObject({ status: 'done', text: 'Hello', warnings });
    expect([chat.waits, chat.logged]).toEqual([[], warnings]);
  });
});
