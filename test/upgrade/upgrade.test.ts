// Builds each release from git, has it leave trees in every state, and has today's build finish them.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { Coppice } from 'coppice/client';
import { ENGINE } from '../../workflows/protocol/engine.ts';
import { releases, runCheck } from '../release/releases.ts';
import { REPOSITORY } from '../support/command.ts';
import { until } from '../support/harness.ts';
import { engineOf, resetWorkflow, statusOf, workflowFaults } from '../support/histories.ts';
import { startProviderMock } from '../support/provider-mock.ts';
import { buildRelease } from '../support/released-build.ts';
import { filePart, jpeg } from '../support/sample-files.ts';
import { createDatabase, startPostgres, startTemporal } from '../support/servers.ts';
import { journalAt } from '../support/worker-process.ts';
import { SCENES } from './scenes.ts';

jest.setTimeout(600_000);

const WORKER = fileURLToPath(new URL('worker.mjs', import.meta.url));
const cleanUps: (() => Promise<unknown>)[] = [];
let temporal: Awaited<ReturnType<typeof startTemporal>>;
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => {
  // With eager execution, the worker of a workflow would take its activities too, and an old worker would get none.
  const settings = ['limit.historyCount.suggestContinueAsNew=150', 'system.enableActivityEagerExecution=false'];
  temporal = await startTemporal({ settings });
  postgres = await startPostgres();
});
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});
afterAll(() => Promise.all([temporal?.stop(), postgres?.stop()]));

/** One task queue and store, for workers and clients of any build. */
async function deployment(database: string) {
  const dir = await mkdtemp(join(tmpdir(), 'coppice-upgrade-'));
  cleanUps.push(() => rm(dir, { recursive: true, force: true }));
  const own = database === 'PostgreSQL' ? await createDatabase(postgres.url) : undefined;
  if (own) cleanUps.push(own.stop);
  const [{ address }, taskQueue, namespace] = [temporal, randomUUID(), 'default'];
  const store = own?.url ?? join(dir, 'store.db');

  async function startWorker(root: string, talkers?: object) {
    const options = {
      connection: { address },
      namespace,
      taskQueue,
      store,
      heartbeatMs: 200,
      heartbeatTimeoutMs: 5000,
    };
    const child = fork(WORKER, [JSON.stringify({ root, dir, options, talkers })], { execArgv: [], silent: true });
    let log = '';
    for (const output of [child.stdout, child.stderr]) output.on('data', (chunk) => (log = log.slice(-4000) + chunk));
    const exited = once(child, 'exit');
    const kill = () => (child.kill('SIGKILL'), exited);
    cleanUps.push(kill);
    await Promise.race([once(child, 'message'), exited.then(() => Promise.reject(new Error(log)))]);
    return { pid: child.pid, kill };
  }

  async function connect(Client: typeof Coppice) {
    const coppice = await Client.connect({ address, namespace, taskQueue });
    cleanUps.push(() => coppice.close());
    return coppice;
  }
  const release = () => writeFile(join(dir, 'release'), '');
  return { startWorker, connect, release, journal: journalAt(join(dir, 'journal')) };
}

test('each frozen engine still decides what its release did', async () => {
  expect(await runCheck('frozen')).toEqual(Object.fromEntries(releases().map(({ version }) => [version, []])));
});

describe.each(releases())('trees of $version', (release) => {
  let built: string;
  let Released: typeof Coppice;
  beforeAll(async () => {
    built = await buildRelease(release);
    Released = (await import(pathToFileURL(join(built, 'dist/client/index.js')).href)).Coppice;
  });

  test.each([
    { database: 'SQLite', workers: "today's worker", client: "today's" },
    { database: 'PostgreSQL', workers: "today's worker", client: "today's" },
    { database: 'SQLite', workers: "today's worker", client: "the release's" },
    { database: 'SQLite', workers: 'both workers', client: "today's" },
    { database: 'PostgreSQL', workers: 'both workers', client: "the release's" },
  ])('finish on $database, with $workers and $client client', async ({ database, workers, client }) => {
    const { startWorker, connect, journal, ...held } = await deployment(database);
    const isKilled = workers === "today's worker";
    const [old, released, today] = await Promise.all([startWorker(built), connect(Released), connect(Coppice)]);
    const trees = await Promise.all(
      Object.entries(SCENES).map(async ([name, leave]) => {
        const id = `${name} ${randomUUID()}`;
        const did = (what: string) => journal.read(what).filter(({ tree }) => tree === id);
        return { id, name, finish: await leave(released, { id, did, isKilled }) };
      }),
    );

    if (isKilled) await old.kill();
    const { pid } = await startWorker(REPOSITORY);
    await held.release();

    const outcomes = await Promise.allSettled(
      trees.map(({ finish }) => finish(client === "today's" ? today : released)),
    );
    expect(
      outcomes.flatMap((outcome, at) => ('reason' in outcome ? `${trees[at].name}: ${outcome.reason.stack}` : [])),
    ).toEqual([]);
    expect(journal.read().some((entry) => entry.pid === pid)).toBe(true);
    if (!isKilled) return;
    for (const { id } of trees) expect(await workflowFaults(today.client, id)).toEqual([]);
    const idle = trees.find(({ name }) => name === 'idle').id;
    expect([await engineOf(today.client, idle), await engineOf(today.client, `${idle}/hand.1`)]).toEqual([
      ENGINE,
      ENGINE,
    ]);
  });

  test("end at a Reset under today's worker, but not for one that the release let them outlive", async () => {
    const { startWorker, connect } = await deployment('SQLite');
    const [old, released, today] = await Promise.all([startWorker(built), connect(Released), connect(Coppice)]);
    const suspended = await released.run('boss', 'hand:pay');
    const tree = await released.start();
    const hand = await tree.spawn('hand');
    if (release.engine === 1) await resetWorkflow(released.client, `${tree.id}/hand.1`, -1);
    await hand.wake('say');
    await hand.wait();
    await old.kill();
    await startWorker(REPOSITORY);

    await resetWorkflow(today.client, suspended.tree, 1);

    const error = expect.stringContaining("Temporal's Reset");
    expect(await today.tree(suspended.tree).wait()).toMatchObject({ status: 'error', error });
    await today.tree(suspended.tree).close();
    expect(await statusOf(today.client, `${suspended.tree}/boss.1/hand.1`)).toBe('COMPLETED');
    const same = today.tree(tree.id).handle(hand.id);
    await same.wake('say');
    expect(await same.wait({ turn: 2 })).toMatchObject({ status: 'done', text: 'said' });
  });

  test('go on where a provider had come to refuse them for good', async () => {
    const { startWorker, connect } = await deployment('SQLite');
    const give = (input) => ({ toolCalls: [{ name: 'give', input }] });
    const thought = { reasoning: { text: 'Hm' }, text: 'Hello' };
    const cases = {
      forgotten: ['openai-responses', thought],
      rebound: ['anthropic', thought],
      longCall: ['anthropic', give({ type: 'text', value: 'word '.repeat(40_000) })],
      longResult: ['anthropic', give({ type: 'text', value: 'word ', times: 40_000 })],
      longPrompt: ['vllm', 'Hello', 'word '.repeat(40_000)],
      refusedPrompt: ['vllm', 'Hello', '☃'],
      wrongType: ['anthropic', give({ type: 'content', value: [filePart(jpeg(), 'image/png')] })],
    } as const;
    const refuse = (body) => (JSON.stringify(body).includes('☃') ? 'Not allowed' : undefined);
    const [mocks, talkers] = [{}, {}];
    for (const [name, [dialect, first]] of Object.entries(cases)) {
      const mock = await startProviderMock(dialect, (_, index) => (index ? 'Yes' : first), {
        contextTokens: 20_000,
        refuse,
      });
      cleanUps.push(mock.close);
      mocks[name] = mock;
      talkers[name] = { dialect, modelId: mock.model.modelId, baseURL: mock.url, apiKey: mock.apiKey };
    }
    const [old, released, today] = await Promise.all([
      startWorker(built, talkers),
      connect(Released),
      connect(Coppice),
    ]);
    const tree = await released.start();
    const turn = async (handle, prompt) => handle.wait({ turn: (await handle.wake(prompt)).turn });
    const ids = {};
    for (const [name, [, , prompt = 'More']] of Object.entries(cases)) {
      const handle = await tree.spawn(name);
      ids[name] = handle.id;
      await turn(handle, 'I am Ann');
      mocks[name].forget();
      // The instructions name the worker's build, so that one is broken by the deploy itself.
      if (name === 'rebound' || release.engine > 1) continue;
      await turn(handle, prompt);
      expect([name, (await turn(handle, 'There?')).status]).toEqual([name, 'error']);
    }
    await old.kill();
    await startWorker(REPOSITORY, talkers);

    for (const name of Object.keys(cases)) {
      const { status, text, error } = await turn(today.tree(tree.id).handle(ids[name]), 'And now?');
      expect({ name, status, text, error }).toEqual({ name, status: 'done', text: 'Yes' });
      expect(mocks[name].requests.at(-1).view.text).toMatch(/I am Ann[^]*And now\?/);
    }
    expect(mocks.rebound.requests.filter(({ rejected }) => rejected)).toEqual([]);
    expect(mocks.wrongType.requests.at(-1).view.media).toEqual([{ mediaType: 'image/jpeg', bytes: 200 }]);
  });

  test('are revived by extend where they were left spent', async () => {
    const { startWorker, connect } = await deployment('SQLite');
    const [old, released, today] = await Promise.all([startWorker(built), connect(Released), connect(Coppice)]);
    const { id } = await released.start({ budget: { maxTokens: 40 } });
    const left = await released.tree(id).spawn('boss', { budget: { maxToolCalls: 1 } });
    await left.wake('hand:say');
    expect(await left.wait()).toMatchObject({ status: 'incomplete', limit: 'maxTokens' });
    await old.kill();
    await startWorker(REPOSITORY);

    const tree = today.tree(id);
    const boss = tree.handle(left.id);
    expect(await tree.extend({ maxUsd: 1 })).toMatchObject({ ok: false, error: expect.stringContaining('no maxUsd') });
    expect([await tree.extend({ maxTokens: 100_000 }), await boss.extend({ maxToolCalls: 5 })]).toEqual([
      { ok: true },
      { ok: true },
    ]);
    const { turn } = await boss.wake('hand:say');
    expect(await boss.wait({ turn })).toMatchObject({ status: 'done', text: 'said', totalTokens: 60, usd: 0.06 });
    expect(await tree.root.snapshot()).toMatchObject({ usageTotal: 100, poolTokens: 100_040 - 100 });
  });

  test("share a task queue with today's trees, whose limit in money the release's worker cannot get round", async () => {
    const { startWorker, connect, journal } = await deployment('SQLite');
    const [{ pid }, today] = await Promise.all([startWorker(REPOSITORY), connect(Coppice)]);
    const tree = await today.start({ budget: { maxUsd: 1000 } });
    const boss = await tree.spawn('boss');
    await startWorker(built);
    await boss.wake(Array(6).fill('hand:say').join(' '));
    expect(await boss.wait()).toMatchObject({ status: 'done', usd: 0.16 });
    if (release.engine === 1) expect(journal.read('model').map((call) => call.pid)).toEqual(Array(8).fill(pid));
  });

  test("run an approver's input on today's worker alone, since the release's would run the model's", async () => {
    const { startWorker, connect, journal } = await deployment('SQLite');
    const [{ pid }, today] = await Promise.all([startWorker(REPOSITORY), connect(Coppice)]);
    const tree = await today.start();
    const hand = await tree.spawn('hand');
    await hand.run(Array(6).fill('pay').join(' '));
    await startWorker(built);
    for (const { id } of await tree.requests()) await tree.answer({ id, ok: true, input: { cents: 1 } });
    await until(async () => (await hand.wait()).status === 'done', 100_000);
    if (release.engine === 1) expect(journal.read('pay').map((call) => call.pid)).toEqual(Array(6).fill(pid));
  });

  test("keep what only today's engine can judge until their call is over, and then hand it on", async () => {
    const { startWorker, connect, journal, ...held } = await deployment('SQLite');
    const [old, released, today] = await Promise.all([startWorker(built), connect(Released), connect(Coppice)]);
    const tree = await released.start();
    await (await tree.spawn('hand')).wake('hold');
    await until(() => journal.read('hold').length);
    await old.kill();
    await startWorker(REPOSITORY);
    const hand = today.tree(tree.id).handle('root/hand.1');
    const workflow = today.client.workflow.getHandle(`${tree.id}/hand.1`);

    await workflow.signal('post', { text: 'later', fromTheFuture: true });
    const { refusals } = await hand.snapshot();
    expect([await engineOf(today.client, workflow.workflowId), refusals.length]).toEqual([
      release.engine,
      release.engine < ENGINE ? 0 : 1,
    ]);
    await held.release();

    expect(await hand.wait()).toMatchObject({ status: 'done', text: 'hold done' });
    expect(await engineOf(today.client, workflow.workflowId)).toBe(ENGINE);
    expect((await hand.snapshot()).refusals).toMatchObject([{ error: expect.stringContaining('fromTheFuture') }]);
  });
});
