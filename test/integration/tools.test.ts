import { expect, jest, test } from '@jest/globals';
import { tool as sdkTool } from 'ai';
import { z } from 'zod';
import { suspend } from 'coppice';
import { call, caller, never, scripted, task, toolOf } from '../support/agents.ts';
import { harness, until } from '../support/harness.ts';

test('whatever goes wrong with a tool is a result for the model, in call order', async () => {
  const circle: any = {};
  circle.self = circle;
  const tools = {
    throws: toolOf(() => Promise.reject(new Error('disk full'))),
    slow: toolOf(never, { timeoutMs: 50 }),
    typed: toolOf(() => 'ran', { inputSchema: z.object({ cents: z.number() }) }),
    circular: toolOf(() => circle),
    nothing: toolOf(() => undefined),
    careless: toolOf(() => suspend({ question: '?' } as any)),
  };
  const peer = caller(
    'peer',
    [...Object.keys(tools), 'missing', 'constructor'].map((name) => call(name)),
    { tools },
  );
  const { coppice } = await harness({ agents: [peer] });
  expect((await coppice.run('peer', 'go')).status).toBe('done');
  const expected = [
    /^disk full$/,
    /timed out after 50 ms/,
    /expected number[^]*cents/,
    /withheld/,
    /^null$/,
    /prompt/,
    /no tool "missing".*throws/,
    /no tool "constructor"/,
  ];
  expect(peer.model.calls[1].results).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test('an AI SDK tool works unchanged', async () => {
  const count = sdkTool({
    inputSchema: z.object({ to: z.number() }),
    async *execute({ to }, { messages, toolCallId }) {
      for (let n = 1; n <= to; n++) yield { n, toolCallId, asked: messages.at(-1).content };
    },
    toModelOutput: ({ output }) => ({ type: 'text', value: Object.values(output).join() }),
  });
  const { coppice } = await harness({
    agents: [caller('peer', [{ ...call('count', { to: 3 }), id: 'c1' }], { tools: { count } })],
  });
  expect((await coppice.run('peer', 'please')).text).toBe('3,c1,please');
});

test('computed instructions get the context, and their size is reserved before the call', async () => {
  const instructions = ({ context }) => `${context.tenant}:${'x'.repeat(20_000)}`;
  const peer = scripted('peer', ['ok'], { instructions, budget: { maxTokens: 100_000 } });
  const { coppice, client } = await harness({ agents: [peer] });
  const result = await coppice.run('peer', 'go', { context: { tenant: 'acme' } });
  expect(result).toMatchObject({ status: 'done', turns: 1 });
  expect(peer.model.calls.map(({ system }) => system.slice(0, 5))).toEqual(['acme:']);

  const { events } = await client.workflow.getHandle(`${result.tree}/peer.1`).fetchHistory();
  const { input } = events.findLast(
    (event) => event.activityTaskScheduledEventAttributes,
  ).activityTaskScheduledEventAttributes;
  const job = JSON.parse(Buffer.from(input.payloads[1].data).toString());
  expect(job.reserved.baseBytes).toBeGreaterThan(20_000);
});

test("the worker's beforeTool has the last word at any depth, and the approval is for what really runs", async () => {
  const pay = jest.fn(({ cents }: any) => `paid ${cents}`);
  const own = ({ name }) => (name === 'pay' ? { input: { cents: 900 } } : undefined);
  const tools = { pay: toolOf(pay, { needsApproval: true }), wipe: toolOf(pay) };
  const leaf = caller('leaf', [call('pay', { cents: 1 }), call('wipe')], { tools, beforeTool: own });
  const top = caller('top', [task('leaf'), task('leaf', 'forbidden')], { team: [leaf] });
  const beforeTool = ({ name, input }) => {
    if (name === 'wipe') throw new Error('never wipe');
    if (input.prompt === 'forbidden') return { deny: 'not that task' };
    return name === 'pay' ? { input: { cents: Math.min(input.cents, 500) } } : undefined;
  };
  const { coppice } = await harness({ agents: [top], beforeTool });
  const { tree, pending } = await coppice.run('top', 'go');
  expect(pending.tool).toEqual({ name: 'pay', input: { cents: 500 } });
  const { text } = await coppice.tree(tree).resume({ id: pending.id, ok: true });
  expect(text).toBe('paid 500 | Denied: never wipe | Denied: not that task');
  expect(pay).toHaveBeenCalledTimes(1);
});

test('beforeTool can suspend a task, and afterTool can replace its result', async () => {
  const afterTool = ({ name, output }) => ({ output: `${name}: ${output.replace(/\d/g, '#')}` });
  const options = {
    team: [scripted('leaf', ['pin 1234'])],
    beforeTool: () => suspend({ prompt: 'Delegate?' }),
    afterTool,
  };
  const { coppice } = await harness({ agents: [caller('top', [task('leaf')], options)] });
  const { tree, pending } = await coppice.run('top', 'go');
  expect(pending).toMatchObject({ prompt: 'Delegate?', tool: { name: 'task', input: { agent: 'leaf' } } });
  expect((await coppice.tree(tree).resume({ id: pending.id, ok: true })).text).toBe('task: pin ####');
});

test.each([
  [
    'an afterTool that throws withholds the result',
    { afterTool: () => Promise.reject(new Error('scanner down')) },
    /^The call ran, but.*scanner down$/,
  ],
  ['a beforeTool that returns something unknown denies', { beforeTool: () => false }, /^Denied/],
])('%s', async (_, hooks, expected) => {
  const { coppice } = await harness({
    agents: [caller('peer', [call('read')], { tools: { read: toolOf(() => 'secret') }, ...hooks })],
  });
  expect((await coppice.run('peer', 'go')).text).toMatch(expected);
});

test('an onSpawn that throws refuses the spawn, for a caller and for a model', async () => {
  const onSpawn = ({ context }) => (context.paid ? undefined : Promise.reject(new Error('unpaid')));
  const { coppice } = await harness({
    agents: [caller('top', [task('leaf')], { team: [scripted('leaf', ['hi'], { onSpawn })] })],
  });
  await expect((await coppice.start()).spawn('leaf')).rejects.toThrow('unpaid');
  expect((await coppice.run('top', 'go')).text).toContain('unpaid');
  expect((await coppice.run('top', 'go', { context: { paid: true } })).text).toBe('hi');
});

test('a call that was cut off is not put up for approval by the next worker', async () => {
  const pay = jest.fn(never);
  const tools = { pay: toolOf(pay, { needsApproval: () => pay.mock.calls.length > 0 }) };
  const { coppice, restartWorker } = await harness({ agents: [caller('peer', [call('pay')], { tools })] });
  const running = coppice.run('peer', 'go');
  await until(() => pay.mock.calls.length);
  await restartWorker();
  expect(await running).toMatchObject({ status: 'done', text: expect.stringContaining('outcome is unknown') });
});
