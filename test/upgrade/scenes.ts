// The states that a release can leave a tree in. Each scene leaves one, and returns the function that finishes it.
import { expect } from '@jest/globals';
import type { Coppice } from 'coppice/client';
import { until } from '../support/harness.ts';
import { continueAsNew } from '../support/histories.ts';

export interface Stage {
  /** The tree's id. */
  id: string;
  /** What this tree's models and tools have done. */
  did(what: string): { key: string }[];
  /** The release's worker dies with its calls in flight. */
  isKilled: boolean;
}

type Scene = (released: Coppice, stage: Stage) => Promise<(coppice: Coppice) => Promise<void>>;

const CALL_TOKENS = 20;

/** Reported usage is exactly that of the calls that came back. Only a call that was lost is estimated. */
async function expectSpend(
  coppice: Coppice,
  { id, did }: Stage,
  spend: { modelCalls: number; toolCalls: number; lost?: number },
) {
  const { modelCalls, toolCalls, lost = 0 } = spend;
  const { usageTotal, toolCallsTotal, usageByModel } = await coppice.tree(id).root.snapshot();
  const { estimated } = usageByModel.scripted;
  expect([usageTotal - estimated, toolCallsTotal, estimated > 0]).toEqual([
    modelCalls * CALL_TOKENS,
    toolCalls,
    lost > 0,
  ]);
  expect(did('model')).toHaveLength(modelCalls + lost);
}

export const SCENES: Record<string, Scene> = {
  async suspended(released, stage) {
    const { pending } = await released.run('boss', 'note hand:pay', { id: stage.id, budget: { maxWallMs: 3_600_000 } });
    return async (coppice) => {
      const tree = coppice.tree(stage.id);
      expect(await tree.requests()).toEqual([pending]);
      expect(await tree.resume({ id: pending.id, ok: true })).toMatchObject({
        status: 'done',
        text: 'note done | pay done',
      });
      expect([stage.did('note').length, stage.did('pay').length]).toEqual([1, 1]);
      await expectSpend(coppice, stage, { modelCalls: 4, toolCalls: 3 });
    };
  },

  async idle(released, stage) {
    const hand = await (await released.start({ id: stage.id, budget: { maxTokens: 100_000 } })).spawn('hand');
    const woken = await hand.wake('note', { key: 'first' });
    const first = await hand.wait();
    await hand.post({ text: 'kept' });
    return async (coppice) => {
      const tree = coppice.tree(stage.id);
      const same = tree.handle(hand.id);
      expect(await same.wake('hand:say', { key: 'first' })).toEqual(woken);
      expect(await same.wake('say')).toEqual({ ok: true, turn: 2 });
      expect(await same.wait({ turn: 2 })).toMatchObject({ status: 'done', text: 'said' });
      expect(await same.wait({ turn: 1 })).toEqual(first);
      expect(JSON.stringify(await same.transcript())).toMatch(/note done.*kept.*said/);
      const boss = await tree.spawn('boss');
      await boss.wake('hand:say');
      expect(await boss.wait()).toMatchObject({ status: 'done', text: 'said' });
      await expectSpend(coppice, stage, { modelCalls: 6, toolCalls: 2 });
      expect(await tree.close()).toEqual({ ok: true });
    };
  },

  async 'in a model call'(released, stage) {
    await released.start({ id: stage.id, agent: 'hand', prompt: 'think' });
    await until(() => stage.did('model').length);
    return async (coppice) => {
      expect(await coppice.tree(stage.id).wait()).toMatchObject({ status: 'done', text: 'said' });
      await expectSpend(coppice, stage, { modelCalls: 1, toolCalls: 0, lost: stage.isKilled ? 1 : 0 });
    };
  },

  async 'in tools'(released, stage) {
    await released.start({ id: stage.id, agent: 'hand', prompt: 'hold mail' });
    await until(() => stage.did('hold').length && stage.did('mail').length);
    return async (coppice) => {
      const { text } = await coppice.tree(stage.id).wait();
      expect(text).toMatch(stage.isKilled ? /^hold done \| .*outcome is unknown/ : /^hold done \| mail done$/);
      expect([stage.did('mail').length, new Set(stage.did('hold').map(({ key }) => key)).size]).toEqual([1, 1]);
      await expectSpend(coppice, stage, { modelCalls: 2, toolCalls: 2 });
    };
  },

  async 'in a fan-out under a tight budget'(released, stage) {
    // No model call fits beside another, and of the five children only three get their tool call.
    const budget = { maxTokens: 1_000, maxToolCalls: 5 + 3, maxConcurrent: 2 };
    await released.start({ id: stage.id, agent: 'boss', prompt: Array(5).fill('hand:hold').join(' '), budget });
    await until(() => stage.did('hold').length === 2);
    return async (coppice) => {
      expect(await coppice.tree(stage.id).wait()).toMatchObject({
        status: 'incomplete',
        limit: 'maxToolCalls',
        totalTokens: 12 * CALL_TOKENS,
      });
      expect(new Set(stage.did('hold').map(({ key }) => key)).size).toBe(3);
      await expectSpend(coppice, stage, { modelCalls: 12, toolCalls: 8 });
    };
  },

  async 'continued as new'(released, stage) {
    const boss = await (await released.start({ id: stage.id, budget: { maxToolCalls: 20 } })).spawn('boss');
    await boss.wake('hand:pay');
    const { pending } = await boss.wait();
    for (const handle of ['root', boss.id, pending.handle])
      await continueAsNew(released.client, handle.replace('root', stage.id));
    return async (coppice) => {
      expect(await coppice.tree(stage.id).resume({ id: pending.id, ok: true })).toMatchObject({
        status: 'done',
        text: 'pay done',
      });
      expect(stage.did('pay')).toHaveLength(1);
      // Any worker may be asked about a closed run, also one that is too old to replay it.
      await continueAsNew(coppice.client, stage.id);
      await coppice.tree(stage.id).close();
      for (let times = 0; times < 5; times++) await expectSpend(coppice, stage, { modelCalls: 4, toolCalls: 2 });
    };
  },

  async closed(released, stage) {
    const result = await released.run('boss', 'hand:note', { id: stage.id });
    const handles = await released.tree(stage.id).list();
    const transcript = await released.tree(stage.id).handle(result.handle).transcript();
    return async (coppice) => {
      const tree = coppice.tree(stage.id);
      expect(await coppice.run('boss', 'hand:note', { id: stage.id })).toEqual(result);
      expect(await tree.list()).toEqual(handles);
      expect(await tree.handle(result.handle).transcript()).toEqual(transcript);
      await expectSpend(coppice, stage, { modelCalls: 4, toolCalls: 2 });
    };
  },

  async "asked by a hook, with the tool's own question to come"(released, stage) {
    const { pending } = await released.run('hand', 'wipe', { id: stage.id });
    return async (coppice) => {
      const tree = coppice.tree(stage.id);
      let result = await tree.resume({ id: pending.id, ok: true, data: 17 });
      // While the release's worker is up, it may be the one to run the call, in its own way.
      if (stage.isKilled) expect(result.pending?.prompt).toBe('Wipe it?');
      if (result.pending) result = await tree.resume({ id: result.pending.id, ok: true });
      expect(result).toMatchObject({ status: 'done', text: 'wiped' });
    };
  },

  async 'not started yet'(_, stage) {
    return async (coppice) => {
      const { pending } = await coppice.run('boss', 'hand:note hand:pay', { id: stage.id });
      const result = await coppice.tree(stage.id).resume({ id: pending.id, ok: true });
      expect(result).toMatchObject({ status: 'done', text: 'note done | pay done' });
      expect((await coppice.tree(stage.id).list()).map(({ state }) => state)).toEqual(Array(4).fill('closed'));
      await expectSpend(coppice, stage, { modelCalls: 6, toolCalls: 4 });
    };
  },
};
