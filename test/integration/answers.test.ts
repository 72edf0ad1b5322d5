// Who gets to see an answer, and how often a call may ask.
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { agent, suspend } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import Database from 'libsql';
import { call, caller, toolOf } from '../support/agents.ts';
import { harness } from '../support/harness.ts';

const tell = (_, { answer }) => `ran with ${answer?.by ?? 'no answer'}`;
const tools = {
  plain: toolOf(tell),
  gated: toolOf(tell, { needsApproval: true }),
  gatedIf: toolOf(tell, { needsApproval: ({ large }: any) => large === true }),
  wipe: toolOf((input, ctx) => (ctx.answer?.ok ? tell(input, ctx) : suspend({ prompt: 'Wipe?' }))),
};
const QUESTIONS = { ticket: { kind: 'input', prompt: 'Ticket?' }, approval: { prompt: 'Allow?' } };
const hook = (whose) => jest.fn(({ input }: any) => input[whose] && suspend(QUESTIONS[input[whose]]));
const [agentHook, workerHook] = [hook('agent'), hook('worker')];
const afterTool = jest.fn((_, ctx: any) => void ctx);

/** Its prompt is the call to make. */
const clerk = agent('clerk', {
  does: 'calls',
  model: scriptedModel(({ prompt, results }) => results[0] ?? { toolCalls: [JSON.parse(prompt)] }),
  tools,
  beforeTool: agentHook,
  afterTool,
});

const nag = jest.fn(() => suspend({ prompt: 'Again?' }));
const waitFor = jest.fn(() => ({ ok: true }));
const nagger = caller('nagger', [call('nag')], { tools: { nag: toolOf(nag) }, waitFor, budget: { maxToolCalls: 1 } });

let h;
beforeAll(async () => void (h = await harness({ agents: [clerk, nagger], beforeTool: workerHook, keep: true })));
afterAll(() => h?.close());

/** Leaves of each stored plan the fields that 0.1.0 wrote. */
function asReleased(store = h.store) {
  const db = new Database(store, { timeout: 5000 });
  const fields = ['input', 'shown', 'questions'].map((field) => `'${field}', body -> '$.plan.${field}'`);
  db.exec(`UPDATE entries SET body = json_set(body, '$.plan', json_object(${fields})) WHERE body -> '$.plan' NOT NULL`);
  db.close();
}

/** Approves every request, and signs each answer with the request's prompt. */
async function approveAll(toolCall, afterFirstRequest = () => {}) {
  jest.clearAllMocks();
  let result = await h.coppice.run('clerk', JSON.stringify(toolCall));
  afterFirstRequest();
  const asked = [];
  while (result.pending) {
    const { id, prompt } = result.pending;
    asked.push(prompt);
    result = await h.coppice.tree(result.tree).resume({ id, ok: true, by: prompt });
  }
  return { asked, text: result.text };
}

describe.each([
  ['a call', undefined],
  ['a call that 0.1.0 left suspended', asReleased],
])('the tool of %s', (_, afterFirstRequest) => {
  test.each([
    ["asks its own question after a hook's", call('wipe', { agent: 'ticket' }), ['Ticket?', 'Wipe?'], 'Wipe?'],
    ["does not get a hook's approval", call('plain', { worker: 'approval' }), ['Allow?'], 'no answer'],
    ['gets no approval that it did not want', call('gatedIf', { agent: 'approval' }), ['Allow?'], 'no answer'],
    ['gets the answer to its own suspend', call('wipe'), ['Wipe?'], 'Wipe?'],
    ['gets its own approval', call('gated', { agent: 'ticket' }), ['Ticket?', 'Run gated?'], 'Run gated?'],
    [
      "gets an approval that is a hook's too",
      call('gatedIf', { agent: 'approval', large: true }),
      ['Allow?'],
      'Allow?',
    ],
    [
      "keeps that approval while a hook's other question is answered",
      call('gated', { worker: 'approval', agent: 'ticket' }),
      ['Allow?', 'Ticket?'],
      'Allow?',
    ],
  ])('%s', async (_, toolCall, asked, answer) => {
    expect(await approveAll(toolCall, afterFirstRequest)).toEqual({ asked, text: `ran with ${answer}` });
    expect([agentHook.mock.calls.length, workerHook.mock.calls.length]).toEqual([1, 1]);
    expect(afterTool.mock.calls.map(([, ctx]) => ctx.answer.by)).toEqual([asked.at(-1)]);
  });
});

test('with no hooks, a call that 0.1.0 left suspended gets its approval, and needsApproval is not asked again', async () => {
  const needsApproval = jest.fn().mockReturnValueOnce(true);
  const tools = { pay: toolOf(tell, { needsApproval }) };
  const { coppice, store } = await harness({ agents: [caller('payer', [call('pay')], { tools })] });
  const { tree, pending } = await coppice.run('payer', 'go');
  asReleased(store);
  expect(await coppice.tree(tree).resume({ id: pending.id, ok: true, by: 'Ann' })).toMatchObject({
    text: 'ran with Ann',
  });
  expect(needsApproval).toHaveBeenCalledTimes(1);
});

test('a call that asks without end gets an error result after 20 requests', async () => {
  const tree = await h.coppice.start({ agent: 'nagger', prompt: 'go' });
  const result = await tree.wait({ timeoutMs: 40_000 });
  await tree.close({ force: true });
  expect(result).toMatchObject({ status: 'done', text: expect.stringMatching(/at most 20 times/) });
  expect([waitFor.mock.calls.length, nag.mock.calls.length]).toEqual([20, 21]);
});
