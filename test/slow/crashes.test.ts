import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { harness, until } from '../support/harness.ts';
import { workflowFaults } from '../support/histories.ts';
import { type Shop, workerOptions } from '../support/shop-agents.ts';
import { journalAt, startWorkerProcess, type WorkerProcess } from '../support/worker-process.ts';

const SHOP = new URL('../support/shop-agents.ts', import.meta.url);
const QUICK = { heartbeatMs: 100, heartbeatTimeoutMs: 2000 };
const dir = mkdtempSync(join(tmpdir(), 'coppice-crashes-'));
const processes: WorkerProcess[] = [];

afterEach(async () => void (await Promise.all(processes.splice(0).map((each) => each.kill()))));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

async function shop(worker: 'own' | 'none' = 'own') {
  const id = randomUUID();
  const file = join(dir, id);
  const kit = await harness({ ...workerOptions({ journal: file }), ...QUICK, worker });
  return { ...kit, id, file, journal: journalAt(file), tree: kit.coppice.tree(id) };
}

/** A shop whose only worker is another process. `restartWorker()` brings in a healthy one. */
async function doomedShop(flaws: Omit<Shop, 'journal'> = {}) {
  const kit = await shop('none');
  const { address, taskQueue, store } = kit;
  const options = { connection: { address }, taskQueue, store, ...QUICK, temporal: { shutdownGraceTime: 100 } };
  const worker = await startWorkerProcess(SHOP, { journal: kit.file, ...flaws }, options);
  processes.push(worker);
  return { ...kit, worker };
}

describe('a worker that is killed', () => {
  test('while a refund awaits approval costs no second email and no second model call', async () => {
    const { coppice, id, tree, journal, worker, restartWorker } = await doomedShop();
    const asked = await coppice.run('clerk', 'email refund', { id });
    expect(asked).toMatchObject({ status: 'pending', pending: { tool: { name: 'refund', input: { cents: 7000 } } } });
    await worker.kill();
    await restartWorker();

    expect(await tree.requests()).toEqual([asked.pending]);
    const result = await tree.resume({ id: asked.pending.id, ok: true });

    expect(result).toMatchObject({ status: 'done', text: '["email done","refund done"]' });
    expect(journal.read()).toMatchObject([
      { what: 'model', pid: worker.pid },
      { what: 'email', pid: worker.pid },
      { what: 'refund', pid: process.pid, input: { cents: 7000 } },
      { what: 'model', pid: process.pid },
    ]);
  });

  test('inside a tool does not have it run again, and the model is told that the outcome is unknown', async () => {
    const { coppice, id, tree, journal, worker, restartWorker } = await doomedShop({ hangIn: 'email' });
    const running = coppice.run('clerk', 'email', { id });
    await until(() => journal.read('email').length);
    await worker.kill();
    await restartWorker();

    expect(await running).toMatchObject({ status: 'done', text: expect.stringMatching(/outcome is unknown/) });
    expect(journal.read('email')).toHaveLength(1);
    expect((await tree.root.snapshot()).usdByModel['tool:email']).toBe(1);
  });

  test('inside idempotent tools has each run again with the key that it had', async () => {
    const { coppice, id, journal, worker, restartWorker } = await doomedShop({ hangIn: 'charge' });
    const running = coppice.run('clerk', 'charge charge', { id });
    await until(() => journal.read('charge').length === 2);
    await worker.kill();
    await restartWorker();

    expect(await running).toMatchObject({ status: 'done', text: '["charge done","charge done"]' });
    const keys = journal.read('charge').map(({ key }) => key);
    expect(new Set(keys).size).toBe(2);
    expect(keys.slice(2).sort()).toEqual(keys.slice(0, 2).sort());
    expect((await coppice.tree(id).root.snapshot()).usdByModel['tool:charge']).toBe(2);
  });

  test.each([
    ['a reply does not have it paid for twice', 'coppice.model'],
    ["a tool's result does not lose it", 'coppice.tool'],
  ])('just after it stored %s', async (_, dieAfter) => {
    const { coppice, id, journal, worker, restartWorker } = await doomedShop({ dieAfter });
    const running = coppice.run('clerk', 'email', { id });
    expect(await worker.exited).toMatchObject({ signal: 'SIGKILL' });
    await restartWorker();

    expect(await running).toMatchObject({ status: 'done', text: '["email done"]', turns: 2, totalTokens: 40 });
    expect(journal.read().map(({ what }) => what)).toEqual(['model', 'email', 'model']);
  });
});

test.each([
  ['SIGKILL', { code: null, signal: 'SIGKILL' }],
  ['SIGTERM', { code: 0, signal: null }],
] as const)('after %s in a model call another worker goes on, and the lost call is charged', async (signal, exit) => {
  const { coppice, id, tree, journal, worker, restartWorker } = await doomedShop({ hangIn: 'model' });
  const running = coppice.run('clerk', 'email', { id });
  await until(() => journal.read('model').length);
  expect(await worker.kill(signal)).toEqual(exit);
  await restartWorker();

  expect(await running).toMatchObject({ status: 'done', text: '["email done"]', turns: 2 });
  expect((await tree.trace()).join('\n')).not.toMatch(/interrupted/);
  const { usageTotal, usageByModel } = await tree.root.snapshot();
  const [{ estimated }] = Object.values(usageByModel);
  expect(estimated).toBeGreaterThan(0);
  expect(usageTotal).toBe(40 + estimated);
});

describe('a worker that takes over a suspended tree', () => {
  async function suspended() {
    const kit = await shop();
    const { pending } = await kit.coppice.run('clerk', 'refund', { id: kit.id });
    return { ...kit, approval: { id: pending.id, ok: true } };
  }
  const model = scriptedModel(({ results }) => results.join());

  test('with changed definitions replays it, and a tool that is gone is an error result', async () => {
    const { client, id, tree, journal, approval, restartWorker } = await suspended();
    const clerk = agent('clerk', { does: 'does less', model, budget: { maxTurns: 1 }, onClose() {} });
    await restartWorker({ agents: [clerk] });

    const result = await tree.resume(approval);

    expect(result).toMatchObject({ status: 'done', text: expect.stringMatching(/no tool "refund"/) });
    expect(journal.read('refund')).toEqual([]);
    expect(await workflowFaults(client, id)).toEqual([]);
  });

  test('without its agent ends the turn with an error that names the agents it has', async () => {
    const { client, id, tree, approval, restartWorker } = await suspended();
    await restartWorker({ agents: [agent('porter', { does: 'carries', model })] });

    const result = await tree.resume(approval);

    expect(result).toMatchObject({ status: 'error', error: expect.stringMatching(/no agent "clerk".*porter/) });
    expect(await workflowFaults(client, id)).toEqual([]);
  });

  test('with another store says so, and the call waits for a worker that has the right one', async () => {
    const { client, id, tree, journal, approval, restartWorker } = await suspended();
    await restartWorker({ store: join(dir, 'other.db') });
    await tree.answer(approval);

    const complaint = await until(async () => {
      const { raw } = await client.workflow.getHandle(`${id}/clerk.1`).describe();
      return raw.pendingActivities?.[0]?.lastFailure?.message;
    });
    expect(complaint).toMatch(/must share one store/);
    expect(journal.read('refund')).toEqual([]);

    await restartWorker();
    expect(await tree.wait()).toMatchObject({ status: 'done', text: '["refund done"]' });
    expect(journal.read('refund')).toHaveLength(1);
  });
});
