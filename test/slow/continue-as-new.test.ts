import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { StartOptions } from 'coppice/client';
import { nextResult } from '../../client/operations/wait.ts';
import { Link } from '../../client/transport/link.ts';
import { deflated, fits, recordOf } from '../../workflows/shell/carry.ts';
import { crew } from '../support/crew.ts';
import { harness, until } from '../support/harness.ts';
import { continueAsNew, familyOf, openWorkflows, runsOf, workflowFaults } from '../support/histories.ts';
import { LoneHandle } from '../support/lone-handle.ts';
import { CONTINUE_OFTEN, startTemporal } from '../support/servers.ts';

let server: Awaited<ReturnType<typeof startTemporal>>;
beforeAll(async () => void (server = await startTemporal({ settings: CONTINUE_OFTEN })));
afterAll(() => server.stop());

async function setUp(options: StartOptions = {}) {
  const team = crew();
  const kit = await harness({ agents: team.agents, address: server.address, worker: 'shared' });
  const tree = await kit.coppice.start(options);
  const workflowIdOf = (handle: string) => handle.replace('root', tree.id);
  /** Moves each of these handles to a new run. */
  async function renew(...handles: string[]) {
    for (const handle of handles) await continueAsNew(kit.client, workflowIdOf(handle));
  }
  return { ...team, ...kit, tree, renew, workflowIdOf };
}

test('idle handles keep their inbox, transcript, results and verb keys', async () => {
  const { tree, renew, model } = await setUp();
  const hand = await tree.spawn('hand', { key: 'the spawn' });
  const woken = await hand.wake('note', { key: 'the wake' });
  const first = await hand.wait();
  await hand.post({ text: 'say hello', key: 'the post' });
  const before = await tree.list();

  await renew('root', hand.id);

  expect((await tree.spawn('hand', { key: 'the spawn' })).id).toBe(hand.id);
  expect(await hand.wake('note', { key: 'the wake' })).toEqual(woken);
  expect(await hand.post({ text: 'say hello', key: 'the post' })).toEqual({ ok: true });
  expect(await tree.list()).toEqual(before.map((each) => ({ ...each, refusals: expect.any(Array) })));
  expect(await hand.wait({ turn: 1 })).toEqual(first);
  await hand.wake();
  expect(await hand.wait()).toMatchObject({ status: 'done', turn: 2, text: 'said' });
  expect(model.calls.at(-1).messages.map(({ role }) => role)).toEqual([
    'user',
    'assistant',
    'tool',
    'assistant',
    'user',
  ]);
});

test("an Update's id stands for a key after the server has forgotten it", async () => {
  const { tree, client, renew, workflowIdOf } = await setUp();
  const hand = await tree.spawn('hand');
  const workflow = client.workflow.getHandle(workflowIdOf(hand.id));
  const post = () => workflow.executeUpdate('post', { args: [{ text: 'once' }], updateId: 'the post' });
  await post();
  await renew(hand.id);

  expect(await post()).toEqual({ ok: true });
  expect((await hand.snapshot()).inbox).toHaveLength(1);
});

test('a turn of three levels runs across many runs, and repeats no call', async () => {
  const { tree, client, model, callsTo } = await setUp({ agent: 'boss', prompt: 'note lead:hand:note hand:note' });

  expect(await tree.wait()).toMatchObject({ status: 'done', totalTokens: 160 });

  expect(model.calls).toHaveLength(8);
  expect(callsTo('note')).toHaveLength(3);
  const [, ...handles] = await familyOf(client, tree.id);
  expect(handles.map(({ runs }) => runs.length > 1)).toEqual([true, true, true, true]);
  await until(async () => (await openWorkflows(client, tree.id)).length === 0);
  expect(await workflowFaults(client, tree.id)).toEqual([]);
});

test('a request three levels down stays open, and is answered once', async () => {
  const { tree, renew, callsTo } = await setUp({ agent: 'boss', prompt: 'lead:hand:pay' });
  const { pending } = await tree.wait();

  await renew('root', 'root/boss.1', 'root/boss.1/lead.1', pending.handle);

  expect(await tree.requests()).toEqual([pending]);
  expect(await tree.resume({ id: pending.id, ok: true })).toMatchObject({ status: 'done', text: 'pay done' });
  expect(await tree.answer({ id: pending.id, ok: true })).toMatchObject({ ok: false });
  expect(callsTo('pay')).toHaveLength(1);
});

test('a deadline still ends a suspended turn', async () => {
  const { tree, renew } = await setUp();
  const hand = await tree.spawn('hand', { budget: { maxWallMs: 3000 } });
  await hand.wake('pay');

  await renew(hand.id);

  await until(async () => (await hand.snapshot()).lastResult?.limit === 'maxWallMs');
  expect(await tree.requests()).toEqual([]);
});

test('50 callers and a workflow that wait on one handle all get its result', async () => {
  const { tree, client, taskQueue, renew, callsTo, release, workflowIdOf } = await setUp();
  const boss = await tree.spawn('boss');
  await boss.wake('hand:hold');
  await until(() => callsTo('hold').length);
  // No worker serves this workflow, so it just collects signals.
  const listener = await client.workflow.start('listener', { workflowId: `${tree.id}-2`, taskQueue: `${taskQueue}-2` });
  await client.workflow.getHandle(workflowIdOf(boss.id)).signal('wait', { replyTo: listener.workflowId });
  const waits = Promise.all(Array.from({ length: 50 }, () => boss.wait({ turn: 1 })));

  await renew(boss.id);
  release();

  expect((await waits).map(({ text }) => text)).toEqual(Array(50).fill('hold done'));
  const signalled = await until(async () => {
    const { events } = await listener.fetchHistory();
    return events.find((event) => event.workflowExecutionSignaledEventAttributes);
  });
  const { signalName, input } = signalled.workflowExecutionSignaledEventAttributes;
  expect(signalName).toBe('result');
  expect(JSON.parse(Buffer.from(input.payloads[0].data).toString())).toMatchObject({ text: 'hold done' });
}, 180_000);

test('20 callers that post at once lose nothing and repeat nothing', async () => {
  const { tree, client, workflowIdOf } = await setUp({ inboxCap: 30 });
  const hand = await tree.spawn('hand');
  const accepted: string[] = [];

  await Promise.all(
    Array.from({ length: 20 }, async (_, caller) => {
      for (const text of [`${caller}a`, `${caller}b`]) {
        if ((await hand.post({ text })).ok) accepted.push(text);
      }
    }),
  );

  expect(accepted).toHaveLength(30);
  expect((await hand.snapshot()).inbox.map(({ text }) => text).sort()).toEqual(accepted.sort());
  expect((await runsOf(client, workflowIdOf(hand.id))).length).toBeGreaterThan(1);
}, 180_000);

test('a slot stays taken, and the queue for it keeps its order', async () => {
  const { tree, renew, callsTo, release } = await setUp({ budget: { maxConcurrent: 1 } });
  const [holder, second, third] = [await tree.spawn('hand'), await tree.spawn('hand'), await tree.spawn('hand')];
  await holder.wake('hold');
  await third.wake('note');
  await second.wake('note');

  await renew('root', second.id, third.id);

  expect(callsTo('note')).toEqual([]);
  release();
  await second.wait();
  expect(callsTo('note').map(({ handle }) => handle)).toEqual([third.id, second.id]);
});

test('leases hold a tool-call limit exactly', async () => {
  const prompt = Array(4).fill('hand:note').join(' ');
  const { tree, client, callsTo } = await setUp({ agent: 'boss', prompt, budget: { maxToolCalls: 6 } });

  expect(await tree.wait()).toMatchObject({ status: 'incomplete', limit: 'maxToolCalls' });
  expect(callsTo('note')).toHaveLength(2);
  expect(await tree.root.snapshot()).toMatchObject({ toolCallsTotal: 6 });
  expect((await runsOf(client, `${tree.id}/boss.1`)).length).toBeGreaterThan(1);
});

test('a child that is terminated after its parent continued is found by probing', async () => {
  const { tree, client, renew, callsTo, workflowIdOf } = await setUp({ agent: 'boss', prompt: 'hand:hold' });
  const [held] = await until(() => callsTo('hold').length > 0 && callsTo('hold'));
  await renew('root/boss.1');

  await client.workflow.getHandle(workflowIdOf(held.handle)).terminate();

  const text = expect.stringContaining('terminated by an operator');
  expect(await tree.wait()).toMatchObject({ status: 'done', text, totalTokens: 60 });
});

test('a long tool holds up neither the children nor the verbs of its handle, and is not run again', async () => {
  const { tree, client, callsTo, release, workflowIdOf } = await setUp({ budget: { maxToolCalls: 100 } });
  const boss = await tree.spawn('boss');
  await boss.wake('hold lead:hand:note');
  await until(() => callsTo('hold').length);
  const runId = async () => (await client.workflow.getHandle(workflowIdOf(boss.id)).describe()).runId;
  const holding = await runId();

  const helper = await boss.spawn('hand');
  await helper.wake('note');
  expect(await helper.wait()).toMatchObject({ status: 'done' });
  await until(async () => (await tree.list()).find(({ def }) => def === 'lead')?.state === 'closed');
  expect(await runId()).toBe(holding);

  release();
  expect(await boss.wait()).toMatchObject({ status: 'done', text: 'hold done | note done' });
  expect(await runId()).not.toBe(holding);
  expect(callsTo('hold')).toHaveLength(1);
});

test('a wait finds a result that came, in an earlier run, just before it began to listen', async () => {
  const { tree, client, renew } = await setUp();
  const hand = await tree.spawn('hand');
  await hand.wake('note');
  await hand.wait();
  await renew(hand.id);

  const target = { link: new Link(client, 'unused'), tree: tree.id, handle: hand.id };
  expect((await nextResult(target, { turn: 1 }, AbortSignal.timeout(20_000))).result.status).toBe('done');
});

test('a close reaches children that an earlier run started, leaf first', async () => {
  const { tree, client, renew, closed } = await setUp();
  const boss = await tree.spawn('boss');
  const hand = await boss.spawn('hand');
  await renew('root', boss.id, hand.id);

  await tree.close();

  expect(closed).toEqual([hand.id, boss.id]);
  await until(async () => (await openWorkflows(client, tree.id)).length === 0);
});

test('a record that is too large for a payload moves on all the same', async () => {
  const workflowsPath = fileURLToPath(new URL('../support/own-workflows.ts', import.meta.url));
  const { coppice, client, taskQueue } = await harness({
    agents: crew().agents,
    address: server.address,
    temporal: { workflowsPath },
  });
  const id = randomUUID();
  const { h } = LoneHandle.root({ budget: { maxTokens: 123 } }, id);
  h.offers = Object.fromEntries(Array.from({ length: 20_000 }, (_, n) => [`${n}é`.padEnd(120, '.'), 'passed']));
  expect(fits(h)).toBe(false);
  await client.workflow.start('becomeTree', { workflowId: id, taskQueue, args: [deflated(h)] });
  await until(async () => (await client.workflow.getHandle(id).describe()).type === 'agentTree');

  await continueAsNew(client, id);

  const { input } = (await runsOf(client, id)).at(-1).history.events[0].workflowExecutionStartedEventAttributes;
  expect(Object.keys(recordOf(JSON.parse(Buffer.from(input.payloads[1].data).toString())).offers)).toEqual(
    Object.keys(h.offers),
  );
  expect(await coppice.tree(id).root.snapshot()).toMatchObject({ poolTokens: 123 });
  expect(await workflowFaults(client, id)).toEqual([]);
});
