import { randomUUID } from 'node:crypto';
import { afterEach, expect, test } from '@jest/globals';
import { agent, suspend } from 'coppice';
import { Coppice } from 'coppice/client';
import { openStore } from 'coppice/store';
import { call, caller, never, scripted, task, times, toolOf } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';
import { startProviderMock } from '../support/provider-mock.ts';
import { sql, startPostgres } from '../support/servers.ts';
import { withStore } from '../support/with-store.ts';
import { startWorkerProcess } from '../support/worker-process.ts';
import { WORDS } from '../support/writers.ts';

const WRITERS = new URL('../support/writers.ts', import.meta.url);
const cleanups = [];
afterEach(async () => {
  while (cleanups.length) await cleanups.pop()();
});

async function all(events) {
  const found = [];
  for await (const event of events) found.push(event);
  return found;
}
const soFar = (source) => all(source.events({ follow: false }));
const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type));

/** What a reader who follows the documented rule shows of one handle's last reply. */
function textOf(events) {
  const fromStart = events.slice(events.findLastIndex(({ type }) => type === 'reset' || type === 'turn') + 1);
  return ofType(fromStart, 'text-delta').reduce((text, event) => text + event.text, '');
}

/** Reads in the background, until the test ends. */
function watch(source) {
  const [seen, over] = [[], new AbortController()];
  const reading = (async () => {
    for await (const event of source.events({ signal: over.signal })) seen.push(event);
  })().catch(() => {});
  cleanups.push(() => (over.abort(), reading));
  return seen;
}

async function mockOf(dialect, script) {
  const mock = await startProviderMock(dialect, script);
  cleanups.push(mock.close);
  return mock;
}

async function clientWithStore({ client, taskQueue, store: location }) {
  const store = await openStore(location);
  const coppice = new Coppice({ client, taskQueue, store });
  cleanups.push(() => coppice.close().then(() => store.close()));
  return coppice;
}

test('a run with a tool, a sub-agent and an edited approval is told in order, and the audit log has all but the deltas', async () => {
  const pay = toolOf(({ cents }) => `paid ${cents}`, { needsApproval: true });
  const clerk = caller('clerk', [call('pay', { cents: 9000 })], { tools: { pay } });
  const count = toolOf(async function* () {
    yield* [1, 2];
  });
  const script = [{ text: 'Counting.', toolCalls: [call('count')] }, { toolCalls: [task('clerk')] }, 'Done.'];
  const lead = scripted('lead', script, { team: [clerk], tools: { count } });
  const prices = { 'm-lead': { input: 100, output: 100 }, 'm-clerk': { input: 1, output: 1 } };
  const { coppice, id } = await withStore({ agents: [lead], prices });
  const tree = coppice.tree(id);
  const live = watch(tree);

  const { pending } = await coppice.run('lead', 'Settle up', { id });
  const result = await tree.resume({ id: pending.id, ok: true, by: 'ann', input: { cents: 6000 } });

  const events = await soFar(tree);
  const [top, below] = ['root/lead.1', 'root/lead.1/clerk.1'];
  const taskId = ofType(events, 'tool-call')[1].id;
  const isPending = ({ result }) => result?.status === 'pending';
  expect(events.filter((event) => !isPending(event))).toMatchObject([
    { type: 'child', handle: 'root', child: top, agent: 'lead' },
    { type: 'turn', handle: top, turn: 1, prompts: ['Settle up'], tree: id },
    { type: 'text-delta', text: 'Counting.' },
    { type: 'model-call', model: 'm-lead', usage: { input: 10, output: 10 }, usd: 0.002 },
    { type: 'tool-call', name: 'count', input: {} },
    { type: 'tool-progress', name: 'count', value: 1 },
    { type: 'tool-progress', value: 2 },
    { type: 'tool-result', name: 'count', output: 2, isError: false },
    { type: 'model-call' },
    { type: 'tool-call', name: 'task' },
    { type: 'child', handle: top, turn: 1, child: below, toolCallId: taskId },
    { type: 'turn', handle: below, prompts: ['go'] },
    { type: 'model-call', model: 'm-clerk' },
    { type: 'tool-call', name: 'pay', input: { cents: 9000 } },
    { type: 'request', handle: below, request: pending, toolCallId: expect.any(String) },
    { type: 'request-closed', id: pending.id, outcome: 'answered', by: 'ann', input: { cents: 6000 } },
    { type: 'tool-result', name: 'pay', output: expect.stringMatching(/changed[^]*paid 6000/) },
    { type: 'text-delta', handle: below },
    { type: 'model-call' },
    { type: 'result', handle: below, result: { status: 'done' } },
    { type: 'tool-result', handle: top, id: taskId },
    { type: 'text-delta', text: 'Done.' },
    { type: 'model-call' },
    { type: 'result', handle: top, result },
  ]);
  expect(events.filter(isPending).map(({ handle }) => handle)).toEqual(expect.arrayContaining([top, below]));
  expect(ofType(events, 'model-call').reduce((usd, event) => usd + event.usd, 0)).toBeCloseTo(result.usd, 9);
  await until(() => live.length === events.length);
  expect(live).toEqual(events);
  expect(await soFar(coppice)).toEqual(events.filter(({ type }) => !/delta|progress/.test(type)));

  await tree.delete();
  expect(await soFar(coppice)).toEqual([]);
});

test('a request closes as declined, expired or withdrawn, and an ask and a budget request are logged too', async () => {
  const tools = { ask: toolOf(({ timeoutMs }) => suspend({ prompt: 'Well?', timeoutMs })) };
  const peer = scripted(
    'peer',
    ({ prompt, results }) => (results.length ? 'ok' : { toolCalls: [call('ask', JSON.parse(prompt))] }),
    { tools },
  );
  const { coppice, id } = await withStore({ agents: [peer, caller('poor', [call('ask')], { tools })] });
  const tree = await coppice.start({ id });
  const seen = watch(tree);
  const closings = async (count) => {
    await until(() => ofType(seen, 'request-closed').length === count);
    return ofType(seen, 'request-closed').at(-1);
  };
  const chat = await tree.spawn('peer');

  await tree.resume({ id: (await chat.run('{}')).pending.id, ok: false, reason: 'no', by: 'bob' });
  expect(await closings(1)).toMatchObject({ outcome: 'declined', reason: 'no', by: 'bob', turn: 1 });
  await chat.wake('{"timeoutMs":1}');
  expect(await closings(2)).toMatchObject({ outcome: 'expired', turn: 2 });
  await until(async () => (await chat.wait()).status === 'done');
  await chat.run('{}');
  await chat.interrupt();
  expect(await closings(3)).toMatchObject({ outcome: 'withdrawn', turn: 3 });

  const asking = tree.ask({ prompt: 'Sign off?' });
  const { request } = await until(() => ofType(seen, 'request').find(({ handle }) => handle === 'root'));
  await tree.answer({ id: request.id, ok: true, data: 7 });
  await asking;
  expect(await closings(4)).toMatchObject({ handle: 'root', outcome: 'answered', data: 7 });
  const poor = await tree.spawn('poor', { budget: { maxToolCalls: 0, whenSpent: 'suspend' } });
  const { pending } = await poor.run('go');
  await poor.extend({ maxToolCalls: 1 });
  expect(await closings(5)).toMatchObject({
    id: pending.id,
    outcome: 'answered',
    data: { extend: { maxToolCalls: 1 } },
  });
});

test('reasoning streams, and a broken reply is reset, charged and retried', async () => {
  const breaks = gate();
  const mock = await mockOf('anthropic', [
    { text: ['Wro', 'ng'], hold: breaks.opened, holdAfter: 1, breakAfter: 1 },
    { reasoning: { text: 'Hm.' }, text: ['Ri', 'ght'] },
  ]);
  const { coppice, id } = await withStore({ agents: [agent('peer', { does: 'talks', model: mock.model })] });
  const chat = await coppice.open('peer', { id });
  const seen = watch(chat);
  await chat.wake('go');
  await until(() => textOf(seen) === 'Wro');
  breaks.open();
  await until(() => ofType(seen, 'result').length);
  expect(seen.slice(2, 6)).toMatchObject([
    { type: 'reset' },
    { type: 'model-call', error: expect.any(String), usage: { estimated: expect.any(Number) } },
    { type: 'retry', cause: expect.any(String), until: expect.stringMatching(/^2\d+-/) },
    { type: 'reasoning-delta', text: 'Hm.' },
  ]);
  expect(textOf(seen)).toBe('Right');
});

test('an interrupt comes through the store, and deltas, result, transcript and a late reader agree', async () => {
  const mock = await mockOf('anthropic', [{ text: ['Once ', 'upon ', 'a time'], hold: never(), holdAfter: 2 }, 'Yes.']);
  const agents = [agent('peer', { does: 'talks', model: mock.model })];
  // No heartbeat falls due within this test.
  const { coppice, storeless, id } = await withStore({ agents, heartbeatMs: 3_600_000 });
  const chat = await coppice.open('peer', { id });
  const seen = watch(chat);
  await chat.wake('tell');
  await until(() => textOf(seen) === 'Once upon ');
  await chat.interrupt();

  expect(await chat.wait()).toMatchObject({ status: 'interrupted', text: 'Once upon ' });
  const reply = { role: 'assistant', content: [{ type: 'text', text: 'Once upon ' }] };
  expect(await chat.messages()).toMatchObject([{ message: { content: 'tell' } }, { message: reply, isPartial: true }]);
  expect(textOf(await soFar(chat))).toBe('Once upon ');
  for (const reader of [chat, storeless.tree(id).handle(chat.id)])
    expect(textOf(await all(reader.stream()))).toBe('Once upon ');
  expect(await chat.run('Was that all?')).toMatchObject({ status: 'done' });
  expect(JSON.stringify(mock.requests[1].body)).toMatch(/tell.*Once upon.*Was that all/);
});

test('with the store, wait gives the result of a turn that the handle has forgotten', async () => {
  const { coppice, storeless, id } = await withStore({
    agents: [scripted('peer', ({ prompt }) => prompt.repeat(500))],
  });
  const chat = await coppice.open('peer', { id });
  const first = await chat.run('one');
  for (let turn = 2; turn <= 33; turn++) await chat.run('more');
  expect(await chat.wait({ turn: 1 })).toEqual(first);
  expect(await storeless.tree(id).handle(chat.id).wait({ turn: 1 })).toMatchObject({
    status: 'error',
    error: expect.stringMatching(/store option/),
  });
});

test('transcripts, pages, streams and events are read with no worker, and a new tree of the id starts empty', async () => {
  const kit = await harness({
    agents: [caller('peer', [call('look')], { tools: { look: toolOf(() => 'found') } })],
    worker: 'own',
  });
  const coppice = await clientWithStore(kit);
  const id = randomUUID();
  await (await coppice.open('peer', { id })).run('earlier');
  await coppice.tree(id).close();
  const chat = await coppice.open('peer', { id });
  expect(await chat.messages()).toEqual([]);
  const result = await chat.run('go');
  const transcript = await kit.coppice.tree(id).handle(chat.id).transcript();
  await kit.stopWorker();

  expect(await chat.transcript()).toEqual(transcript);
  expect((await chat.messages()).map(({ message }) => message)).toEqual(transcript);
  expect(await all(chat.stream({ turn: 1 }))).toMatchObject([
    { type: 'tool-call' },
    { type: 'tool-result', output: 'found' },
    { type: 'text-delta', text: 'found' },
    { type: 'result', result },
  ]);
  expect(new Set(ofType(await soFar(chat), 'turn').map(({ run }) => run)).size).toBe(2);
});

test('progress is bounded, and none is logged past an afterTool hook', async () => {
  const tools = {
    flood: toolOf(async function* () {
      yield 'x'.repeat(20_000);
      for (let n = 0; n < 5000; n++) yield n;
    }),
  };
  const agents = [
    caller('open', [call('flood')], { tools }),
    caller('hooked', [call('flood')], { tools, afterTool: () => ({ output: 'hidden' }) }),
  ];
  const { coppice } = await withStore({ agents });
  const progressOf = async (name) =>
    ofType(await soFar(coppice.tree((await coppice.run(name, 'go')).tree)), 'tool-progress');
  const progress = await progressOf('open');
  expect(progress[0].value.length).toBeLessThan(300);
  expect(progress.length).toBeGreaterThanOrEqual(1000);
  expect(progress.length).toBeLessThan(1100);
  expect(await progressOf('hooked')).toEqual([]);
});

test('text that a killed worker had shown stays if the turn is interrupted before another takes over', async () => {
  const kit = await harness({ agents: [scripted('writer', never)], worker: 'none' });
  const coppice = await clientWithStore(kit);
  const options = { connection: { address: kit.address }, taskQueue: kit.taskQueue, store: kit.store };
  const worker = await startWorkerProcess(WRITERS, { stallAfter: 5 }, options);
  cleanups.push(() => worker.kill());
  const chat = await coppice.open('writer', { id: randomUUID() });
  const seen = watch(chat);
  await chat.wake('go');
  await until(() => textOf(seen).includes('w4 '));
  await worker.kill();
  // This worker runs the workflow and takes no call.
  await kit.restartWorker({ temporal: { enableNonLocalActivities: false } });
  await chat.interrupt();

  const text = 'w0 w1 w2 w3 w4 ';
  expect(await chat.wait()).toMatchObject({ status: 'interrupted', text });
  expect((await chat.transcript()).at(-1)).toEqual({ role: 'assistant', content: [{ type: 'text', text }] });
  expect(textOf(await soFar(chat))).toBe(text);
});

test('on PostgreSQL, with three workers of which one is killed, readers that keep dropping see every event once and in order', async () => {
  const postgres = await startPostgres();
  cleanups.push(postgres.stop);
  const kit = await harness({ agents: [], worker: 'none', store: postgres.url });
  const coppice = await clientWithStore(kit);
  const options = { connection: { address: kit.address }, taskQueue: kit.taskQueue, store: kit.store };
  const workers = await Promise.all(times(3, () => startWorkerProcess(WRITERS, {}, options)));
  cleanups.push(() => Promise.all(workers.map((worker) => worker.kill())));
  const TASKS = 24;
  const tree = await coppice.start({ budget: { maxConcurrent: 12 } });

  async function readDropping(source, stay) {
    const seen = [];
    while (ofType(seen, 'result').length < TASKS) {
      let left = stay;
      for await (const event of source.events({ after: seen.at(-1)?.cursor })) {
        seen.push(event);
        if (--left === 0 || event.type === 'result') break;
      }
    }
    return seen;
  }
  const readers = [readDropping(tree, 1), readDropping(tree, 13), readDropping(coppice, 2)];
  const progress = watch(tree);
  const results = Promise.all(times(TASKS, (n) => tree.task('writer', `${n}`)));
  const { value: pid } = await until(() => ofType(progress, 'tool-progress')[8]);
  await workers.find((worker) => worker.pid === pid).kill();
  expect((await results).map(({ status }) => status)).toEqual(times(TASKS, () => 'done'));

  // Where deltas are joined depends on timing.
  const unjoined = (events) =>
    events.flatMap((event) =>
      event.type === 'text-delta' ? event.text.split(/(?<= )/).map((word) => `${event.handle} ${word}`) : event,
    );
  const events = await soFar(tree);
  const [often, seldom, audit] = await Promise.all(readers);
  expect(unjoined(often)).toEqual(unjoined(events));
  expect(unjoined(seldom)).toEqual(unjoined(events));
  expect(audit).toEqual(await soFar(coppice));
  for (const { handle, text } of await results) {
    const own = events.filter((event) => event.handle === handle);
    const lasting = ofType(own, 'turn', 'tool-call', 'tool-result', 'result').map(({ type }) => type);
    expect(lasting).toEqual(['turn', 'tool-call', 'tool-result', 'result']);
    expect([textOf(own), text.split(' ').length]).toEqual([text, WORDS + 1]);
    expect((await tree.handle(handle).messages()).at(-1).message.content).toEqual([{ type: 'text', text }]);
  }
  expect(new Set(ofType(events, 'tool-progress').map(({ value }) => value)).size).toBeGreaterThan(1);
  const liveRows = async () =>
    (await sql(postgres.url, `SELECT count(*)::int AS n FROM coppice_events WHERE key LIKE '%~%/%'`))[0].n;
  await until(async () => (await liveRows()) < (TASKS * WORDS) / 5);
});

test('a role that may not make the tables of events runs trees all the same, and a reader is told what to do', async () => {
  const postgres = await startPostgres();
  cleanups.push(postgres.stop);
  await (await openStore(postgres.url)).close();
  const role = `worker_${randomUUID().slice(0, 8)}`;
  await sql(
    postgres.url,
    `DROP TABLE coppice_events, coppice_event_counter, coppice_positions; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
     CREATE ROLE ${role} LOGIN PASSWORD 'pw'; GRANT ALL ON ALL TABLES IN SCHEMA public TO ${role}`,
  );
  const url = Object.assign(new URL(postgres.url), { username: role, password: 'pw' }).href;
  const kit = await harness({ agents: [scripted('peer', () => 'hello')], store: url, worker: 'own' });
  cleanups.push(kit.close);
  const chat = await (await clientWithStore(kit)).open('peer', { id: randomUUID() });

  expect(await chat.run('hi')).toMatchObject({ status: 'done' });
  expect(await chat.messages()).toHaveLength(2);
  expect(textOf(await all(chat.stream()))).toBe('hello');
  const { message } = await soFar(chat).catch((error) => error);
  await sql(postgres.url, message.split('run:')[1].replace("the worker's role.", role));
  await chat.run('again');
  expect(ofType(await soFar(chat), 'turn')).toMatchObject([{ prompts: ['again'] }]);
});

test('a stream ends at an approval that is confirmed late, since it lies deep in the tree', async () => {
  const pay = toolOf(() => 'paid', { needsApproval: true });
  const { coppice } = await withStore({ agents: [caller('peer', [call('pay')], { tools: { pay } })] });
  const tree = await coppice.start();
  const deep = await (await (await tree.spawn('peer')).spawn('peer')).spawn('peer');
  await deep.wake('go');
  const { result } = (await all(deep.stream({ turn: 1 }))).at(-1);
  expect(result).toEqual(await deep.wait());
  await tree.answer({ id: result.pending.id, ok: true });
  expect((await all(deep.stream())).at(-1).result).toMatchObject({ status: 'done', text: 'paid' });
});

test('each answer of a sub-agent in the background is a result of the call that started it', async () => {
  const helper = scripted('helper', ({ prompt }) => `heard ${prompt}`);
  const lead = scripted(
    'lead',
    ({ prompt, results, notices }) => {
      if (results.length + notices.length > 0) return 'ok';
      const start = call('task', { agent: 'helper', prompt, background: true });
      return { toolCalls: [prompt === 'one' ? start : call('task_send', { id: 'helper.1', text: prompt })] };
    },
    { team: [helper], background: true },
  );
  const { coppice, id } = await withStore({ agents: [lead] });
  const chat = await coppice.open('lead', { id });
  const seen = watch(chat);
  const ofTask = () => ofType(seen, 'tool-result').filter(({ name }) => name === 'task');
  await chat.run('one');
  await until(() => lead.model.calls.some(({ notices }) => notices.length > 0));
  await chat.run('two');
  await until(() => ofTask().length === 3);
  expect(ofTask()).toMatchObject([{ background: 'helper.1' }, { output: 'heard one' }, { output: 'heard two' }]);
  expect(ofType(seen, 'child')).toMatchObject([{ toolCallId: ofTask()[0].id }]);
});
