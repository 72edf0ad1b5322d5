import { logs } from '../support/captured-logs.ts';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { agent, tool } from 'coppice';
import { z } from 'zod';
import { gate, harness } from '../support/harness.ts';
import { type MockReply, startProviderMock } from '../support/provider-mock.ts';
import { providerScript } from '../support/provider-script.ts';
import { historyText, storeText } from '../support/records.ts';

const HALF_PAIR = '\ud83d';
const WRONG_KEY = 'hunter2hunter2';
const echo = (text, id?) => ({ name: 'echo', input: { text }, id });
const down: MockReply = { error: 'server', retryAfter: 0 };
const tokens = (input, output) => ({ input, output, cacheRead: 0, cacheWrite: 0, estimated: 0 });

describe.each(['vllm', 'anthropic'] as const)('in the %s dialect', (dialect) => {
  let mock, h, tree, ran;
  const { next, script, turn } = providerScript(() => mock);

  const modelOf = (id, apiKey = mock.apiKey) =>
    dialect === 'vllm'
      ? createOpenAICompatible({ name: 'mock', baseURL: mock.url, apiKey, includeUsage: true })(id)
      : createAnthropic({ baseURL: mock.url, apiKey })(id);

  beforeAll(async () => {
    mock = await startProviderMock(dialect, next);
    const echoing = {
      description: 'Repeats the text',
      inputSchema: z.looseObject({ text: z.string().default('nothing') }),
      execute: ({ text }, { idempotencyKey }) => (ran.push({ text, idempotencyKey }), text),
    };
    const tools = { echo: tool(echoing), gated: tool({ ...echoing, needsApproval: true }) };
    const agents = [
      agent('plain', { does: 'helps', tools, settings: { maxRetries: 2 } }),
      agent('impatient', { does: 'helps', idleTimeoutMs: 1500 }),
      agent('locked', { does: 'helps', model: modelOf('first', WRONG_KEY), fallback: [modelOf('second')] }),
      agent('backed', {
        does: 'helps',
        tools,
        model: modelOf('first'),
        fallback: [modelOf('second'), modelOf('third')],
        settings: { maxRetries: 1 },
      }),
    ];
    h = await harness({ agents, model: mock.model, keep: true });
    tree = await h.coppice.start();
  });
  beforeEach(() => void (ran = []));
  afterAll(async () => {
    await tree?.close({ force: true });
    await h?.close();
    await mock.close();
  });

  async function run(replies: (MockReply | string)[], name = 'plain') {
    const handle = await tree.spawn(name);
    return { handle, result: await turn(handle, replies) };
  }
  const outputsOf = async (handle) =>
    (await handle.transcript()).flatMap(({ role, content }) => (role === 'tool' ? content : [])).map((p) => p.output);
  const usageOf = async (handle) => (await handle.snapshot()).usageByModel[mock.model.modelId];
  const failure = (text) => ({ type: 'error-text', value: expect.stringContaining(text) });

  describe('tool calls', () => {
    test('calls that share an id each have their own request, key and result', async () => {
      const toolCalls = ['a', 'b'].map((text) => ({ name: 'gated', input: { text }, id: 'call_0' }));
      const { handle } = await run([{ toolCalls }, { toolCalls: [echo('c', 'call_0')] }, 'Done']);
      const [first, second] = await tree.requests();
      expect([first.tool.input, second.tool.input]).toEqual([{ text: 'a' }, { text: 'b' }]);

      await tree.answer({ id: second.id, ok: true });
      expect(await tree.resume({ id: first.id, ok: true })).toMatchObject({ status: 'done', text: 'Done' });
      expect(new Set(ran.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(3);
      expect((await outputsOf(handle)).map(({ value }) => value)).toEqual(['a', 'b', 'c']);
    });

    test('ids that a provider would refuse to be sent are replaced', async () => {
      const ids = ['functions.echo:0', 'x'.repeat(300), `é${HALF_PAIR}`, '__proto__', ' ', 'constructor'];
      const { handle, result } = await run([{ toolCalls: ids.map((id, n) => echo(`${n}`, id)) }, 'Done']);
      expect(result.status).toBe('done');
      expect((await outputsOf(handle)).map(({ value }) => value)).toEqual(['0', '1', '2', '3', '4', '5']);
    });

    test('arguments that are no JSON object give an error result that the model can correct', async () => {
      const nested = (depth) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;
      const inputs = ['{"a":', 'null', '[1]', '"hi"', '7', "{'text': 1}", nested(100), nested(20_000)];
      const toolCalls = [...inputs, { text: 5 }].map((input) => ({ name: 'echo', input }));
      const { handle, result } = await run([{ toolCalls }, { toolCalls: [echo('right')] }, 'Done']);
      expect(result.status).toBe('done');
      expect(await outputsOf(handle)).toEqual([
        failure('not a valid JSON object: {"a":'),
        ...Array(5).fill(failure('JSON object')),
        failure('levels deep'),
        failure('levels deep'),
        failure('expected string'),
        { type: 'text', value: 'right' },
      ]);
      expect(ran).toHaveLength(1);
    });

    test('an error result stays with its own call when ids are shared', async () => {
      const broken = { name: 'echo', input: '{"a":', id: 'same' };
      const { handle } = await run([{ toolCalls: [broken, echo('fine', 'same')] }, 'Done']);
      expect(await outputsOf(handle)).toEqual([failure('{"a":'), { type: 'text', value: 'fine' }]);
    });

    test('empty arguments, empty results and odd characters go through', async () => {
      const inputs = ['', { text: '' }, { text: `a\0${HALF_PAIR}` }, { text: 'key', [HALF_PAIR]: 1 }];
      const { handle, result } = await run([{ toolCalls: inputs.map((input) => ({ name: 'echo', input })) }, 'Done']);
      expect(result.status).toBe('done');
      expect((await outputsOf(handle)).map(({ value }) => value)).toEqual(['nothing', '', 'a\0\ufffd', 'key']);
    });

    test('a name that is no tool gives an error result', async () => {
      const names = ['nope', 'functions.echo', 'x'.repeat(200), 'constructor', '__proto__', `e${HALF_PAIR}`, 'task'];
      const { handle, result } = await run([{ toolCalls: names.map((name) => ({ name })) }, 'Done']);
      expect(result.status).toBe('done');
      expect(await outputsOf(handle)).toEqual(names.map(() => failure('no tool')));
    });

    test('reasoning goes back as it came, after a worker restart', async () => {
      const reasoning = { text: ' Let me think…\n\n', signature: 'c2ln/+==' };
      const { result } = await run([{ reasoning, toolCalls: [{ name: 'gated' }] }, 'Done']);
      await h.restartWorker();
      expect(await tree.resume({ id: result.pending.id, ok: true })).toMatchObject({ status: 'done' });
      const sent = mock.requests[1].body.messages[1];
      if (dialect === 'vllm') expect(sent.reasoning_content).toBe(reasoning.text);
      else expect(sent.content[0]).toEqual({ type: 'thinking', thinking: reasoning.text, signature: 'c2ln/+==' });
    });
  });

  describe('replies', () => {
    test.each<[string, MockReply, string]>([
      ['half a surrogate pair', { text: `a${HALF_PAIR}` }, 'a\ufffd'],
      ['a surrogate pair in two chunks', { text: [HALF_PAIR, '\ude00'] }, '😀'],
      ['reasoning with half a surrogate pair', { reasoning: { text: HALF_PAIR }, text: 'Hi' }, 'Hi'],
    ])('a reply of %s leaves a transcript that the provider takes', async (_, reply, text) => {
      const { handle, result } = await run([reply]);
      expect(result).toMatchObject({ status: 'done', text });
      expect(await turn(handle, ['Again'])).toMatchObject({ status: 'done', text: 'Again' });
    });

    test('replies of nothing, of white space and of reasoning alone are no answer, and the next wake works', async () => {
      const { handle, result } = await run([{}, { text: ' \n' }, { reasoning: { text: 'Hmm' } }]);
      expect(result).toMatchObject({ status: 'error', text: '', error: expect.stringContaining('no answer') });
      expect(await turn(handle, ['Again'])).toMatchObject({ status: 'done', text: 'Again' });
    });

    test('a blank prompt is not sent as an empty message', async () => {
      expect(await turn(await tree.spawn('plain'), ['Yes?'], ' \n')).toMatchObject({ status: 'done' });
      const [{ content }] = mock.requests[0].body.messages;
      expect(content[0].text ?? content).toMatch(/\S/);
    });

    test('a cut-off reply is incomplete, keeps its text and runs none of its calls', async () => {
      const toolCalls = [echo('whole'), { name: 'echo', input: '{"text":"ha' }];
      const { handle, result } = await run([{ text: 'First I', toolCalls, finish: 'length' }]);
      expect(result).toMatchObject({ status: 'incomplete', limit: 'maxOutputTokens', text: 'First I' });
      expect(await turn(handle, ['Shorter'])).toMatchObject({ status: 'done' });
      expect(ran).toEqual([]);
    });

    test('a filtered reply is an error and keeps its text', async () => {
      const { result } = await run([{ text: 'Step one', finish: 'content-filter' }]);
      expect(result).toMatchObject({ status: 'error', text: 'Step one', error: expect.stringContaining('filter') });
    });

    test('reported usage is kept by kind', async () => {
      const { handle, result } = await run([{ text: 'Hi', usage: { input: 7, output: 3, cacheRead: 100 } }]);
      expect(result.totalTokens).toBe(110);
      expect(await usageOf(handle)).toEqual({ ...tokens(7, 3), cacheRead: 100 });
    });

    test.each([null, { input: 50, output: 0 }, { input: 0, output: 400 }])(
      'what is missing from the usage %j is charged as an estimate',
      async (usage) => {
        const { handle, result } = await run([{ text: 'word '.repeat(400), usage }]);
        const { input, output, estimated } = await usageOf(handle);
        expect(input).toBeGreaterThanOrEqual(50);
        expect(output).toBeGreaterThanOrEqual(400);
        expect(result.totalTokens).toBe(input + output);
        expect(estimated).toBe(input + output - (usage?.input ?? 0) - (usage?.output ?? 0));
      },
    );
  });

  describe('faults', () => {
    test('throttling waits as long as Retry-After asks, and costs nothing', async () => {
      const { handle, result } = await run([{ error: 'rate-limit', retryAfter: 0.3 }, 'Hi']);
      expect(result).toMatchObject({ status: 'done', turns: 1, totalTokens: 15 });
      expect((await handle.trace()).join('\n')).toContain('again in 300 ms');
      expect(mock.requests[1].receivedAt - mock.requests[0].receivedAt).toBeGreaterThanOrEqual(290);
    });

    test('server errors are retried maxRetries times', async () => {
      const { result } = await run([down, { error: 'overloaded', retryAfter: new Date(0).toUTCString() }, down]);
      expect(result).toMatchObject({ status: 'error', error: expect.stringMatching(/HTTP 500.*after 3 attempts/) });
    });

    test.each([
      ['quota', /quota|credit/],
      ['context-overflow', /compaction/],
    ] as const)('%s fails at once and says what to do', async (error, advice) => {
      const { result } = await run([{ error }]);
      expect(result).toMatchObject({ status: 'error', totalTokens: 0, error: expect.stringMatching(advice) });
      expect(mock.requests).toHaveLength(1);
    });

    test('a silent model is hung up on and asked again', async () => {
      const silent = dialect === 'vllm' ? { silent: true } : { text: ['a', 'b'], silentAfter: 1 };
      const { handle, result } = await run([silent, 'Hi'], 'impatient');
      expect(result).toMatchObject({ status: 'done', text: 'Hi' });
      expect(mock.requests[0].aborted).toBe(true);
      expect((await handle.trace()).join('\n')).toContain('idleTimeoutMs');
    });

    test.each<[string, MockReply]>([
      ['just ends', { finish: 'none' }],
      ['carries an error event', { errorAfter: 2 }],
      ['opens with an error event', { errorAfter: 0 }],
    ])('a stream that %s is retried and charged, and its calls never run', async (_, fault) => {
      const { handle, result } = await run([{ text: 'Half', toolCalls: [echo('early')], ...fault }, 'Whole']);
      expect(result).toMatchObject({ status: 'done', text: 'Whole', turns: 1 });
      expect(ran).toEqual([]);
      expect((await usageOf(handle)).estimated).toBeGreaterThan(0);
    });

    test('a stream that breaks is retried, and a live reader starts again', async () => {
      const read = gate();
      script([{ text: [...'abcdefg'], hold: read.opened, holdAfter: 5, breakAfter: 5 }, 'Whole']);
      const handle = await tree.spawn('plain');
      await handle.wake('Hello');
      let told = '';
      for await (const event of handle.stream()) {
        told += event.text ?? `<${event.result?.status ?? event.type}>`;
        if (told === 'abcde') read.open();
      }
      expect(told).toBe('abcde<reset>Whole<done>');
    });
  });

  describe('fallback', () => {
    const asked = () => mock.requests.map(({ body }) => body.model);

    test('models are tried in order, and usage is kept by the one that answered', async () => {
      const call = { toolCalls: [echo('a')], usage: { input: 30, output: 3 } };
      const { handle, result } = await run([down, down, { error: 'quota' }, call, 'Done'], 'backed');
      expect(result).toMatchObject({ status: 'done', turns: 2 });
      expect(asked()).toEqual(['first', 'first', 'second', 'third', 'first']);
      expect((await handle.snapshot()).usageByModel).toEqual({ third: tokens(30, 3), first: tokens(10, 5) });
    });

    test('when every model fails, the error names the last', async () => {
      const { result } = await run(Array(3).fill({ error: 'quota' }), 'backed');
      expect(result).toMatchObject({ status: 'error', error: expect.stringMatching(/^third: /) });
    });
  });

  test('a refused key fails at once, and no key is in history, the store, logs or errors', async () => {
    const { result } = await run([], 'locked');
    expect(result).toMatchObject({ status: 'error', error: expect.stringContaining('401') });
    expect(mock.requests).toHaveLength(1);
    const { result: other } = await run([down, { error: 'context-overflow' }]);

    const places = {
      history: [await historyText(h.client, tree), 'API key was refused'],
      store: [await storeText(h.store), 'Hello'],
      logs: [logs.join('\n'), h.taskQueue],
      errors: [JSON.stringify([result, other, await tree.trace()]), 'HTTP 500'],
    };
    const holding = (sought) =>
      Object.keys(places).filter((name) => places[name][0].includes(sought ?? places[name][1]));
    expect(holding(undefined)).toEqual(Object.keys(places));
    expect([...holding(mock.apiKey), ...holding(WRONG_KEY)]).toEqual([]);
  });
});
