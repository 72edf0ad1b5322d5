// CHAOS_KILLS and CHAOS_SEED set the length and the plan: how much work comes before each kill, and who dies.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { Coppice } from 'coppice/client';
import fc from 'fast-check';
import { until } from '../support/harness.ts';
import { openWorkflows, workflowFaults } from '../support/histories.ts';
import { startPostgres, startTemporal } from '../support/servers.ts';
import { journalAt, startWorkerProcess } from '../support/worker-process.ts';

const KILLS = Number(process.env.CHAOS_KILLS ?? 3);
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const PATIENCE_MS = 180_000;
const PARTS = ['aa', 'ab', 'ba', 'bb'];
/** Six tasks, four emails and four charges; and two model calls by each of seven handles. */
const PER_ORDER = { toolCalls: 14, tokens: 14 * 20 };

const cleanUps: (() => Promise<unknown>)[] = [];
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}, PATIENCE_MS);

async function startCluster() {
  const dir = await mkdtemp(join(tmpdir(), 'coppice-chaos-'));
  cleanUps.push(() => rm(dir, { recursive: true, force: true }));
  const postgres = await startPostgres();
  cleanUps.push(postgres.stop);
  const settings = ['limit.historyCount.suggestContinueAsNew=100'];
  const temporal = await startTemporal({ file: join(dir, 'temporal.db'), settings });
  cleanUps.push(temporal.stop);

  const journal = join(dir, 'journal');
  const { address } = temporal;
  const options = { connection: { address }, store: postgres.url, heartbeatMs: 200, heartbeatTimeoutMs: 2000 };
  function startWorker() {
    const starting = startWorkerProcess(new URL('agents.ts', import.meta.url), { journal }, options);
    cleanUps.push(async () => (await starting.catch(() => undefined))?.kill());
    return starting;
  }
  const workers = await Promise.all([startWorker(), startWorker(), startWorker()]);
  const coppice = await Coppice.connect({ address });
  cleanUps.push(() => coppice.close());
  return { coppice, temporal, workers, startWorker, journal: journalAt(journal) };
}

async function wreak({ temporal, workers, startWorker, journal }: Awaited<ReturnType<typeof startCluster>>) {
  const blow = fc.record({ calls: fc.integer({ min: 1, max: 8 }), victim: fc.constantFrom('busy', 'busy', 0, 1, 2) });
  for (const [number, { calls, victim }] of fc.sample(fc.noBias(blow), { seed: SEED, numRuns: KILLS }).entries()) {
    const due = journal.read().length + calls;
    const latest = await until(() => journal.read()[due - 1], PATIENCE_MS);
    const busy = workers.findIndex(({ pid }) => pid === latest.pid);
    const index = victim === 'busy' ? Math.max(busy, 0) : victim;
    expect(await workers[index].kill()).toMatchObject({ signal: 'SIGKILL' });
    if (number === Math.floor(KILLS / 2)) await temporal.restart();
    // The last blow needs no replacement: two workers finish the order.
    if (number < KILLS - 1) workers[index] = await startWorker();
  }
}

/** What a careful caller does: repeats a verb, with its key, while the server or the workers are away. */
function persist<T>(call: () => Promise<T>) {
  const ifAway = (error) => (['noServer', 'noWorker'].includes(error.code) ? undefined : Promise.reject(error));
  return until(() => call().catch(ifAway), PATIENCE_MS) as Promise<T>;
}

test(
  `a tree under a budget does each thing once through ${KILLS} kills and a restart of the server (seed ${SEED})`,
  async () => {
    const cluster = await startCluster();
    const { coppice, journal } = cluster;
    // Tight enough that handles have to ask for their leases.
    const tree = await coppice.start({ budget: { maxTokens: 40_000 + 3000 * KILLS, maxToolCalls: 200 * KILLS } });
    const boss = await tree.spawn('boss');

    let isOver = false;
    const havoc = wreak(cluster).finally(() => (isOver = true));
    havoc.catch(() => {});
    const lines: string[] = [];
    let orders = 0;
    while (!isOver) {
      const [turn, key] = [++orders, `order-${orders}`];
      expect(await persist(() => boss.post({ text: key, key }))).toEqual({ ok: true });
      expect(await persist(() => boss.wake(undefined, { key }))).toEqual({ ok: true, turn });
      const { pending } = await persist(() => boss.wait({ turn }));
      expect(pending?.tool).toEqual({ name: 'charge', input: { part: `${key}bb` } });
      expect(await persist(() => tree.answer({ id: pending.id, ok: true, key }))).toEqual({ ok: true });
      const result = await persist(() => boss.wait({ turn }));
      expect(result).toMatchObject({ status: 'done' });
      lines.push(...result.text.split('\n'));
    }
    await havoc;

    const ids = Array.from({ length: orders }, (_, index) => `order-${index + 1}`);
    const parts = ids.flatMap((id) => PARTS.map((part) => id + part));
    const [emails, charges] = [journal.read('email'), journal.read('charge')];
    expect(lines).toHaveLength(2 * parts.length);
    for (const [index, part] of parts.entries()) {
      const sent = emails.filter((each) => each.part === part).length;
      const isUnknown = lines[2 * index].includes('outcome is unknown');
      if (isUnknown) expect(sent).toBeLessThanOrEqual(1);
      else expect([lines[2 * index], sent]).toEqual([`emailed ${part}`, 1]);
      expect(lines[2 * index + 1]).toBe(`charged ${part}`);
      expect(new Set(charges.filter((each) => each.part === part).map(({ key }) => key)).size).toBe(1);
    }
    expect(new Set(charges.map(({ key }) => key)).size).toBe(parts.length);

    const prompts = (await boss.transcript()).filter(({ role }) => role === 'user');
    expect(JSON.stringify(prompts).match(/order-\d+/g)).toEqual(ids);
    const { toolCallsTotal, usageTotal, usageByModel } = await tree.root.snapshot();
    const [{ estimated }] = Object.values(usageByModel);
    expect(toolCallsTotal).toBe(orders * PER_ORDER.toolCalls);
    expect(usageTotal - estimated).toBe(orders * PER_ORDER.tokens);

    await tree.close();
    await until(async () => (await openWorkflows(coppice.client, tree.id)).length === 0, PATIENCE_MS);
    expect(await workflowFaults(coppice.client, tree.id)).toEqual([]);
    if (!process.env.CHAOS_KILLS) return;
    console.table({
      orders,
      'emails with an unknown outcome': lines.filter((line) => line.includes('outcome is unknown')).length,
      'charges repeated with their key': charges.length - parts.length,
      'model calls lost': journal.read('model').length - orders * 14,
    });
  },
  (2 + KILLS) * PATIENCE_MS,
);
