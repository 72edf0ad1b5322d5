import { describe, expect, test } from '@jest/globals';
import type { StartOptions } from 'coppice/client';
import { crew } from '../support/crew.ts';
import { harness, until } from '../support/harness.ts';
import { openWorkflows, statusOf, workflowFaults } from '../support/histories.ts';

const [BOSS, LEAD, HAND] = ['root/boss.1', 'root/boss.1/lead.1', 'root/boss.1/lead.1/hand.1'];

async function setUp(options: StartOptions = {}, agentOptions = {}) {
  const team = crew(agentOptions);
  const kit = await harness({ agents: team.agents });
  const tree = await kit.coppice.start({ shutdownMs: 100, ...options });
  const workflowOf = (handle: string) => kit.client.workflow.getHandle(handle.replace('root', tree.id));
  const allClosed = () => until(async () => (await openWorkflows(kit.client, tree.id)).length === 0);
  return { ...team, ...kit, tree, workflowOf, allClosed };
}

/** Three levels, each one model call in, with a tool running at the bottom. */
async function busyTree() {
  const kit = await setUp({ agent: 'boss', prompt: 'lead:hand:hold' });
  return { ...kit, held: await until(() => kit.callsTo('hold')[0]) };
}

describe('Terminate', () => {
  test.each([
    [HAND, { status: 'done', text: expect.stringContaining(`${HAND} was terminated`), totalTokens: 100 }],
    [LEAD, { status: 'done', text: expect.stringContaining(`${LEAD} was terminated`), totalTokens: 80 }],
    [BOSS, { status: 'error', error: expect.stringContaining(`${BOSS} was terminated`), totalTokens: 60 }],
  ])('of %s is an error for its parent, which closes what was below and counts its spend', async (handle, result) => {
    const { tree, client, held, workflowOf, allClosed } = await busyTree();

    await workflowOf(handle).terminate();

    expect(await tree.wait()).toMatchObject(result);
    await until(() => held.signal.aborted);
    await allClosed();
    expect(await workflowFaults(client, tree.id)).toEqual([]);
  });

  test('of a child gives its slot and its lease to the next in line', async () => {
    const { tree, callsTo, workflowOf } = await setUp({ budget: { maxConcurrent: 1, maxToolCalls: 6 } });
    const [first, second] = [await tree.spawn('hand'), await tree.spawn('hand')];
    await first.wake('hold');
    await until(() => callsTo('hold').length);
    await second.wake('note note note note note');

    await workflowOf(first.id).terminate();

    expect(await second.wait()).toMatchObject({ status: 'done' });
    expect(await first.wait()).toMatchObject({ status: 'error', error: expect.stringMatching(/terminated/) });
    expect(await tree.root.snapshot()).toMatchObject({ toolCallsTotal: 6, usageTotal: 60 });
  });

  test('of an asker withdraws its request', async () => {
    const { tree, callsTo, workflowOf } = await setUp();
    const boss = await tree.spawn('boss');
    await boss.wake('hand:pay');
    const { pending } = await boss.wait();

    await workflowOf(pending.handle).terminate();

    await until(async () => (await boss.snapshot()).lastResult?.status === 'done');
    expect(await tree.requests()).toEqual([]);
    expect(await tree.answer({ id: pending.id, ok: true })).toMatchObject({ ok: false });
    expect(callsTo('pay')).toEqual([]);
  });

  test('of the root leaves a tree that close still closes, leaf first', async () => {
    const { tree, client, held, closed, workflowOf } = await busyTree();
    await workflowOf('root').terminate();
    expect(await tree.wait()).toMatchObject({ status: 'error', error: expect.stringMatching(/terminated/) });

    expect(await tree.close()).toEqual({ ok: true });

    expect(await openWorkflows(client, tree.id)).toEqual([]);
    expect(held.signal.aborted).toBe(true);
    expect(closed).toEqual([HAND, LEAD, BOSS]);
  });

  test('of the root makes the rest close once they have something to report', async () => {
    const { release, workflowOf, allClosed, closed } = await busyTree();
    await workflowOf('root').terminate();

    release();

    await allClosed();
    expect(closed).toEqual([HAND, LEAD, BOSS]);
  });
});

describe('Cancel', () => {
  test.each([
    [HAND, 'done'],
    [LEAD, 'done'],
    [BOSS, 'closed'],
    ['root', 'closed'],
  ])('of %s closes it and all below it in good order', async (handle, status) => {
    const { tree, client, held, closed, workflowOf, allClosed } = await busyTree();

    await workflowOf(handle).cancel();

    expect(await tree.wait()).toMatchObject({ status });
    await allClosed();
    expect(await statusOf(client, workflowOf(handle).workflowId)).toBe('CANCELLED');
    expect(held.signal.aborted).toBe(true);
    expect(closed).toEqual([HAND, LEAD, BOSS]);
    expect((await tree.handle(HAND).transcript()).at(-1)).toMatchObject({ role: 'tool' });
  });
});

test('a tree that reuses an id closes the orphans in its way, and takes nothing of theirs', async () => {
  const { coppice, tree, callsTo, closed, workflowOf } = await setUp();
  const orphan = await tree.spawn('boss');
  await orphan.wake('hand:pay');
  const old = await orphan.wait();
  await workflowOf('root').terminate();

  const again = await coppice.start({ id: tree.id });
  const boss = await again.spawn('boss');

  expect(boss.id).toBe(orphan.id);
  expect(closed).toEqual([old.pending.handle, orphan.id]);
  expect(await boss.transcript()).toEqual([]);
  await boss.wake('hand:pay');
  const { pending } = await boss.wait();
  expect(await again.answer({ id: old.pending.id, ok: true })).toMatchObject({ ok: false });
  expect(await again.resume({ id: pending.id, ok: true })).toMatchObject({ status: 'done' });
  expect(callsTo('pay')).toHaveLength(1);
  expect(await again.root.snapshot()).toMatchObject({ usageTotal: 80 });
});
