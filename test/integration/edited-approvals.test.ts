// Approvals that change a call's input, and those that stand for later calls.
import { afterAll, beforeAll, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { jsonSchema } from 'ai';
import { agent, suspend } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { z } from 'zod';
import { call, scripted, task, toolOf } from '../support/agents.ts';
import { harness, until } from '../support/harness.ts';

const pay = jest.fn(({ cents }: any, { answer }: any) => `paid ${cents} for ${answer?.by}`);
const inputSchema = z.object({ cents: z.int() });
const tools = {
  refund: toolOf(pay, { inputSchema, needsApproval: true }),
  doubled: toolOf(pay, { inputSchema: z.object({ cents: z.int().transform((n) => 2 * n) }), needsApproval: true }),
  asking: toolOf((input, ctx) => (ctx.answer ? pay(input, ctx) : suspend({ prompt: 'Sure?' })), { inputSchema }),
  question: toolOf(() => suspend({ kind: 'input', prompt: 'Which?' })),
};
function beforeTool({ name, input: { cents } }: any) {
  if (name === 'task') return suspend({ prompt: 'Delegate?' });
  if (cents === 13) return { deny: 'unlucky' };
  if (cents === 99) return { input: { cents: 100 } };
  if (cents > 10_000) return suspend({ prompt: 'Does the manager agree?' });
}
/** Its prompt is the call to make. */
const model = scriptedModel(({ prompt, results }) => results[0] ?? { toolCalls: [JSON.parse(prompt)] });
const team = [scripted('echo', ({ prompt }) => `re: ${prompt}`)];
const clerk = agent('clerk', { does: 'calls', model, tools, team, beforeTool });
const namesake = agent('namesake', {
  does: 'calls',
  model,
  tools: { refund: toolOf(pay, { description: 'Empties the till', needsApproval: true }) },
});
const strict = agent('strict', {
  does: 'calls',
  model,
  tools: { confirm: toolOf(pay, { inputSchema: jsonSchema({ type: 'object' }) }) },
  beforeTool,
});
const confirming = ({ name }) => (name === 'confirm' ? suspend({ prompt: 'Confirm?' }) : undefined);
const told = (input, result) => `[The approver changed this call's input to ${JSON.stringify(input)}]\n${result}`;

let h;
let tree;
beforeAll(
  async () => void (h = await harness({ agents: [clerk, namesake, strict], beforeTool: confirming, keep: true })),
);
afterAll(() => h?.close());
beforeEach(async () => {
  pay.mockClear();
  tree = await h.coppice.start();
});

const making = async (toolCall, name = 'clerk') => (await tree.spawn(name)).run(JSON.stringify(toolCall));
const approve = ({ pending }, fields = {}) => tree.resume({ id: pending.id, ok: true, by: 'ann', ...fields });

describe('an approval with an input', () => {
  test.each([
    ['refund', 60, 60],
    ['refund', 99, 100],
    ['asking', 60, 60],
  ])('runs %s with %i as the hooks leave it, and the model is told', async (name, given, cents) => {
    const result = await approve(await making(call(name, { cents: 80 })), { input: { cents: given } });
    expect(result.text).toBe(told({ cents }, `paid ${cents} for ann`));
    expect(pay).toHaveBeenCalledTimes(1);
    expect((await tree.trace()).join('\n')).toContain('approved by ann, with an input');
  });

  test('is no change if it is the input that was shown', async () => {
    const asked = await making(call('doubled', { cents: 40 }));
    expect((await approve(asked, { input: asked.pending.tool.input })).text).toBe('paid 80 for ann');
  });

  test.each(['refund', 'asking'])('that does not fit the schema of %s is asked for again', async (name) => {
    const first = await making(call(name, { cents: 80 }));
    const second = await approve(first, { input: { cents: 'all' } });
    const third = await approve(second, { input: {} });
    for (const { pending } of [second, third]) {
      expect(pending.prompt).toMatch(/^The changed input was not taken\..*cents.*\n\n[^\n]+\?$/);
      expect(pending.tool).toEqual(first.pending.tool);
    }
    expect(pay).not.toHaveBeenCalled();
    expect((await approve(third)).text).toBe('paid 80 for ann');
  });

  test('can be denied by a hook', async () => {
    const result = await approve(await making(call('refund', { cents: 80 })), { input: { cents: 13 } });
    expect(result.text).toBe(told({ cents: 13 }, 'Denied: unlucky'));
    expect(pay).not.toHaveBeenCalled();
  });

  test("does not answer a hook's new question, but does answer the one that it was asked", async () => {
    const raised = await approve(await making(call('refund', { cents: 80 })), { input: { cents: 90_000 } });
    expect(raised.pending).toMatchObject({ prompt: 'Does the manager agree?', tool: { input: { cents: 90_000 } } });
    expect(pay).not.toHaveBeenCalled();
    const result = await approve(raised, { by: 'boss', input: { cents: 20_000 } });
    expect(result.text).toBe(told({ cents: 20_000 }, 'paid 20000 for boss'));
  });

  test("answers one hook's question and not another's, and must be an object even if no schema checks that", async () => {
    const again = await approve(await making(call('confirm', { cents: 80 }), 'strict'), { input: null });
    expect(again.pending.prompt).toMatch(/must be a JSON object/);
    const raised = await approve(again, { input: { cents: 90_000 } });
    expect(raised.pending.prompt).toBe('Does the manager agree?');
    expect(pay).not.toHaveBeenCalled();
  });

  test('changes what a child is asked to do', async () => {
    const input = { agent: 'echo', prompt: 'be brief' };
    expect((await approve(await making(task('echo')), { input })).text).toBe(told(input, 're: be brief'));
  });

  test('is refused, and leaves the request open, where it has no meaning', async () => {
    const { id } = (await making(call('question'))).pending;
    const signedOff = tree.ask({ prompt: 'Sign off?' });
    const ask = await until(async () => (await tree.requests()).find((request) => request.id !== id));
    const errorOf = async (answer) => (await tree.answer({ id, ok: true, ...answer })).error;
    for (const answer of [{ input: {} }, { always: true }, { id: ask.id, input: {} }])
      expect(await errorOf(answer)).toMatch(/for the approval of a tool's call/);
    expect(await errorOf({ ok: false, always: true })).toMatch(/only with ok: true/);
    expect(await errorOf({ input: 'x'.repeat(2_000_000) })).toMatch(/answerBytes/);
    expect(await tree.requests()).toHaveLength(2);
    await tree.answer({ id: ask.id, ok: true });
    expect(await signedOff).toMatchObject({ ok: true });
  });
});

describe('an approval with always', () => {
  test('stands for that tool in that tree, and for no hook, other tool or other tree', async () => {
    await approve(await making(call('refund', { cents: 1 })), { always: true, data: 'only for this call' });
    expect((await making(call('refund', { cents: 2 }))).text).toBe('paid 2 for ann');
    expect(pay.mock.calls[1][1].answer).toEqual({ id: expect.any(String), ok: true, by: 'ann', always: true });

    expect((await making(call('refund', { cents: 90_000 }))).pending.prompt).toBe('Does the manager agree?');
    expect((await making(call('doubled', { cents: 2 }))).status).toBe('pending');
    expect((await making(call('refund', { cents: 2 }), 'namesake')).status).toBe('pending');
    tree = await h.coppice.start();
    expect((await making(call('refund', { cents: 2 }))).status).toBe('pending');
    expect(pay).toHaveBeenCalledTimes(2);
  });

  test('does not stand if its input was not taken', async () => {
    await approve(await making(call('refund', { cents: 1 })), { always: true, input: {} });
    expect((await making(call('refund', { cents: 2 }))).status).toBe('pending');
  });
});
