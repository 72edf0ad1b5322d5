import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { agent } from 'coppice';
import { openActivities } from '../../activities/activities.ts';
import { scripted, toolOf } from '../support/agents.ts';

const noop = toolOf(() => 'ok');

test.each([
  ['an illegal name', 'a/b', {}, /a name is a letter/],
  ['a misspelt option', 'a', { instruction: 'x' }, /unknown option instruction; the options are.*instructions/],
  ['a model given as a string', 'a', { model: 'openai/gpt-5' }, /model object.*never a string/],
  ['a negative budget', 'a', { budget: { maxTokens: -1 } }, /maxTokens: expected a whole number from 0/],
  [
    'a misspelt budget field',
    'a',
    { budget: { max_tokens: 1 } },
    /unknown field max_tokens; the fields are.*maxTokens/,
  ],
  [
    'a tool without execute',
    'a',
    { tools: { t: { inputSchema: z.object({}) } } },
    /tools.t.execute: a tool needs an execute/,
  ],
  ['a misspelt needsApproval', 'a', { tools: { t: { ...noop, requiresApproval: true } } }, /use needsApproval/],
  ['an illegal tool name', 'a', { tools: { 'a.b': noop } }, /tool name "a.b"/],
  ['a tool named task beside a team', 'a', { tools: { task: noop }, team: [] }, /"task" is taken/],
  ['a team of names', 'a', { team: ['b'] }, /team.*agent/],
])('%s fails where the agent is defined', (_, name, options, cause) => {
  expect(() => agent(name, { does: 'things', ...(options as object) })).toThrow(cause);
});

test.each([
  [
    'two agents of one name',
    [scripted('a', [], { team: [scripted('b', [])] }), scripted('b', [])],
    /Two different agents are named "b"/,
  ],
  ['an agent without a model', [agent('a', { does: 'things' })], /agent "a": it has no model/],
  ['no agents', [], /agents/],
])('%s fail when the worker starts', async (_, agents, cause) => {
  await expect(openActivities({ agents }, ':memory:')).rejects.toThrow(cause);
});
