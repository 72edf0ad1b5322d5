// Prints how long recovery takes with the default settings. The times depend on the machine, so none is asserted.
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { harness, until } from '../support/harness.ts';
import { workerOptions } from '../support/shop-agents.ts';
import { journalAt, startWorkerProcess } from '../support/worker-process.ts';

/** The harness would choose a quicker heartbeat. */
const DEFAULTS = { heartbeatMs: undefined };

test('another worker takes up the model call of one that was killed', async () => {
  const { coppice, address, taskQueue, store, ...kit } = await harness({
    ...workerOptions({ journal: '' }),
    ...DEFAULTS,
  });
  await kit.stopWorker();
  const file = join(dirname(store), 'journal');
  const journal = journalAt(file);
  const shop = new URL('../support/shop-agents.ts', import.meta.url);
  const options = { connection: { address }, taskQueue, store };
  const doomed = await startWorkerProcess(shop, { journal: file, hangIn: 'model' }, options);
  const running = coppice.run('clerk', 'email');
  await until(() => journal.read().length);
  await kit.restartWorker(workerOptions({ journal: file }));

  const killedAt = Date.now();
  await doomed.kill();

  expect(await running).toMatchObject({ status: 'done' });
  console.log(`Work resumed ${journal.read()[1].at - killedAt} ms after the kill.`);
}, 180_000);

test('an interrupt aborts a model call', async () => {
  const model = scriptedModel(() => new Promise(() => {}));
  const { coppice } = await harness({ agents: [agent('mute', { does: 'says nothing', model })], ...DEFAULTS });
  const mute = await (await coppice.start()).spawn('mute');
  const times: number[] = [];

  for (let turn = 0; turn < 10; turn++) {
    await mute.wake('Speak');
    const { signal } = await until(() => model.calls[turn]);
    const sentAt = Date.now();
    await Promise.all([mute.interrupt(), once(signal, 'abort').then(() => times.push(Date.now() - sentAt))]);
    expect(await mute.wait()).toMatchObject({ status: 'interrupted' });
  }

  console.log(`The call was aborted after ${times.sort((a, b) => a - b).join(', ')} ms.`);
}, 180_000);
