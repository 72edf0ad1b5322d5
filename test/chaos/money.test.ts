import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { Coppice } from 'coppice/client';
import { openStore } from 'coppice/store';
import { call, times } from '../support/agents.ts';
import { billed } from '../support/billing.ts';
import { until } from '../support/harness.ts';
import { startProviderMock } from '../support/provider-mock.ts';
import { startPostgres, startTemporal } from '../support/servers.ts';
import { startWorkerProcess } from '../support/worker-process.ts';

const PATIENCE_MS = 400_000;
/** Long enough for a kill to land inside a call. */
const CALL_MS = 300;

const cleanUps: (() => Promise<unknown>)[] = [];
let temporal: Awaited<ReturnType<typeof startTemporal>>;
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => void ([temporal, postgres] = await Promise.all([startTemporal(), startPostgres()])));
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});
afterAll(() => Promise.all([temporal?.stop(), postgres?.stop()]));

async function deployment(taskQueue: string, allowances: object[]) {
  const replies = { after: Promise.resolve() as Promise<unknown> };
  // The bill is made up when a request comes, so a call whose worker dies is paid for in full.
  const { bill, reply } = billed(({ body }) => ({
    ...(body.messages.length === 1 ? { toolCalls: [call('look')] } : { text: 'Done' }),
    output: 250,
    hold: sleep(CALL_MS).then(() => replies.after),
  }));
  const mock = await startProviderMock('anthropic', reply);
  cleanUps.push(mock.close);
  const { address } = temporal;
  const options = {
    connection: { address },
    taskQueue,
    store: postgres.url,
    maxConcurrentTurns: 10,
    heartbeatMs: 500,
    heartbeatTimeoutMs: 6000,
  };
  function startWorker() {
    const input = { baseURL: mock.url, apiKey: mock.apiKey, allowances };
    const starting = startWorkerProcess(new URL('tenant-agents.ts', import.meta.url), input, options);
    cleanUps.push(async () => (await starting.catch(() => undefined))?.kill());
    return starting;
  }
  const store = await openStore(postgres.url);
  cleanUps.push(() => store.close());
  const coppice = await Coppice.connect({ address, taskQueue, store });
  cleanUps.push(() => coppice.close());
  return { coppice, bill, mock, replies, startWorker };
}

test(
  'a tree that suspended when it was spent goes on in place after its worker is killed and extend is sent',
  async () => {
    const { coppice, bill, mock, startWorker } = await deployment('suspends', []);
    const worker = await startWorker();
    const { tree: id, pending } = await coppice.run('clerk', 'Go', { budget: { maxUsd: 0.005, whenSpent: 'suspend' } });
    expect([pending?.kind, mock.requests.length]).toEqual(['budget', 1]);
    await worker.kill();
    await startWorker();

    const tree = coppice.tree(id);
    expect(await tree.extend({ maxUsd: 1 })).toEqual({ ok: true });
    const result = await tree.wait();
    expect(result).toMatchObject({ status: 'done', text: 'Done', turn: 1, turns: 2 });
    expect(result.usd).toBeCloseTo(bill.usd, 9);
  },
  PATIENCE_MS,
);

test(
  '200 trees on three workers that keep being killed never pass their allowance, and leave nothing reserved',
  async () => {
    // Enough for about three quarters of their 400 calls.
    const maxUsd = 1.2;
    const { coppice, bill, mock, replies, startWorker } = await deployment('tenant', [
      { id: 'acme', maxUsd, per: 'month' },
    ]);
    const workers = await Promise.all(times(3, startWorker));
    const starts = times(200, (index) => ({
      taskQueue: 'tenant',
      workflowId: `tree-${index}`,
      args: [{ agent: 'clerk', prompt: 'Go' }],
    }));
    const trees = await Promise.all(starts.map((options) => coppice.client.workflow.start('agentTree', options)));
    let isOver = false;
    const ends = Promise.all(trees.map((tree) => tree.result())).finally(() => (isOver = true));

    let kills = 0;
    for (; !isOver; kills++) {
      const due = mock.requests.length + 30;
      await until(() => isOver || mock.requests.length >= due, PATIENCE_MS);
      if (isOver) break;
      await workers[kills % 3].kill();
      // Or the other two would finish all the trees while this one starts.
      replies.after = startWorker();
      workers[kills % 3] = await replies.after;
    }
    const results = await ends;
    const { usd, requests, reserved } = await coppice.allowance('acme');

    const outcomes = new Set(results.map(({ status, limit }) => limit ?? status));
    expect([outcomes, reserved, kills >= 5]).toEqual([new Set(['done', 'allowance']), undefined, true]);
    expect(mock.requests.some(({ aborted }) => aborted)).toBe(true);
    expect(requests).toBeGreaterThanOrEqual(mock.requests.length);
    expect([bill.usd > 0.7 * maxUsd, bill.usd <= usd + 1e-9, usd <= maxUsd]).toEqual([true, true, true]);
  },
  PATIENCE_MS,
);
