import { afterEach, expect, jest, test } from '@jest/globals';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { z } from 'zod';
import { agent, tool } from 'coppice';
import { scriptedModel, testKit, type TestKit, type TestKitOptions } from 'coppice/testing';
import { timeSkippingEnvironment } from '../../worker/server/time-skipping.ts';
import { until } from '../support/harness.ts';

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

// Each test starts a server of its own.
jest.setTimeout(180_000);

let kit: TestKit;
const start = async (options: TestKitOptions) => (kit = await testKit(options));
afterEach(() => kit?.close());

function billing(approvalTimeoutMs?: number) {
  const execute = jest.fn(({ cents }: { cents: number }) => `refunded ${cents}`);
  const inputSchema = z.object({ cents: z.number() });
  const refund = tool({ description: 'Refund', inputSchema, needsApproval: true, approvalTimeoutMs, execute });
  const model = scriptedModel(
    ({ results }) => results[0] ?? { toolCalls: [{ name: 'refund', input: { cents: 900 } }] },
  );
  return { agents: [agent('billing', { does: 'refunds', model, tools: { refund } })], model, execute };
}

async function suspendedHandle() {
  const tree = await kit.coppice.start();
  const handle = await tree.spawn('billing');
  await handle.wake('Refund it');
  const { status, pending } = await handle.wait();
  expect(status).toBe('pending');
  return { tree, handle, request: pending! };
}

test('the time-skipping server skips a month', async () => {
  const skipping = await timeSkippingEnvironment();
  try {
    await skipping.sleep(30 * DAY);
    expect(await skipping.currentTimeMs()).toBeGreaterThan(Date.now() + 29 * DAY);
  } finally {
    await skipping.teardown();
  }
}, 300_000);

test("the kit's client reads an allowance from the kit's store, in the month of its last call", async () => {
  const agents = [agent('echo', { does: 'echoes', model: scriptedModel(() => 'hi') })];
  await start({ agents, store: ':memory:', allowances: () => [{ id: 'acme', maxRequests: 9, per: 'month' }] });
  await kit.coppice.run('echo', 'one');
  await kit.skip(40 * DAY);
  await kit.coppice.run('echo', 'two');
  const { since, ...used } = await kit.coppice.allowance('acme');
  expect(used).toEqual({ usd: 0, tokens: 20, requests: 1 });
  expect(Date.parse(since!)).toBeGreaterThan(Date.now());
});

test('an approval given after 30 days and a deploy runs the tool once', async () => {
  const { agents, model, execute } = billing();
  await start({ agents });
  const { pending, tree } = await kit.coppice.run('billing', 'Refund it');

  const asked = await kit.env.currentTimeMs();
  await kit.skip(30 * DAY);
  await kit.restartWorker();
  expect((await kit.env.currentTimeMs()) - asked).toBeGreaterThanOrEqual(30 * DAY);
  expect(execute).not.toHaveBeenCalled();

  const result = await kit.coppice.tree(tree).resume({ id: pending!.id, ok: true });
  expect(result).toMatchObject({ status: 'done', text: 'refunded 900' });
  expect(execute.mock.calls.map(([input]) => input)).toEqual([{ cents: 900 }]);
  expect(model.calls.map(({ prompt }) => prompt)).toEqual(['Refund it', 'Refund it']);
});

test('an approval expires after 3 days and not before, and a late answer is refused', async () => {
  const { agents, execute } = billing(3 * DAY);
  await start({ agents });
  const { tree, handle, request } = await suspendedHandle();

  await kit.skip(3 * DAY - 10 * MINUTE);
  expect(await handle.snapshot()).toMatchObject({ state: 'suspended', pendingReq: { id: request.id } });

  await kit.skip(20 * MINUTE);
  expect(await handle.wait()).toMatchObject({ status: 'done', text: expect.stringContaining('expired') });
  expect(await tree.answer({ id: request.id, ok: true })).toMatchObject({ ok: false });
  expect(execute).not.toHaveBeenCalled();
});

test("a day's maxWallMs stops a grandchild that waits for approval", async () => {
  const { agents, execute } = billing();
  const delegateTo = (name: string) =>
    scriptedModel(
      ({ results }) => results[0] ?? { toolCalls: [{ name: 'task', input: { agent: name, prompt: 'Go' } }] },
    );
  const support = agent('support', { does: 'triages', model: delegateTo('billing'), team: agents });
  await start({ agents: [agent('boss', { does: 'leads', model: delegateTo('support'), team: [support] })] });
  const tree = await kit.coppice.start();
  const boss = await tree.spawn('boss', { budget: { maxWallMs: DAY } });
  await boss.wake('Go');
  expect((await boss.wait()).pending?.handle).toBe('root/boss.1/support.1/billing.1');

  await kit.skip(DAY - 10 * MINUTE);
  expect(await tree.requests()).toHaveLength(1);

  await kit.skip(20 * MINUTE);
  const stopped = { status: 'incomplete', limit: 'maxWallMs' };
  expect(await boss.wait()).toMatchObject(stopped);
  expect(await tree.handle('root/boss.1/support.1/billing.1').wait()).toMatchObject(stopped);
  expect(await tree.requests()).toEqual([]);
  expect(execute).not.toHaveBeenCalled();
});

test('a tree that waits on a spent monthly allowance goes on in the next month', async () => {
  const model = scriptedModel(() => ({ text: 'Hi', usage: { input: 1, output: 1000 } }), { modelId: 'm' });
  await start({
    agents: [agent('writer', { does: 'writes', model })],
    prices: { m: { input: 0, output: 1000 } },
    allowances: [{ id: 'acme', maxUsd: 1, per: 'month', whenSpent: 'wait' }],
  });
  const monthAfter = (at: number) => Date.UTC(new Date(at).getUTCFullYear(), new Date(at).getUTCMonth() + 1);
  const skipTo = async (at: number) => kit.skip(at - (await kit.env.currentTimeMs()));
  // From a day before a month's end, whatever today is.
  const nextMonth = monthAfter(monthAfter(await kit.env.currentTimeMs()));
  await skipTo(nextMonth - DAY);
  const handle = await (await kit.coppice.start()).spawn('writer');
  await handle.wake('One');
  expect(await handle.wait()).toMatchObject({ status: 'done', usd: 1 });

  await handle.wake('Two');
  await skipTo(nextMonth - 10 * MINUTE);
  expect([model.calls.length, (await handle.snapshot()).state]).toEqual([1, 'running']);
  await kit.skip(20 * MINUTE);
  expect(await handle.wait({ turn: 2 })).toMatchObject({ status: 'done', text: 'Hi' });
  const since = new Date(nextMonth).toISOString();
  expect(await kit.coppice.allowance('acme')).toEqual({ usd: 1, tokens: 1001, requests: 1, since });
});

test('a wake that is set 30 days ahead fires once, also after a deploy', async () => {
  const model = scriptedModel(({ prompt }) => `re: ${prompt}`);
  await start({ agents: [agent('writer', { does: 'writes', model })] });
  const handle = await (await kit.coppice.start()).spawn('writer');
  await handle.wake('Follow up', { at: new Date((await kit.env.currentTimeMs()) + 30 * DAY) });
  await kit.skip(30 * DAY - 10 * MINUTE);
  await kit.restartWorker();
  expect([model.calls.length, (await handle.snapshot()).wakes.length]).toEqual([0, 1]);

  await kit.skip(20 * MINUTE);
  expect(await handle.wait()).toMatchObject({ turn: 1, text: 're: Follow up' });
  await kit.skip(60 * DAY);
  expect([model.calls.length, (await handle.snapshot()).wakes]).toEqual([1, undefined]);
});

test("a background child's approval expires days after its lead has answered, and the lead hears of it", async () => {
  const { agents } = billing(3 * DAY);
  const task = { name: 'task', input: { agent: 'billing', prompt: 'Refund it', background: true } };
  const model = scriptedModel(
    ({ notices, results }) => notices[0]?.text ?? (results.length ? 'On it' : { toolCalls: [task] }),
  );
  await start({ agents: [agent('lead', { does: 'leads', model, team: agents, background: true })] });
  const tree = await kit.coppice.start();
  const lead = await tree.spawn('lead');
  await lead.wake('Go');
  expect((await lead.wait()).text).toBe('On it');
  await until(async () => (await tree.requests()).length);
  await kit.skip(4 * DAY);
  expect((await lead.wait({ turn: 2 })).text).toContain('expired');
});

test('a throttled model is called again when Retry-After has passed', async () => {
  const calledAt: number[] = [];
  const model = scriptedModel(async () => {
    calledAt.push(await kit.env.currentTimeMs());
    return calledAt.length === 1 ? { error: { status: 429, retryAfterMs: 5 * MINUTE } } : 'At last';
  });
  await start({ agents: [agent('writer', { does: 'writes' })], model });
  const handle = await (await kit.coppice.start()).spawn('writer');
  await handle.wake('Write');
  await until(() => calledAt.length === 1);

  await kit.skip(3 * MINUTE);
  expect(calledAt).toHaveLength(1);

  await kit.skip(10 * MINUTE);
  expect(await handle.wait()).toMatchObject({ status: 'done', text: 'At last' });
  expect(calledAt[1] - calledAt[0]).toBeGreaterThanOrEqual(5 * MINUTE);
});

test("the kit runs on a user's own environment, takes new definitions, and leaves the environment up", async () => {
  const env = await TestWorkflowEnvironment.createFromExistingServer({ address: process.env.COPPICE_TEST_ADDRESS });
  try {
    await start({ env, agents: [agent('writer', { does: 'writes' })], model: scriptedModel(['Old']) });
    const handle = await (await kit.coppice.start()).spawn('writer');
    await handle.wake('One');
    expect((await handle.wait()).text).toBe('Old');

    const model = scriptedModel(['New']);
    await kit.restartWorker({ model });
    await handle.wake('Two');
    expect((await handle.wait()).text).toBe('New');
    expect(model.calls[0].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
    await expect(kit.skip(-1)).rejects.toThrow('skip takes milliseconds');

    await kit.close();
    await expect(kit.restartWorker()).rejects.toThrow('closed');
    expect((await env.connection.workflowService.getSystemInfo({})).serverVersion).toBeTruthy();
  } finally {
    await kit.close();
    await env.teardown();
  }
});
