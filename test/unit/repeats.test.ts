// Asking again: a verb under the same key, and a person for more budget.
import { expect, test } from '@jest/globals';
import { migrate } from '../../workflows/core/migrate.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import { modelUsage } from '../../workflows/protocol/usage.ts';
import { RELEASED } from '../../workflows/released/index.ts';
import { LoneHandle, NOW, replyOf, RUN, specOf } from '../support/lone-handle.ts';

test('a post that a full inbox refused is taken once there is room, and only once', () => {
  const peer = LoneHandle.root({ inboxCap: 1 }).spawn(specOf('peer'));
  const post = () => peer.verb('post', { text: 'second', key: 'k' }).reply;
  peer.verb('post', { text: 'first' });
  expect(post()).toMatchObject({ ok: false, limit: 'inboxCap' });
  expect(VIEWS['coppice.reply'](peer.h, { verb: 'post', key: 'k' })).toMatchObject({ limit: 'inboxCap' });

  peer.verb('wake', {});
  peer.settle();

  expect([post(), post()]).toEqual([{ ok: true }, { ok: true }]);
  expect(VIEWS.snapshot(peer.h, undefined).inbox).toMatchObject([{ text: 'second' }]);
});

test('a spawn of an agent that was not deployed yet is taken once it is', () => {
  const root = LoneHandle.root();
  const first = root.verb('spawn', { agent: 'peer', key: 'k' });
  root.finish(root.jobs('define')[0], { error: 'there is no agent "peer"' });
  expect(first.reply).toMatchObject({ ok: false });

  const second = root.verb('spawn', { agent: 'peer', key: 'k' });
  root.finish(root.jobs('define')[0], { spec: specOf('peer') });
  root.settle();
  root.hear({ type: 'childStarted', child: 1 });

  expect(second.reply).toEqual({ ok: true, handle: 'root/peer.1' });
});

test('a spawn that onSpawn refused is not tried again under its key', () => {
  const root = LoneHandle.root();
  const spawn = () => root.verb('spawn', { agent: 'peer', key: 'k' });
  spawn();
  root.finish(root.jobs('define')[0], { spec: specOf('peer', { hooks: ['onSpawn'] }) });
  root.finish(root.jobs('onSpawn')[0], { error: 'not you' });

  expect(spawn().reply).toMatchObject({ ok: false, error: expect.stringContaining('not you') });
  expect(root.h.jobs).toEqual([]);
});

test('after four extensions, a request for budget offers the limit that was first given', () => {
  const peer = LoneHandle.root().spawn(specOf('peer', { budget: { maxTokens: 20, maxTurns: 9 }, hooks: ['onBudget'] }));
  peer.verb('wake', { prompt: 'go' });
  for (const verdict of [...Array(4).fill({ extend: { maxTokens: 20 } }), 'suspend']) {
    peer.settle();
    peer.finish(peer.jobs('model')[0], replyOf({ usage: modelUsage('m', { input: 20 }), correction: 'again' }));
    peer.finish(peer.jobs('onBudget')[0], { verdict });
  }

  const [{ id, prompt, data }] = VIEWS.requests(peer.h, undefined);
  expect([prompt, data]).toEqual([expect.stringContaining('(100)'), { limit: 'maxTokens', extend: { maxTokens: 20 } }]);
  peer.verb('answer', { id, ok: true });
  expect(peer.h.budget.maxTokens).toBe(120);
});

test('extensions that 0.1.0 made are known after the migration', () => {
  const { core } = RELEASED[0];
  const { order } = LoneHandle.root().spawn(specOf('peer')).h.parent;
  const agent = specOf('peer', { hooks: ['onBudget'] });
  const task = { key: '1', prompt: { text: 'go', bytes: 2 }, inlineBytes: 99 };
  const input = { tree: 'tree', run: RUN, handle: 'root/peer.1', agent, budget: { maxTokens: 0 }, task };
  const old = core.createHandle({ ...input, order: { ...order, slot: 1 } }, NOW);
  core.step(old, { type: 'jobDone', job: old.jobs[0].id, outcome: { verdict: { extend: { maxTokens: 30 } } } }, NOW);

  expect(migrate(old)).toMatchObject({ budget: { maxTokens: 30 }, extended: { maxTokens: 30 } });
});
