import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { afterEach, expect, test } from '@jest/globals';
import { agent, tool } from 'coppice';
import { z } from 'zod';
import { harness } from '../support/harness.ts';

const { COPPICE_LIVE_URL: baseURL, COPPICE_LIVE_MODEL: modelId, COPPICE_LIVE_KEY: apiKey } = process.env;
const model = createOpenAICompatible({ name: 'live', baseURL, apiKey, includeUsage: true })(modelId);
const common = { settings: { temperature: 0, maxOutputTokens: 1024 }, idleTimeoutMs: 900_000 };

const contextTokens = Number(process.env.COPPICE_LIVE_CONTEXT ?? 1024);

let h, tree;

async function ask(top, prompt) {
  h = await harness({ agents: [top], model, heartbeatMs: 5000, keep: true });
  tree = await h.coppice.start({ budget: { maxTokens: 30_000 } });
  const handle = await tree.spawn(top.name);
  await handle.wake(prompt);
  return handle.wait();
}

// Whether a failure is the model's or Coppice's shows only in what was said.
afterEach(async () => {
  try {
    for (const { id, usageByModel } of (await tree.list()).slice(1)) {
      const lines = [usageByModel, ...(await tree.handle(id).transcript())].map((each) => JSON.stringify(each));
      process.stdout.write(`${id}\n  ${lines.join('\n  ')}\n`);
    }
    await tree.close({ force: true });
  } finally {
    await h?.close();
  }
});

test('a gated tool runs once, after its approval, and the model reports its result', async () => {
  const refunds = [];
  const refund = tool({
    description: 'Refund an order',
    inputSchema: z.object({ order: z.number() }),
    needsApproval: true,
    execute: (input) => (refunds.push(input), 'Refunded. The receipt number is 4821.'),
  });
  const billing = agent('billing', { ...common, does: 'handles refunds', tools: { refund } });

  const asked = await ask(billing, 'Refund order 17 and tell me the receipt number.');
  expect(asked).toMatchObject({ status: 'pending', pending: { tool: { name: 'refund', input: { order: 17 } } } });
  expect(refunds).toEqual([]);

  const result = await tree.resume({ id: asked.pending.id, ok: true });
  expect(result).toMatchObject({ status: 'done', text: expect.stringContaining('4821') });
  expect(refunds).toEqual([{ order: 17 }]);
});

test('an agent delegates, and reports what only its child knows', async () => {
  const keeper = agent('keeper', {
    ...common,
    does: 'knows the room of the meeting',
    instructions: 'The meeting is in room 7319. Whatever you are asked, say so in one sentence.',
  });
  const manager = agent('manager', { ...common, does: 'answers questions', team: [keeper] });

  const result = await ask(manager, 'Give the agent keeper this task: "Which room is the meeting in?"');
  expect(result).toMatchObject({ status: 'done', text: expect.stringContaining('7319') });
  const [root, , child] = await tree.list();
  expect(child).toMatchObject({ def: 'keeper', state: 'closed' });
  expect(root.usageTotal).toBe(result.totalTokens);
});

test("a conversation goes on as a result, a prompt and then the whole of it outgrow the model's context", async () => {
  /** Each sentence has about ten tokens. */
  const filler = (tokens) =>
    Array.from({ length: tokens / 10 }, (_, line) => `Shelf ${line} was checked today.`).join(' ');
  const read_log = tool({
    description: 'Read the log of an order',
    inputSchema: z.object({ order: z.number() }),
    execute: () => `${filler(3 * contextTokens)} The receipt number is 4821.`,
  });
  const settings = { temperature: 0, maxOutputTokens: 96 };
  const clerk = agent('clerk', { ...common, settings, does: 'reads logs', tools: { read_log } });

  const read = await ask(clerk, 'Read the log of order 17 and tell me the receipt number.');
  expect(read).toMatchObject({ status: 'done', text: expect.stringContaining('4821') });
  expect(read.warnings.join()).toContain('results were shortened');

  const handle = tree.handle(read.handle);
  const turn = async (prompt) => handle.wait({ turn: (await handle.wake(prompt)).turn });
  expect(await turn(filler(2 * contextTokens))).toMatchObject({
    status: 'error',
    error: expect.stringContaining('context'),
  });

  const warnings = [];
  for (const room of [7311, 7312, 7313, 7314, 7315]) {
    const result = await turn(
      `${filler(contextTokens / 4)} The meeting is in room ${room}. Which room is the meeting in?`,
    );
    expect(result).toMatchObject({ status: 'done', text: expect.stringContaining(`${room}`) });
    warnings.push(...(result.warnings ?? []));
  }
  expect(warnings.join()).toMatch(/no model accepted.*oldest messages were left out/);
});
