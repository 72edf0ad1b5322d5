// Verbs as any Temporal client can send them, without the checks that Coppice's own client makes first.
import { expect, test } from '@jest/globals';
import { Client, defaultPayloadConverter } from '@temporalio/client';
import fc from 'fast-check';
import { crew } from '../support/crew.ts';
import { harness } from '../support/harness.ts';
import { workflowFaults } from '../support/histories.ts';

const UPDATES = ['spawn', 'post', 'wake', 'interrupt', 'close', 'answer'];
const SIGNALS = [...UPDATES, 'wait'];
const KiB = 1024;

/** An argument whose bytes are sent as they are. */
class Bytes {
  constructor(
    readonly data: string,
    readonly encoding = 'json/plain',
  ) {}
}

async function setUp() {
  const team = crew();
  const { coppice, client } = await harness({ agents: team.agents });
  const tree = await coppice.start();
  const hand = await tree.spawn('hand');
  const payloadConverter = {
    fromPayload: (payload) => defaultPayloadConverter.fromPayload(payload),
    toPayload: (value) =>
      value instanceof Bytes
        ? { metadata: { encoding: Buffer.from(value.encoding) }, data: Buffer.from(value.data) }
        : defaultPayloadConverter.toPayload(value),
  };
  const { loadedDataConverter } = client.options;
  const raw = new Client({
    connection: client.connection,
    dataConverter: { ...loadedDataConverter, payloadConverter },
  });
  const workflow = raw.workflow.getHandle(hand.id.replace('root', tree.id));
  async function expectUnharmed() {
    const fresh = await tree.spawn('hand');
    await fresh.wake('note');
    expect(await fresh.wait()).toMatchObject({ status: 'done' });
    expect(await tree.close({ force: true })).toEqual({ ok: true });
    expect(await workflowFaults(client, tree.id)).toEqual([]);
  }
  return { ...team, tree, hand, workflow, root: raw.workflow.getHandle(tree.id), raw, expectUnharmed };
}

test.each([
  ['broken JSON', new Bytes('{"text":'), /not valid JSON/],
  ['an unknown encoding', new Bytes('x', 'binary/unheard-of'), /not valid JSON/],
  ['JSON nested 100,000 deep', new Bytes('['.repeat(100_000) + ']'.repeat(100_000)), /jsonDepth|not valid JSON/],
  ['a string in place of an object', 'hello', /expected an object with the fields/],
  ['an unknown field', { txet: 'hello' }, /txet/],
])('%s is refused at every verb, as a signal and as an Update', async (_, input, cause) => {
  const { hand, workflow, expectUnharmed } = await setUp();
  const error = expect.stringMatching(cause);

  for (const verb of SIGNALS) await workflow.signal(verb, input);
  const { refusals, state, inbox } = await hand.snapshot();
  expect(refusals).toMatchObject(SIGNALS.map((verb) => ({ verb, error })));
  expect({ state, inbox }).toEqual({ state: 'idle', inbox: [] });

  for (const verb of UPDATES)
    expect(await workflow.executeUpdate(verb, { args: [input] })).toMatchObject({ ok: false, error });
  await expectUnharmed();
});

test('input past a stated limit is refused by the name of the limit', async () => {
  const { hand, workflow, expectUnharmed } = await setUp();
  const over = (kib: number) => 'x'.repeat(kib * KiB + 1);
  const cases = [
    ['wake', { prompt: over(1024) }, 'promptBytes'],
    ['post', { text: over(64) }, 'inboxItemBytes'],
    ['post', { text: '\u0001'.repeat(11 * KiB) }, 'inboxItemBytes'],
    ['post', { text: '', from: over(1) }, 'labelBytes'],
    ['answer', { id: 'a', ok: true, data: over(64) }, 'answerBytes'],
    ['spawn', { agent: 'hand', context: { tenant: over(64) } }, 'contextBytes'],
    ['interrupt', { key: over(1) }, 'keyBytes'],
    ['close', { key: over(1) }, 'keyBytes'],
  ] as const;

  for (const [verb, input, limit] of cases) {
    expect(await workflow.executeUpdate(verb, { args: [input] })).toMatchObject({ ok: false, limit });
    await workflow.signal(verb, input);
  }
  await workflow.signal('wait', { replyTo: over(1) });
  for (let posts = 0; posts < 5; posts++) await workflow.signal('post', { text: 'x'.repeat(60 * KiB) });

  const limits = (await hand.snapshot()).refusals.map(({ limit }) => limit);
  expect(limits).toEqual([...cases.flatMap(([, , limit]) => [limit, limit]), 'workflowIdBytes', 'inboxBytes']);
  await expectUnharmed();
});

test('a prompt of just the limit is taken, whole', async () => {
  const { hand, workflow, model, expectUnharmed } = await setUp();
  const prompt = 'say '.padEnd(1024 * KiB, 'x');

  await workflow.signal('wake', { prompt });

  expect(await hand.wait({ turn: 1 })).toMatchObject({ status: 'done' });
  expect(model.calls[0].prompt === prompt).toBe(true);
  await expectUnharmed();
});

test('a tree that is started with junk fails at once, with the cause', async () => {
  const { raw, root, tree } = await setUp();
  const { taskQueue } = await root.describe();
  const failureOf = (type: string, input: unknown) =>
    raw.workflow
      .execute(type, { taskQueue, workflowId: `${tree.id}-2`, args: [input] })
      .catch(({ cause }) => cause.message);

  expect(await failureOf('agentTree', new Bytes('{'))).toMatch(/not valid JSON/);
  expect(await failureOf('agentTree', { budget: { maxTokens: -1 } })).toMatch(/maxTokens/);
  expect(await failureOf('agentHandle', {})).toMatch(/started by its parent/);
});

test('seeded junk at every verb and internal signal harms no workflow', async () => {
  const { tree, hand, workflow, root, expectUnharmed } = await setUp();
  const odd = fc.constantFrom('', '\u0000', '\ud800', '__proto__', 'constructor', 'hand', 'root', -1, 1e308, 0.5, null);
  // Without the tree's run, a message between handles is dropped before anything else in it is read.
  const { run } = await root.query<{ run: string }>('coppice.survey');
  const value = fc.oneof(odd, fc.string({ unit: 'binary' }), fc.boolean(), fc.jsonValue({ maxDepth: 3 }));
  const object = (...keys: string[]) => fc.dictionary(fc.constantFrom(...keys, 'key'), value, { maxKeys: 3 });
  const inputs = {
    spawn: object('agent', 'budget', 'context'),
    post: object('text', 'from', 'channel'),
    wake: object('prompt'),
    interrupt: object(),
    // Without the unknown field, many of these would close the handle and spare it the rest.
    close: object('force').map((input) => ({ ...input, now: true })),
    answer: object('id', 'ok', 'data', 'reason', 'by'),
    wait: object('turn').chain((input) => odd.map((end) => ({ ...input, replyTo: `${tree.id}-${end}` }))),
    'coppice.order': object('seq', 'answers', 'ceiling').map((input) => ({ ...input, run })),
    'coppice.report': object('seq', 'usage', 'asks').map((input) => ({ ...input, run, from: hand.id })),
    'coppice.reset': object('run'),
    'coppice.evict': object('run', 'tree'),
    __temporal_junk: value,
  };
  const verb = fc.oneof(...Object.entries(inputs).map(([name, input]) => fc.tuple(fc.constant(name), input)));

  for (const [[name, input], atRoot, asUpdate] of fc.sample(fc.tuple(verb, fc.boolean(), fc.boolean()), {
    seed: 20,
    numRuns: 150,
  })) {
    const target = atRoot ? root : workflow;
    if (!asUpdate || !UPDATES.includes(name)) await target.signal(name, input);
    else expect(await target.executeUpdate(name, { args: [input] })).toMatchObject({ ok: expect.any(Boolean) });
  }

  await hand.interrupt();
  const { turn } = await hand.wake('say');
  expect(await hand.wait({ turn })).toMatchObject({ status: 'done' });
  await expectUnharmed();
}, 180_000);
