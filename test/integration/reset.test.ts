import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { crew } from '../support/crew.ts';
import { harness, until } from '../support/harness.ts';
import { resetWorkflow, statusOf } from '../support/histories.ts';

const error = expect.stringMatching(/Temporal's Reset.*start a new tree/);
const reasons = new Map<string, string>();
const team = crew({ onClose: ({ tree, handle, reason }) => void reasons.set(handle.replace('root', tree), reason) });

let kit: Awaited<ReturnType<typeof harness>>;
beforeAll(async () => void (kit = await harness({ agents: team.agents, keep: true })));
afterAll(() => kit.close());

const reset = (workflowId: string, at: number) => resetWorkflow(kit.client, workflowId, at);
const ended = (...ids: string[]) =>
  Promise.all(ids.map((id) => until(async () => (await statusOf(kit.client, id)) !== 'RUNNING')));

test.each([0, 1, -1])('a finished tree that is reset to task %i ends with an error, and runs nothing', async (at) => {
  const { tree: id } = await kit.coppice.run('hand', 'note');
  const calls = team.model.calls.length;

  await reset(id, at);

  expect(await kit.coppice.tree(id).wait()).toMatchObject({ status: 'error', error, text: '' });
  await expect(kit.client.workflow.getHandle(id).result()).rejects.toMatchObject({ cause: { type: 'CoppiceReset' } });
  expect(await kit.coppice.tree(id).root.snapshot()).toMatchObject({ state: 'closed', usageTotal: 40 });
  expect(team.model.calls).toHaveLength(calls);
  expect(await kit.coppice.run('hand', 'say', { id })).toMatchObject({ status: 'done', text: 'said' });
});

test('a live handle that is reset takes no new prompt, and its tree ends with its spend whole', async () => {
  const tree = await kit.coppice.start();
  const [hand, other] = [await tree.spawn('hand'), await tree.spawn('hand')];
  await hand.wake('note');
  await hand.wait();
  await other.wake('pay');
  await other.wait();

  await reset(`${tree.id}/hand.1`, 1);

  expect(await hand.wake('say')).toMatchObject({ ok: false, error });
  expect(await hand.wait()).toMatchObject({ status: 'error', error });
  await ended(tree.id, `${tree.id}/hand.1`, `${tree.id}/hand.2`);
  expect(await other.wait()).toMatchObject({ status: 'error', error });
  await expect(tree.spawn('hand')).rejects.toMatchObject({ message: error });
  expect(await tree.root.snapshot()).toMatchObject({ state: 'closed', usageTotal: 60 });
  expect(reasons.get(`${tree.id}/hand.2`)).toBe('reset');
});

test('an asker that is reset to before its answer refuses another answer', async () => {
  const { tree: id, pending } = await kit.coppice.run('boss', 'hand:pay');
  const paid = team.callsTo('pay').length;

  await reset(pending.handle.replace('root', id), -1);

  await ended(id);
  expect(await kit.coppice.tree(id).answer({ id: pending.id, ok: true })).toMatchObject({ ok: false, error });
  expect(await kit.coppice.tree(id).wait()).toMatchObject({ status: 'error', error });
  expect(team.callsTo('pay')).toHaveLength(paid);
});

test('a root that is reset closes the handles that it no longer knows of, and tells the caller of run', async () => {
  const id = randomUUID();
  const running = kit.coppice.run('boss', 'lead:hand:hold', { id });
  const held = await until(() => team.callsTo('hold')[0]);

  await reset(id, 0);

  expect(await running).toMatchObject({ status: 'error', error });
  expect(await kit.coppice.tree(id).close()).toEqual({ ok: true });
  const below = ['boss.1', 'boss.1/lead.1', 'boss.1/lead.1/hand.1'].map((handle) => `${id}/${handle}`);
  for (const workflowId of below)
    expect([await statusOf(kit.client, workflowId), reasons.get(workflowId)]).toEqual(['COMPLETED', 'reset']);
  expect(held.signal.aborted).toBe(true);
});

test('a handle that had closed ends again at a reset, and its tree goes on', async () => {
  const tree = await kit.coppice.start();
  const boss = await tree.spawn('boss');
  await boss.wake('hand:note');
  await boss.wait();

  await reset(`${tree.id}/boss.1/hand.1`, 1);

  expect(await tree.handle('root/boss.1/hand.1').wait()).toMatchObject({ status: 'error', error });
  await ended(`${tree.id}/boss.1/hand.1`);
  await boss.wake('say');
  expect(await boss.wait()).toMatchObject({ status: 'done', turn: 2 });
  expect(await tree.root.snapshot()).toMatchObject({ usageTotal: 100 });
});

test('a workflow that waits by signal is told, and so is a verb that comes with the first task', async () => {
  const tree = await kit.coppice.start();
  await tree.spawn('hand');
  const workflow = kit.client.workflow.getHandle(`${tree.id}/hand.1`);
  // No worker serves this workflow, so it just collects signals.
  const listener = await kit.client.workflow.start('listener', { workflowId: randomUUID(), taskQueue: randomUUID() });
  await workflow.signal('wait', { replyTo: listener.workflowId });
  await workflow.query('trace');
  await kit.stopWorker();

  await reset(workflow.workflowId, 0);
  const posted = workflow.executeUpdate('post', { args: [{ text: 'too late' }] });
  await kit.restartWorker();

  expect(await posted).toEqual({ ok: false, error });
  const signalled = (event) => event.workflowExecutionSignaledEventAttributes;
  const { input } = await until(async () => (await listener.fetchHistory()).events.map(signalled).find(Boolean));
  expect(JSON.parse(Buffer.from(input.payloads[0].data).toString())).toMatchObject({ status: 'error', error });
});
