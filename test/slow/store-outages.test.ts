// The store fails just as a reply ends or a tool returns.
import { logs } from '../support/captured-logs.ts';
import { randomUUID } from 'node:crypto';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { Context } from '@temporalio/activity';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import Database from 'libsql';
import { patientStore } from '../../activities/patient-store.ts';
import { TreeStore } from '../../transcripts/tree-store.ts';
import { openStore } from '../../store/open.ts';
import { call, resultsPerCall, scripted, toolOf, woken } from '../support/agents.ts';
import { flakyProxy } from '../support/flaky-proxy.ts';
import { harness, until } from '../support/harness.ts';
import { createDatabase, sql, startPostgres } from '../support/servers.ts';

/** Too long for a page that a full SQLite file already has. */
const RECEIPT = 'paid '.repeat(4000);
let postgres, database, proxy;

beforeAll(async () => {
  postgres = await startPostgres();
}, 300_000);
afterAll(() => postgres?.stop());
beforeEach(async () => {
  // Temporal holds lines back for a moment, and the last test's warning must not pass for this one's.
  Runtime.instance().flushLogs();
  logs.length = 0;
  database = await createDatabase(postgres.url);
  proxy = await flakyProxy(database.url);
});
afterEach(async () => {
  await proxy.stop();
  await database.stop();
});

const warnings = () => logs.filter((line) => line.includes('The store failed'));

/** An agent that pays once and reports the result. `fail` is called as the tool returns, or as the last reply ends. */
async function payer(moment: 'tool' | 'reply', fail: () => unknown, options = {}) {
  const attempts = [];
  const pay = toolOf(async () => {
    attempts.push(Context.current().info.attempt);
    if (moment === 'tool') await fail();
    return RECEIPT;
  });
  const script = async ({ prompt, results }) => {
    if (prompt !== 'go') return prompt;
    if (results.length === 0) return { toolCalls: [call('pay')] };
    if (moment === 'reply' && clerk.model.calls.length === 2) await fail();
    return results[0];
  };
  const clerk = scripted('clerk', script, { tools: { pay } });
  const kit = await harness({ agents: [clerk], ...options });
  const start = () => woken(kit.coppice, 'clerk', { shutdownMs: 0 });
  async function expectNothingLost(handle) {
    const { status, text } = await handle.wait();
    expect([status, text.replace(RECEIPT, 'the receipt')]).toEqual(['done', 'the receipt']);
    expect([attempts, clerk.model.calls.length]).toEqual([[1], 2]);
  }
  return { ...kit, start, attempts, expectNothingLost };
}

describe.each(['tool', 'reply'] as const)('nothing is lost or repeated if, as a %s ends,', (moment) => {
  test('PostgreSQL is away for longer than a heartbeat may take', async () => {
    const options = { store: proxy.url, heartbeatTimeoutMs: 3000 };
    const { start, expectNothingLost } = await payer(moment, proxy.down, options);
    const { handle } = await start();
    // The back-off makes that at least 4 s.
    await until(() => proxy.refused >= 12);
    proxy.up();
    await expectNothingLost(handle);
    expect(warnings()).toHaveLength(1);
    expect(logs.join()).not.toContain(new URL(proxy.url).password || proxy.url);
  });

  test('PostgreSQL commits and its acknowledgement is lost', async () => {
    const lose = () => proxy.loseAcknowledgementOf(/paid paid/);
    const { start, expectNothingLost } = await payer(moment, lose, { store: proxy.url });
    await expectNothingLost((await start()).handle);
    expect(proxy.lostAcknowledgements).toBe(1);
  });

  test('PostgreSQL ends its sessions and comes back read-only, as in a failover', async () => {
    const name = new URL(database.url).pathname.slice(1);
    const setReadOnly = (value) =>
      sql(postgres.url, `ALTER DATABASE ${name} SET default_transaction_read_only = ${value}`);
    const failOver = async () => {
      await setReadOnly(true);
      await sql(
        postgres.url,
        `SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '${name}'`,
      );
    };
    const { start, expectNothingLost } = await payer(moment, failOver, { store: database.url });
    const { handle } = await start();
    await until(() => warnings().length);
    await setReadOnly(false);
    await expectNothingLost(handle);
  });

  test("SQLite's disk is full", async () => {
    const prepare = jest.spyOn(Database.prototype, 'prepare');
    const { start, expectNothingLost } = await payer(moment, () => limitPages(1));
    const [own] = prepare.mock.contexts as Database.Database[];
    prepare.mockRestore();
    const limitPages = (count) => own.exec(`PRAGMA max_page_count = ${count}`);
    const { handle } = await start();
    await until(() => warnings().some((line) => line.includes('SQLITE_FULL')));
    limitPages(100_000);
    await expectNothingLost(handle);
  });
});

test('a call waits while its allowance cannot be reached, and is counted once', async () => {
  let asked = 0;
  const allowances = () => (asked++ || proxy.down(), [{ id: 'acme', maxRequests: 5 }]);
  const clerk = scripted('clerk', ['Hi']);
  const { coppice } = await harness({ agents: [clerk], allowances, store: proxy.url });
  const { handle } = await woken(coppice, 'clerk');
  await until(() => proxy.refused >= 4);
  expect(clerk.model.calls).toEqual([]);
  proxy.up();
  expect((await handle.wait()).text).toBe('Hi');
  const store = await openStore(database.url);
  const standing = await store.allowances.read('acme', Date.now()).finally(() => store.close());
  expect(standing).toMatchObject({ used: { requests: 1, tokens: 20 }, held: { requests: 0 } });
});

test('a result outlasts a lock on SQLite that is held past the busy timeout and the heartbeat timeout', async () => {
  const { start, store, expectNothingLost } = await payer('tool', () => other.exec('BEGIN IMMEDIATE'));
  const other = new Database(store);
  const { handle } = await start();
  await until(() => warnings().some((line) => line.includes('SQLITE_BUSY')));
  other.exec('COMMIT');
  other.close();
  await expectNothingLost(handle);
});

test('a call whose start marker was committed without an acknowledgement still runs', async () => {
  const { start, expectNothingLost } = await payer('tool', () => {}, { store: proxy.url });
  for (const marker of [/~\d+:began/, /\.0\.0:began/]) proxy.loseAcknowledgementOf(marker);
  await expectNothingLost((await start()).handle);
  expect(proxy.lostAcknowledgements).toBe(2);
});

test("a repeated write knows its own entry from another attempt's", async () => {
  const store = await openStore(proxy.url);
  const tree = new TreeStore(patientStore(store), { tree: 't', run: randomUUID() });
  const activity = new MockActivityEnvironment({}, { logger: new DefaultLogger('ERROR') });
  const unacknowledged = (write) => (proxy.loseAcknowledgementOf(/INSERT/), activity.run(write));
  const [first, second] = [{ attempt: 1 }, { attempt: 2 }];
  try {
    expect(await unacknowledged(() => tree.begin('a'))).toBe(true);
    expect(await unacknowledged(() => tree.begin('a'))).toBe(false);
    expect(await unacknowledged(() => tree.put('a', first))).toBe(first);
    expect(await unacknowledged(() => tree.put('a', second))).toEqual(first);
    expect(await tree.file((await unacknowledged(() => tree.putFile(Uint8Array.of(7)))) as string)).toHaveLength(1);
    expect(proxy.lostAcknowledgements).toBe(5);
  } finally {
    await store.close();
  }
});

describe('while a result waits for PostgreSQL', () => {
  test('a worker can stop, and the next one does not run the tool again', async () => {
    const { start, attempts, stopWorker, restartWorker } = await payer('tool', proxy.down, { store: proxy.url });
    const { handle } = await start();
    await until(() => warnings().length);
    await stopWorker();
    proxy.up();
    await restartWorker();
    expect(await handle.wait()).toMatchObject({ status: 'done', text: expect.stringContaining('outcome is unknown') });
    expect(attempts).toEqual([1]);
  });

  test('a read fails at once, interrupt, close and delete return in about a minute, and the next wake works', async () => {
    const allPaid = () => until(() => attempts.length === 3).then(proxy.down);
    const { start, attempts } = await payer('tool', allPaid, { store: proxy.url });
    const [interrupted, closed, deleted] = await Promise.all([start(), start(), start()]);
    await until(() => warnings().length === 3);

    const startedAt = Date.now();
    await expect(interrupted.handle.transcript()).rejects.toThrow();
    expect(Date.now() - startedAt).toBeLessThan(5000);
    const replies = await Promise.all([
      interrupted.handle.interrupt(),
      closed.handle.close(),
      deleted.tree.delete().catch(() => 'not erased'),
    ]);
    expect(replies).toEqual([{ ok: true }, { ok: true }, 'not erased']);
    expect(Date.now() - startedAt).toBeLessThan(75_000);

    proxy.up();
    await deleted.tree.delete();
    const { turn } = await interrupted.handle.wake('again');
    expect(await interrupted.handle.wait({ turn })).toMatchObject({ status: 'done', text: 'again' });
    expect(resultsPerCall(await interrupted.handle.transcript())).toEqual([1]);
    expect(attempts).toEqual([1, 1, 1]);
  });
});
