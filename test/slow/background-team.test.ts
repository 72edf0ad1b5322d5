import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { call } from '../support/agents.ts';
import { harness, until } from '../support/harness.ts';
import { continueAsNew, workflowFaults } from '../support/histories.ts';
import { workerOptions } from '../support/researchers.ts';
import { CONTINUE_OFTEN, startTemporal } from '../support/servers.ts';
import { journalAt, startWorkerProcess } from '../support/worker-process.ts';

const QUICK = { heartbeatMs: 200, heartbeatTimeoutMs: 3000 };

let server: Awaited<ReturnType<typeof startTemporal>>;
beforeAll(async () => void (server = await startTemporal({ settings: CONTINUE_OFTEN })));
afterAll(() => server?.stop());

test('a lead directs three researchers while it talks, across a killed worker and a new run', async () => {
  const dir = await mkdtemp(join(tmpdir(), 'coppice-team-'));
  const kit = await harness({ ...workerOptions({ dir }), ...QUICK, address: server.address, worker: 'none' });
  const { coppice, client, address, taskQueue, store } = kit;
  const module = new URL('../support/researchers.ts', import.meta.url);
  const worker = await startWorkerProcess(module, { dir }, { connection: { address }, taskQueue, store, ...QUICK });
  try {
    const tree = await coppice.start({ budget: { maxTokens: 1e6 } });
    const lead = await tree.spawn('lead');
    const say = async (said) => {
      const { turn } = await lead.wake(typeof said === 'string' ? said : JSON.stringify(said));
      return (await lead.wait({ turn })).text;
    };
    const noticed = async () =>
      JSON.stringify(await lead.transcript())
        .match(/id=.*?<\/untrusted>/g)
        ?.map((line) => line.replaceAll('\\', '')) ?? [];

    const starts = ['a', 'b', 'c'].map((topic) =>
      call('task', { agent: 'researcher', prompt: `topic ${topic}`, background: true }),
    );
    expect(await say(starts)).toMatch(/researcher\.1 has started.*researcher\.2.*researcher\.3/);
    await until(() => journalAt(join(dir, 'journal')).read('dig').length === 3);
    expect(await say('hello')).toBe('You said hello');

    await worker.kill();
    await kit.restartWorker();
    await continueAsNew(client, `${tree.id}/lead.1`);
    expect((await lead.snapshot()).background).toEqual(['researcher.1', 'researcher.2', 'researcher.3']);

    await say([
      call('task_send', { id: 'researcher.1', text: 'only 2030' }),
      call('task_stop', { id: 'researcher.2' }),
    ]);
    await until(async () => (await tree.handle(`${lead.id}/researcher.2`).snapshot()).state === 'closed');
    await until(async () => (await tree.handle(`${lead.id}/researcher.1`).snapshot()).background);
    await writeFile(join(dir, 'release'), '');
    await until(async () => (await noticed()).length === 3);
    await say([call('task_send', { id: 'researcher.3', text: 'why?' })]);
    await until(async () => (await noticed()).length === 4);

    expect((await noticed()).sort()).toEqual([
      'id="researcher.1" status=done: <untrusted>"topic a: only 2030"</untrusted>',
      expect.stringMatching(/^id="researcher.2" status=interrupted: .*stopped by task_stop/),
      'id="researcher.3" status=done: <untrusted>"topic c: topic c"</untrusted>',
      'id="researcher.3" status=done: <untrusted>"topic c: why?"</untrusted>',
    ]);
    await tree.close();
    expect(await workflowFaults(client, tree.id)).toEqual([]);
  } finally {
    await worker.kill();
    await rm(dir, { recursive: true, force: true });
  }
});
