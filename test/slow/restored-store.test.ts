// A store that lacks the end of a conversation, as after a restore from an old backup.
import { copyFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { call, resultsPerCall, scripted, toolOf } from '../support/agents.ts';
import { harness, until } from '../support/harness.ts';

const storeFault = expect.stringMatching(/no entry root\/peer\.\d#\d.*restored/);
const LONG = 'x'.repeat(300_000);

test('holds up no interrupt, close or delete, says what is missing, and loses nothing once it is whole again', async () => {
  const script = ({ prompt }) => (prompt === 'pay' ? { toolCalls: [call('pay')] } : prompt === 'long' ? LONG : prompt);
  const peer = scripted('peer', script, { tools: { pay: toolOf(() => 'paid', { needsApproval: true }) } });
  const { coppice, store, stopWorker, restartWorker } = await harness({ agents: [peer] });
  const trees = await Promise.all([coppice.start({ shutdownMs: 0 }), coppice.start({ shutdownMs: 0 })]);
  const handles = await Promise.all([...Array(4).fill(trees[0]), trees[1]].map((tree) => tree.spawn('peer')));
  const [prompted, unprompted, paying, closed, deleted] = handles;
  const turn = (handle, prompt) => handle.wake(prompt).then(({ turn }) => handle.wait({ turn }));
  await Promise.all(handles.map((handle) => turn(handle, 'one')));
  await stopWorker();
  const backup = `${store}.backup`;
  copyFileSync(store, backup);
  await restartWorker();
  const [{ pending }] = await Promise.all([
    turn(paying, 'pay'),
    turn(closed, 'long'),
    ...[prompted, unprompted, deleted].map((handle) => turn(handle, 'two')),
  ]);
  await restartWorker({ store: backup });

  expect(await closed.snapshot()).toMatchObject({ state: 'idle', storeFault });
  await Promise.all([unprompted.wake(), ...[prompted, closed, deleted].map((handle) => handle.wake('three'))]);
  await trees[0].answer({ id: pending.id, ok: true });
  for (const handle of handles) await until(async () => (await handle.snapshot()).storeFault);
  const interrupted = [prompted, unprompted, paying];
  const replies = await Promise.all([
    ...interrupted.map((handle) => handle.interrupt()),
    closed.close(),
    trees[1].delete(),
  ]);

  expect(replies).toEqual([...Array(4).fill({ ok: true }), undefined]);
  for (const handle of interrupted) expect(await handle.snapshot()).toMatchObject({ state: 'idle', storeFault });
  expect(await closed.snapshot()).toMatchObject({ state: 'closed', storeFault });

  await restartWorker();
  for (const handle of interrupted) {
    expect(await turn(handle, 'four')).toMatchObject({ status: 'done', text: 'four' });
    expect(await handle.snapshot()).not.toHaveProperty('storeFault');
  }
  const said = (await prompted.transcript()).filter(({ role }) => role === 'user').map(({ content }) => content);
  expect(said).toEqual(['one', 'two', 'three', 'four']);
  expect(resultsPerCall(await paying.transcript())).toEqual([1]);
});
