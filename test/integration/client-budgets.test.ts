import { expect, test } from '@jest/globals';
import { Coppice } from 'coppice/client';
import { openStore } from 'coppice/store';
import { call, caller, scripted, toolOf } from '../support/agents.ts';
import { harness } from '../support/harness.ts';

/** Needs two model calls, of 20 tokens each. */
const worker = () => caller('worker', [call('work')], { tools: { work: toolOf(() => 'worked') } });
const MORE = { ok: true, data: { extend: { maxTokens: 100_000 } } };

test('extend raises the limits of a tree and of a handle, once for a key', async () => {
  const { coppice } = await harness({ agents: [worker()] });
  const tree = await coppice.start({ budget: { maxTokens: 1000 } });
  const handle = await tree.spawn('worker', { budget: { maxTokens: 100 } });
  for (let n = 0; n < 2; n++) expect(await tree.extend({ maxTokens: 500, key: 'k' })).toEqual({ ok: true });
  expect(await handle.extend({ maxTokens: 50 })).toEqual({ ok: true });
  expect((await tree.list()).map(({ poolTokens }) => poolTokens)).toEqual([1500, 150]);
  expect(await handle.extend({ maxUsd: 1 })).toMatchObject({ ok: false, error: expect.stringContaining('maxUsd') });
});

test('extend refuses a bad amount by name', async () => {
  const tree = (await harness({ agents: [worker()] })).coppice.tree('unused');
  for (const amounts of [{}, { maxUsd: -1 }, { maxUsd: Infinity }, { maxUSD: 1 }]) {
    expect(await tree.extend(amounts)).toMatchObject({ ok: false, error: expect.stringContaining('maxUsd') });
  }
});

test.each(['a handle', 'the root'])('resume waits on the turn below when %s asks while at rest', async (asker) => {
  const lead = scripted('lead', ['unused'], { team: [worker()], onBudget: () => 'suspend' });
  const { coppice } = await harness({ agents: [lead] });
  const isRoot = asker === 'the root';
  const tree = await coppice.start(isRoot ? { budget: { maxTokens: 10, whenSpent: 'suspend' } } : {});
  const parent = isRoot ? tree.root : await tree.spawn('lead', { budget: { maxTokens: 10 } });
  await parent.spawn('worker');
  const handle = await parent.spawn('worker');
  await handle.wake('go');
  const { pending } = await handle.wait();
  expect(pending).toMatchObject({ kind: 'budget', handle: parent.id });
  for (let repeat = 0; repeat < 2; repeat++) {
    const result = await tree.resume({ id: pending!.id, ...MORE, key: 'k' });
    expect(result).toMatchObject({ status: 'done', handle: handle.id, text: 'worked' });
  }
});

test('connect takes a store, and does not close it', async () => {
  const store = await openStore(':memory:');
  const coppice = await Coppice.connect({ address: process.env.COPPICE_TEST_ADDRESS, store });
  expect(await coppice.allowance('acme')).toMatchObject({ usd: 0 });
  await coppice.close();
  expect(await store.allowances.read('acme', 0)).toBeUndefined();
  await store.close();
});
