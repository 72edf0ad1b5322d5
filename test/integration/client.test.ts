import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Client, Connection, type WorkflowClientInterceptor } from '@temporalio/client';
import { agent, suspend, tool } from 'coppice';
import { Coppice, CoppiceError } from 'coppice/client';
import { scriptedModel } from 'coppice/testing';
import Database from 'libsql';
import { z } from 'zod';
import { freePort } from '../../worker/server/ports.ts';
import { gate, harness, impatiently, until } from '../support/harness.ts';

const LONG = '"é😀\n'.repeat(120_000);
const gates = new Map<string, ReturnType<typeof gate>>();

/** A prompt whose reply waits for `open()`. */
function held() {
  const prompt = `held ${randomUUID()}`;
  gates.set(prompt, gate());
  const reached = () => until(() => model.calls.some((call) => call.prompt === prompt));
  return { prompt, reached, ...gates.get(prompt)! };
}

const model = scriptedModel(async ({ prompt, results }) => {
  await gates.get(prompt)?.opened;
  if (results.length) return `got ${results.join(', ')}`;
  if (prompt === 'long') return LONG;
  if (prompt === 'fail') return { error: { status: 400 } };
  if (prompt === 'pay') return { toolCalls: [{ name: 'pay', input: { note: 'rent' } }] };
  if (prompt === 'pay long') return { toolCalls: [{ name: 'pay', input: { note: LONG } }] };
  if (prompt === 'ask') return { toolCalls: Array.from({ length: 60 }, () => ({ name: 'ask' })) };
  if (prompt === 'delegate') return { toolCalls: [{ name: 'task', input: { agent: 'clerk', prompt: 'pay' } }] };
  return `echo ${prompt}`;
});
const tools = {
  pay: tool({ inputSchema: z.object({ note: z.string() }), needsApproval: true, execute: () => 'paid' }),
  ask: tool({ inputSchema: z.object({}), execute: () => suspend({ kind: 'input', prompt: 'why? '.repeat(150) }) }),
};
const clerk = agent('clerk', { does: 'does as told', tools });
const boss = agent('boss', { does: 'delegates', team: [clerk] });
const extract = agent('extract', {
  does: 'extracts',
  output: z.object({ note: z.string() }),
  model: scriptedModel(() => JSON.stringify({ note: LONG })),
});
const options = { agents: [boss, extract], model };

let shared: Awaited<ReturnType<typeof harness>>;
let coppice: Coppice;
beforeAll(async () => ({ coppice } = shared = await harness({ ...options, keep: true })));
afterAll(() => shared.close());

async function spawnClerk(start = {}, on = coppice) {
  const tree = await on.start(start);
  const handle = await tree.spawn('clerk');
  return { tree, handle, workflow: shared.client.workflow.getHandle(`${tree.id}/clerk.1`) };
}
const failure = (code: string, message: RegExp | string, more = {}) => ({
  name: 'CoppiceError',
  code,
  message: typeof message === 'string' ? expect.stringContaining(message) : expect.stringMatching(message),
  ...more,
});
const exists = (id: string) =>
  shared.client.workflow
    .getHandle(id)
    .describe()
    .then(Boolean, (error) => (error.name === 'WorkflowNotFoundError' ? false : Promise.reject(error)));

describe('bad input', () => {
  test('a verb is refused with its cause, and the workflow never sees it', async () => {
    const { tree, handle, workflow } = await spawnClerk();
    await handle.snapshot();
    const { historyLength } = await workflow.describe();
    const circular: any = {};
    circular.self = circular;
    const deep = JSON.parse('['.repeat(20_000) + ']'.repeat(20_000));
    const refused = (error: RegExp, more = {}) => ({ ok: false, error: expect.stringMatching(error), ...more });

    expect(await handle.wake('x'.repeat(5_000_000))).toEqual(refused(/prompt/, { limit: 'promptBytes' }));
    expect(await handle.post({ text: 'x'.repeat(70_000) })).toEqual(refused(/text/, { limit: 'inboxItemBytes' }));
    expect(await handle.post({ txt: 'hi' } as any)).toEqual(refused(/the fields are text, from, channel/));
    expect(await tree.answer({ id: 'a', ok: true, data: circular })).toEqual(refused(/circular/));
    expect(await tree.answer({ id: 'a', ok: true, data: 1n })).toEqual(refused(/BigInt/));
    expect(await tree.answer({ id: 'a', ok: true, data: deep })).toEqual(refused(/nest/, { limit: 'jsonDepth' }));
    await expect(handle.wait({ timeout: 5 } as any)).rejects.toMatchObject(failure('refused', 'turn, timeoutMs'));
    await expect(handle.wait({ turn: 0 })).rejects.toMatchObject(failure('refused', 'from 1 up'));
    expect((await workflow.describe()).historyLength).toBe(historyLength);
  });

  test('start and run throw before there is a tree', async () => {
    const id = randomUUID();
    await expect(coppice.start({ id, budget: { maxTokens: NaN } })).rejects.toMatchObject(failure('refused', 'NaN'));
    await expect(coppice.start({ id, budget: { tokens: 1 } as any })).rejects.toMatchObject(
      failure('refused', 'maxTokens'),
    );
    await expect(coppice.run('clerk', 'x'.repeat(3_000_000), { id })).rejects.toMatchObject({ limit: 'promptBytes' });
    await expect(coppice.run(clerk as any, 'hi', { id })).rejects.toMatchObject(failure('refused', 'agent'));
    await expect(coppice.start({ id: 'a/b.1' })).rejects.toThrow(CoppiceError);
    expect(() => coppice.tree('a').handle('clerk.1')).toThrow('root/support.1');
    expect(await exists(id)).toBe(false);
  });

  test('an unknown agent, handle or tree is named, with what there is instead', async () => {
    const { tree } = await spawnClerk({ budget: { maxChildren: 2 } });
    await expect(tree.spawn('clerc')).rejects.toMatchObject(failure('refused', /clerc.*clerk/));
    await expect(coppice.run('clerc', 'hi')).rejects.toMatchObject(failure('refused', /clerc.*clerk/));
    const ghost = tree.handle('root/clerk.7');
    for (const use of [() => ghost.wake(), () => ghost.wait(), () => ghost.snapshot(), () => ghost.transcript()]) {
      await expect(use()).rejects.toMatchObject(failure('notFound', 'no handle root/clerk.7. root has root/clerk.1.'));
    }
    await until(async () => (await coppice.list({ limit: 1 })).length);
    for (const use of ['list', 'close', 'requests', 'delete', 'wait'] as const) {
      await expect(coppice.tree('no-such')[use]()).rejects.toMatchObject(failure('notFound', /"no-such".*trees are/));
    }
  });

  test('a refused spawn carries its limit', async () => {
    const { tree } = await spawnClerk({ budget: { maxChildren: 1 } });
    await expect(tree.spawn('clerk')).rejects.toMatchObject({ code: 'refused', limit: 'maxChildren' });
  });

  test('a workflow that is no tree is left alone', async () => {
    const id = randomUUID();
    const other = await shared.client.workflow.start('billing', { workflowId: id, taskQueue: randomUUID() });
    await expect(coppice.start({ id })).rejects.toMatchObject(failure('refused', 'of the type billing'));
    await expect(coppice.tree(id).delete()).rejects.toMatchObject(failure('notFound', 'no tree'));
    expect((await other.describe()).status.name).toBe('RUNNING');
    await other.terminate();
  });
});

describe('what is missing is named', () => {
  test('no server, no namespace and no worker, with no tree left behind', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const id = randomUUID();
    const lonely = await Coppice.connect({ address: shared.address, taskQueue: 'nobody' });
    const lost = await Coppice.connect({ address: shared.address, namespace: 'nowhere' });
    const connection = Connection.lazy({ address, interceptors: [] });
    const cutOff = new Coppice({ client: new Client({ connection }) });
    await impatiently(() =>
      Promise.all([
        expect(Coppice.connect({ address })).rejects.toMatchObject(failure('noServer', address)),
        expect(cutOff.tree(id).list()).rejects.toMatchObject(failure('noServer', address)),
        expect(lost.start()).rejects.toMatchObject(failure('failed', 'no namespace "nowhere"')),
        expect(lonely.start({ id })).rejects.toMatchObject(failure('noWorker', /"nobody".*coppice worker/)),
        expect(lonely.run('clerk', 'hi', { id })).rejects.toMatchObject(failure('noWorker', '"nobody"')),
      ]),
    ).finally(() => Promise.all([lonely.close(), lost.close(), connection.close()]));
    expect(await exists(id)).toBe(false);
  });

  test('a worker that has gone fails new calls, while a wait that has begun outlasts it', async () => {
    const own = await harness(options);
    const { handle } = await spawnClerk({}, own.coppice);
    const waiting = handle.wait();
    await handle.snapshot();
    await own.stopWorker();
    const id = randomUUID();
    await impatiently(() =>
      Promise.all([
        expect(handle.snapshot()).rejects.toMatchObject(failure('noWorker', own.taskQueue)),
        expect(handle.wake('hi', { key: 'k' })).rejects.toMatchObject(failure('noWorker', 'pass the key "k"')),
        expect(own.coppice.run('clerk', 'hi', { id })).rejects.toMatchObject(failure('noWorker', own.taskQueue)),
      ]),
    );
    await own.restartWorker();
    expect(await handle.wake('hi', { key: 'k' })).toEqual({ ok: true, turn: 1 });
    expect(await waiting).toMatchObject({ status: 'done', text: 'echo hi' });
    expect(await own.coppice.run('clerk', 'again', { id })).toMatchObject({ text: 'echo again' });
  });
});

describe('verbs', () => {
  test('a key makes a repeat harmless, even after the handle has closed', async () => {
    const tree = await coppice.start();
    const [handle, again] = await Promise.all([1, 2].map(() => tree.spawn('clerk', { key: 's' })));
    expect(again.id).toBe(handle.id);
    await Promise.all([1, 2].map(() => handle.post({ text: 'once', key: 'p' })));
    expect((await handle.snapshot()).inbox).toHaveLength(1);
    expect(await handle.wake('hi', { key: 'w' })).toEqual({ ok: true, turn: 1 });
    await handle.wait();
    await tree.close();
    expect(await handle.wake('hi', { key: 'w' })).toEqual({ ok: true, turn: 1 });
    expect(await handle.wake('hi')).toEqual({ ok: false, error: expect.stringContaining('closed') });
    expect(await handle.close()).toEqual({ ok: true });
    expect(await handle.snapshot()).toMatchObject({ state: 'closed', turnsTotal: 1 });
  });

  test('20 callers posting at once lose nothing that was accepted', async () => {
    const { handle } = await spawnClerk({ inboxCap: 15 });
    const texts = Array.from({ length: 20 }, (_, index) => `item ${index}`);
    const replies = await Promise.all(texts.map((text) => handle.post({ text })));
    const accepted = texts.filter((_, index) => replies[index].ok);
    expect(accepted).toHaveLength(15);
    expect((await handle.snapshot()).inbox.map(({ text }) => text).sort()).toEqual(accepted.sort());
  });

  test('30 callers on connections of their own all get through, once each', async () => {
    const { tree, handle } = await spawnClerk();
    const callers = await Promise.all(Array.from({ length: 30 }, () => Coppice.connect({ address: shared.address })));
    const post = (caller) => caller.tree(tree.id).handle(handle.id).post({ text: 'tick', channel: 'timer' });
    try {
      expect(await Promise.all(callers.map(post))).toEqual(callers.map(() => ({ ok: true })));
      expect((await handle.snapshot()).inbox).toMatchObject([{ count: 30 }]);
    } finally {
      await Promise.all(callers.map((caller) => caller.close()));
    }
  });

  test('a burst of verbs stays within Temporal’s limit on Updates in flight', async () => {
    let [inFlight, most] = [0, 0];
    const counter: WorkflowClientInterceptor = {
      startUpdate(input, next) {
        most = Math.max(most, ++inFlight);
        return next(input).finally(() => inFlight--);
      },
    };
    const client = new Client({ connection: shared.client.connection, interceptors: { workflow: [counter] } });
    const { tree, handle } = await spawnClerk();
    const post = () => new Coppice({ client }).tree(tree.id).handle(handle.id).post({ text: 'tick', channel: 'timer' });
    await Promise.all(Array.from({ length: 30 }, post));
    expect((await handle.snapshot()).inbox).toMatchObject([{ count: 30 }]);
    expect(most).toBeGreaterThan(1);
    expect(most).toBeLessThanOrEqual(10);
  });

  test('close returns only when the turn that it let finish has ended', async () => {
    const { handle, workflow } = await spawnClerk();
    const turn = held();
    await handle.wake(turn.prompt);
    await turn.reached();
    const closing = handle.close();
    await until(async () => (await handle.trace()).some((line) => line.includes('closing')));
    turn.open();
    await closing;
    expect((await workflow.describe()).status.name).toBe('COMPLETED');
    expect(await handle.wait()).toMatchObject({ status: 'done' });
  });
});

describe('wait', () => {
  test('50 waiters all get the result, and add no history', async () => {
    const { tree, handle, workflow } = await spawnClerk();
    const turn = held();
    await handle.wake(turn.prompt);
    await turn.reached();
    await handle.snapshot();
    const { historyLength } = await workflow.describe();
    const others = await Promise.all([1, 2, 3, 4].map(() => Coppice.connect({ address: shared.address })));
    const clients = [coppice, ...others];
    const waiters = Array.from({ length: 50 }, (_, index) => clients[index % 5].tree(tree.id).handle(handle.id).wait());
    expect(await handle.wait({ turn: 1, timeoutMs: 300 })).toMatchObject({ status: 'timeout', turn: 1, isError: true });
    expect((await workflow.describe()).historyLength).toBe(historyLength);
    turn.open();
    const results = await Promise.all(waiters).finally(() => Promise.all(others.map((other) => other.close())));
    expect(results.map(({ text }) => text)).toEqual(Array(50).fill(`echo ${turn.prompt}`));
    expect(await handle.wait({ timeoutMs: 0 })).toEqual(results[0]);
  });

  test('closing the client ends its waits', async () => {
    const own = await Coppice.connect({ address: shared.address, taskQueue: shared.taskQueue });
    const { handle } = await spawnClerk({}, own);
    const ended = expect(handle.wait({ timeoutMs: 2 ** 40 })).rejects.toThrow('has been closed');
    await handle.snapshot();
    await own.close();
    await ended;
  });

  test('a terminated handle is closed, has no requests, and gives an error', async () => {
    const { handle, workflow } = await spawnClerk();
    await handle.wake('pay');
    expect(await handle.wait()).toMatchObject({ status: 'pending' });
    const waiting = handle.wait({ turn: 2 });
    await workflow.terminate();
    const terminated = { status: 'error', error: expect.stringContaining('terminated') };
    expect(await waiting).toMatchObject(terminated);
    expect(await handle.wait()).toMatchObject(terminated);
    expect(await handle.snapshot()).toMatchObject({ state: 'closed', pendingReq: null });
    expect(await handle.requests()).toEqual([]);
  });
});

describe('trees', () => {
  test('run attaches to a live tree, and gives a finished one’s Result without a second call', async () => {
    const id = randomUUID();
    const turn = held();
    const first = coppice.run('clerk', turn.prompt, { id });
    await turn.reached();
    const second = coppice.run('clerk', turn.prompt, { id });
    turn.open();
    expect(await first).toMatchObject({ status: 'done', tree: id, handle: 'root/clerk.1' });
    expect(await second).toEqual(await first);
    expect(await coppice.run('clerk', turn.prompt, { id })).toEqual(await first);
    expect(await coppice.tree(id).wait()).toEqual(await first);
    expect(model.calls.filter(({ prompt }) => prompt === turn.prompt)).toHaveLength(1);
    await until(async () => (await coppice.list()).some((tree) => tree.id === id && tree.status === 'completed'));
  });

  test('a failed turn is a Result, and a refused run frees its id', async () => {
    expect(await coppice.run('clerk', 'fail')).toMatchObject({ status: 'error', isError: true });
    const id = randomUUID();
    await expect(coppice.run('clerc', 'hi', { id })).rejects.toThrow('clerc');
    expect(await coppice.run('clerk', 'hi', { id })).toMatchObject({ text: 'echo hi' });
  });

  test.each([
    ['cancel', 'closed'],
    ['terminate', 'error'],
  ] as const)('an operator’s %s ends a run as %s', async (action, status) => {
    const id = randomUUID();
    const turn = held();
    const running = coppice.run('clerk', turn.prompt, { id, shutdownMs: 0 });
    await turn.reached();
    await shared.client.workflow.getHandle(id)[action]();
    expect(await running).toMatchObject({ status });
    await coppice.tree(id).close();
    expect((await coppice.tree(id).list()).map(({ state }) => state)).toEqual(['closed', 'closed']);
  });

  test('run returns at pending, again if repeated, and resume gives the top agent’s Result', async () => {
    const id = randomUUID();
    const { pending } = await coppice.run('boss', 'delegate', { id });
    expect(pending).toMatchObject({ handle: 'root/boss.1/clerk.1', tool: { name: 'pay', input: { note: 'rent' } } });
    expect((await coppice.run('boss', 'delegate', { id })).pending).toEqual(pending);
    const answer = { id: pending!.id, ok: true, key: 'yes' };
    const result = await coppice.tree(id).resume(answer);
    expect(result).toMatchObject({ status: 'done', handle: 'root/boss.1', text: 'got got paid' });
    expect(await coppice.tree(id).resume(answer)).toEqual(result);
    await expect(coppice.tree(id).resume({ id: pending!.id, ok: true })).rejects.toMatchObject({ code: 'refused' });
  });

  test('resume passes over an ancestor that is in no turn', async () => {
    const { tree, handle } = await spawnClerk();
    const below = await handle.spawn('boss');
    await below.wake('delegate');
    const { pending } = await below.wait();
    expect(await tree.resume({ id: pending!.id, ok: true })).toMatchObject({ handle: below.id, status: 'done' });
    await tree.spawn('clerk');
    const ids = ['root', handle.id, below.id, `${below.id}/clerk.1`, 'root/clerk.2'];
    expect((await tree.list()).map(({ id }) => id)).toEqual(ids);
    const wakes = (await tree.trace()).filter((line) => line.includes('idle→running'));
    expect(wakes.map((line) => line.split(':')[0])).toEqual(ids.slice(2, 4));
  });

  test('start attaches to a live tree, and a new tree of an old id shows nothing of the old', async () => {
    const { tree, handle } = await spawnClerk();
    const { id } = tree;
    expect(await (await coppice.start({ id })).list()).toHaveLength(2);
    await expect(coppice.run('clerk', 'hi', { id })).rejects.toMatchObject(failure('refused', 'made by start'));
    await tree.close();
    expect(await (await coppice.start({ id })).list()).toHaveLength(1);
    await expect(handle.snapshot()).rejects.toMatchObject(failure('notFound', 'no children'));
  });

  test('requests lists more than one report holds', async () => {
    const tree = await coppice.start();
    const top = await tree.spawn('clerk');
    const askers = await Promise.all([1, 2].map(() => top.spawn('clerk')));
    await Promise.all(askers.map((asker) => asker.wake('ask').then(() => asker.wait())));
    expect((await shared.client.workflow.getHandle(tree.id).query<unknown[]>('requests')).length).toBeLessThan(120);
    expect(new Set((await tree.requests()).map(({ id }) => id)).size).toBe(120);
  });

  test('delete erases the conversations of a tree that Temporal has forgotten', async () => {
    const { tree: id } = await coppice.run('clerk', 'forget this');
    const store = new Database(shared.store);
    const entries = () => store.prepare('SELECT id FROM entries WHERE tree = ?').all(`default/${id}`);
    for (const workflowId of [id, `${id}/clerk.1`]) {
      await shared.client.workflowService.deleteWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId },
      });
    }
    await until(async () => !(await exists(id)));
    const unserved = new Coppice({ client: shared.client, taskQueue: randomUUID() });
    await expect(impatiently(() => unserved.tree(id).delete())).rejects.toMatchObject(
      failure('notFound', /may still hold.*No worker/),
    );
    expect(entries()).not.toEqual([]);

    await coppice.tree(id).delete();

    expect(entries()).toEqual([]);
    store.close();
  });

  test.each([`it's `, `a"\\b `])(
    'delete erases the tree %s… everywhere, and no tree whose id starts the same',
    async (start) => {
      const id = start + randomUUID();
      const neighbour = await coppice.run('clerk', 'stays', { id: `${id}/b` });
      const { tree, handle } = await spawnClerk({ id });
      await handle.wake('hi');
      await handle.wait();
      await handle.transcript();
      const store = new Database(shared.store);
      const tables = store.prepare(`SELECT name FROM sqlite_master WHERE type = 'table'`).all() as { name: string }[];
      const stored = () => JSON.stringify(tables.map(({ name }) => store.prepare(`SELECT * FROM ${name}`).all()));
      expect(stored()).toContain(id.slice(5) + '"');

      await tree.delete();
      expect(await exists(id)).toBe(false);
      expect(stored()).not.toContain(id.slice(5) + '"');
      store.close();
      const left = async () => {
        const ids = [];
        for await (const run of shared.client.workflow.list())
          if (run.workflowId.startsWith(id)) ids.push(run.workflowId);
        return ids.sort();
      };
      await until(async () => (await left()).length === 2);
      expect(await left()).toEqual([`${id}/b`, `${id}/b/clerk.1`]);
      expect(await coppice.tree(`${id}/b`).handle(neighbour.handle).transcript()).toHaveLength(2);
    },
  );
});

describe('text that is too long for history arrives whole', () => {
  test('in a result, a snapshot and a transcript', async () => {
    const result = await coppice.run('clerk', 'long');
    expect(result.text === LONG).toBe(true);
    expect(result).not.toHaveProperty('stored');
    const handle = coppice.tree(result.tree).handle(result.handle);
    expect((await handle.snapshot()).lastResult?.text === LONG).toBe(true);
    expect((await handle.transcript()).at(-1)?.content).toMatchObject([{ type: 'text', text: LONG }]);
  });

  test('in an output', async () => {
    const { output } = await coppice.run<typeof extract>('extract', 'go');
    expect(output?.note === LONG).toBe(true);
  });

  test('in the input of a call that waits for approval', async () => {
    const { pending, tree } = await coppice.run('clerk', 'pay long');
    expect(pending?.tool).toEqual({ name: 'pay', input: { note: LONG } });
    expect(pending).not.toHaveProperty('stored');
    expect(await coppice.tree(tree).requests()).toEqual([pending]);
  });
});
