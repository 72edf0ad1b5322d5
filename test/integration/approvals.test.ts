import { expect, jest, test } from '@jest/globals';
import { z } from 'zod';
import { suspend } from 'coppice';
import { call, caller, scripted, task, times, toolOf, woken } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';

const gated = (execute, options = {}) => toolOf(execute, { needsApproval: true, ...options });

test('a suspended handle goes on through its answer, and through nothing else', async () => {
  const vault = toolOf((_, ctx) =>
    ctx.answer?.ok ? 'secret-token' : suspend({ kind: 'approval', prompt: 'Open it?' }),
  );
  const { coppice } = await harness({ agents: [caller('asker', [call('vault')], { tools: { vault } })] });
  const { tree, handle } = await woken(coppice, 'asker');
  const { status, pending } = await handle.wait();
  expect([status, pending.kind, pending.prompt]).toEqual(['pending', 'approval', 'Open it?']);
  await handle.post({ text: 'no answer' });
  expect(await handle.snapshot()).toMatchObject({ state: 'suspended', pendingReq: { id: pending.id } });

  expect(await tree.resume({ id: pending.id, ok: true })).toMatchObject({ status: 'done', text: 'secret-token' });
  expect(await handle.wait()).toMatchObject({ status: 'done', turn: 1, turns: 2 });
  expect(await handle.snapshot()).toMatchObject({ state: 'idle', pendingReq: null, toolCallsTotal: 1 });
});

test('of two siblings that wait, only the approved one runs its tool', async () => {
  const pay = jest.fn(({ to }: any) => `paid ${to}`);
  const script = ({ prompt, results }) => results[0] ?? { toolCalls: [call('pay', { to: prompt })] };
  const clerk = scripted('clerk', script, { tools: { pay: gated(pay) } });
  const { coppice } = await harness({
    agents: [caller('lead', [task('clerk', 'ann'), task('clerk', 'bo')], { team: [clerk] })],
  });
  const { tree, handle } = await woken(coppice, 'lead');
  await handle.wait();
  const [first, second] = await tree.requests();
  expect([first.tool.input, second.tool.input]).toEqual([{ to: 'ann' }, { to: 'bo' }]);

  expect(await tree.resume({ id: second.id, ok: true })).toMatchObject({
    status: 'pending',
    pending: { id: first.id },
  });
  const { text } = await tree.resume({ id: first.id, ok: false, reason: 'not today' });
  expect(text).toBe('The request was declined: not today | paid bo');
  expect(pay.mock.calls.map(([input]) => input)).toEqual([{ to: 'bo' }]);
});

test('an invented id and a second answer are refused, and nothing runs twice', async () => {
  const pay = jest.fn(() => 'paid');
  const { coppice } = await harness({ agents: [caller('clerk', [call('pay')], { tools: { pay: gated(pay) } })] });
  const { tree, handle } = await woken(coppice, 'clerk');
  const { id } = (await handle.wait()).pending;
  for (const invented of ['req-1', `${id}0`]) {
    expect(await tree.answer({ id: invented, ok: true })).toMatchObject({
      ok: false,
      error: expect.stringContaining(invented),
    });
  }
  expect((await handle.snapshot()).state).toBe('suspended');
  const replies = await Promise.all([tree.answer({ id, ok: true }), tree.answer({ id, ok: true })]);
  expect(replies.map(({ ok }) => ok).sort()).toEqual([false, true]);
  expect((await handle.wait()).text).toBe('paid');
  expect(pay).toHaveBeenCalledTimes(1);
});

test('a request three levels down is listed and answered at the root, with its exact input', async () => {
  const input = { body: 'x'.repeat(20_000) };
  const leaf = caller('leaf', [call('send', input)], {
    tools: { send: gated(({ body }, ctx) => `${body.length} ${ctx.context.tenant}`) },
  });
  const top = caller('top', [task('middle')], { team: [caller('middle', [task('leaf')], { team: [leaf] })] });
  const { coppice } = await harness({ agents: [top] });
  const { pending, tree: id } = await coppice.run('top', 'go', { context: { tenant: 'acme' } });
  const tree = coppice.tree(id);
  expect(pending).toMatchObject({ handle: 'root/top.1/middle.1/leaf.1', tool: { name: 'send', input } });
  expect(await tree.requests()).toEqual([pending]);
  expect((await tree.list()).map(({ state }) => state)).toEqual(times(4, () => 'suspended'));
  expect(await tree.resume({ id: pending.id, ok: true })).toMatchObject({
    status: 'done',
    text: '20000 acme',
    totalTokens: 120,
  });
  expect(JSON.stringify(leaf.model.calls[0].messages)).not.toContain('acme');
});

test('calls that share an id each have their own request, key and result', async () => {
  const keys = new Set();
  const pay = gated(({ n }, ctx) => keys.add(ctx.idempotencyKey) && `paid ${n}`);
  const calls = times(2, (n) => ({ ...call('pay', { n }), id: 'call_0' }));
  const { coppice } = await harness({ agents: [caller('clerk', calls, { tools: { pay } })] });
  const { tree, handle } = await woken(coppice, 'clerk');
  await handle.wait();
  for (const { id } of await tree.requests()) await tree.answer({ id, ok: true });
  expect([(await handle.wait()).text, keys.size]).toEqual(['paid 0 | paid 1', 2]);
});

test('what runs is what was shown, even with a default that differs on each parse', async () => {
  let parses = 0;
  const inputSchema = z.object({ ref: z.number().default(() => ++parses) });
  const pay = gated(({ ref }) => `paid ${ref}`, { inputSchema });
  const { coppice } = await harness({ agents: [caller('clerk', [call('pay')], { tools: { pay } })] });
  const { tree, pending } = await coppice.run('clerk', 'go');
  expect((await coppice.tree(tree).resume({ id: pending.id, ok: true })).text).toBe(`paid ${pending.tool.input.ref}`);
});

test('an expired request declines the call, and refuses a late answer', async () => {
  const seen = [];
  const tools = { pay: gated(() => 'paid', { approvalTimeoutMs: 1500 }) };
  const { coppice } = await harness({
    agents: [caller('clerk', [call('pay')], { tools, waitFor: (request) => void seen.push(request) })],
  });
  const { tree, handle } = await woken(coppice, 'clerk');
  await until(async () => (await handle.wait()).status === 'done');
  expect((await handle.wait()).text).toContain('expired');
  expect((await tree.answer({ id: seen[0].id, ok: true })).ok).toBe(false);
});

test('waitFor sees a request nearest agent first, and an answer from it means no pending result', async () => {
  const seen = [];
  const ask = toolOf((_, ctx) => ctx.answer?.data ?? suspend({ kind: 'input', prompt: 'Colour?' }));
  const leaf = caller('leaf', [call('ask')], { tools: { ask }, waitFor: () => void seen.push('leaf') });
  const waitFor = ({ prompt }) => seen.push(`top: ${prompt}`) && { ok: true, data: 'green' };
  const { coppice } = await harness({ agents: [caller('top', [task('leaf')], { team: [leaf], waitFor })] });
  expect(await coppice.run('top', 'go')).toMatchObject({ status: 'done', text: 'green' });
  expect(seen).toEqual(['leaf', 'top: Colour?']);
});

test('a suspended handle gives up its slot, and queues for one again when answered', async () => {
  const { opened, open } = gate();
  const pay = jest.fn(() => 'paid');
  const agents = [
    caller('clerk', [call('pay')], { tools: { pay: gated(pay) } }),
    scripted('slow', () => opened.then(() => 'ok')),
  ];
  const { coppice } = await harness({ agents });
  const { tree, handle } = await woken(coppice, 'clerk', { budget: { maxConcurrent: 1 } });
  const { pending } = await handle.wait();
  await (await tree.spawn('slow')).wake('go');
  await tree.answer({ id: pending.id, ok: true });
  expect([(await handle.snapshot()).state, pay.mock.calls.length]).toEqual(['suspended', 0]);
  open();
  expect((await handle.wait()).text).toBe('paid');
});
