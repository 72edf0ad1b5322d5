// Each request is shaped for the model that gets it, so that no provider has cause to refuse it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { jsonSchema } from 'ai';
import fc from 'fast-check';
import { z } from 'zod';
import { itemOf, noteAt } from '../../../activities/items.ts';
import { targetOf } from '../../../activities/model/dialects.ts';
import { shapeRequest } from '../../../activities/model/shaping/request.ts';
import { shorten } from '../../../activities/model/shaping/shorten.ts';
import { offerOf } from '../../../activities/model/shaping/tools.ts';
import { noticesMessage } from '../../../transcripts/notices.ts';
import { call, toolOf } from '../../support/agents.ts';
import { DIALECTS } from '../../support/provider-mock.ts';
import { conversation, provider } from '../../support/serverless.ts';

const dir = mkdtempSync(join(tmpdir(), 'coppice-shaping-'));
let stores = 0;
const onDisk = () => ({ store: join(dir, `${++stores}.db`) });
afterAll(() => rmSync(dir, { recursive: true }));
globalThis.AI_SDK_LOG_WARNINGS = false;

const tools = { look: toolOf(() => 'seen 4821'), pay: toolOf(() => 'paid', { needsApproval: true }) };
const thought = (text, ...toolCalls) => ({ reasoning: { text }, toolCalls });
const thinking = { providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens: 2000 } } } };

describe('reasoning and call ids', () => {
  test.each([false, true])('OpenAI may forget all that it stored (zero retention: %s)', async (zeroRetention) => {
    const script = [{ ...thought('Hm', call('pay')), text: 'Paying' }, 'Done'];
    const mock = await provider('openai-responses', script, { zeroRetention });
    const chat = await conversation({ model: mock.model, tools });
    await chat.wake('Pay');
    mock.forget();
    expect(await chat.approve()).toMatchObject({ status: 'done', text: 'Done' });
    expect(mock.refusals()).toEqual([]);
    expect(mock.requests[1].view.reasoning).toContain('Hm');
  });

  test('a user who has OpenAI store the items goes on when they are gone', async () => {
    const mock = await provider('openai-responses', [thought('Hm', call('pay')), 'Done']);
    const settings = { providerOptions: { openai: { store: true } } };
    const chat = await conversation({ model: mock.model, tools, settings });
    await chat.wake('Pay');
    mock.forget();
    expect(await chat.approve()).toMatchObject({ status: 'done', text: 'Done' });
    expect(mock.requests[0].body.store).toBe(true);
    expect(mock.requests.at(-1).view.text).toContain('paid');
  });

  describe.each(['anthropic', 'bedrock', 'openrouter'] as const)("Claude's reasoning at %s", (dialect) => {
    test.each([
      ['nothing', {}, ['First', 'Second']],
      ['the instructions', { instructions: 'Be brief.' }, ['Second']],
      ['the tools', { tools: { ...tools, more: tools.look } }, ['Second']],
    ])('goes back as far as it holds, after a deploy that changes %s', async (_, changes, kept) => {
      const mock = await provider(dialect, [thought('First', call('pay')), thought('Second', call('look')), 'Done']);
      const chat = await conversation({ model: mock.model, tools }, onDisk());
      await chat.wake('Pay');
      await chat.restart(changes);
      const { status, warnings = [] } = await chat.approve();
      expect([status, mock.refusals()]).toEqual(['done', []]);
      expect(mock.requests[2].view.reasoning.filter((text) => /First|Second/.test(text))).toEqual(kept);
      expect(warnings.join()).toMatch(kept.length === 1 ? /earlier reasoning/ : /^$/);
    });
  });

  test('Claude with a thinking budget goes on after compaction, and thinks again in the next turn', async () => {
    const long = { ...thought('Second', call('look')), usage: { input: 5000 } };
    const mock = await provider('anthropic', [thought('First', call('look')), long, 'Summary', 'Done', 'Again']);
    const compaction = { atTokens: 1000, keepSteps: 1 };
    const chat = await conversation({ model: mock.model, tools, settings: thinking, compaction });
    expect(await chat.wake('Look')).toMatchObject({ status: 'done', text: 'Done' });
    expect(await chat.wake('More')).toMatchObject({ status: 'done', text: 'Again' });
    expect(mock.refusals()).toEqual([]);
    expect(mock.requests.map(({ body }) => body.thinking?.type === 'enabled')).toEqual([true, true, true, false, true]);
  });

  test('a stored reply that has only a marker of version 7 of the SDK is not sent', async () => {
    const { model } = await provider('anthropic', []);
    const target = targetOf(model);
    const content = [{ type: 'custom', kind: 'anthropic.message_start' }] as never;
    const items = [
      noteAt(0, 'Go'),
      itemOf({ role: 'assistant', content }, 1, { model: target.name }),
      noteAt(2, 'Well?'),
    ];
    const { messages } = shapeRequest(
      { system: undefined, items, offers: [], toolsOff: false, settings: {} },
      target,
      {},
    );
    expect(messages.map(({ role }) => role)).not.toContain('assistant');
  });

  test('reasoning at the end of a reply, which leads to nothing, is not sent', async () => {
    const target = targetOf((await provider('vllm', [])).model);
    const said = { type: 'text', text: 'Hello' } as const;
    const reply = itemOf({ role: 'assistant', content: [said, { type: 'reasoning', text: 'Hm' }] }, 1, {
      model: target.name,
    });
    const items = [noteAt(0, 'Go'), reply, noteAt(2, 'Well?')];
    const { messages } = shapeRequest(
      { system: undefined, items, offers: [], toolsOff: false, settings: {} },
      target,
      {},
    );
    expect(messages[1].content).toEqual([said]);
  });

  test("Kimi gets its own ids back, and its fallback gets neither those nor Kimi's reasoning", async () => {
    const look = { ...call('look'), id: 'functions.look:0' };
    const kimi = await provider('vllm', [thought('Hm', look), thought('So', look), { error: 'quota' }, 'Done']);
    const other = await provider('mistral', [{ toolCalls: [call('look')] }]);
    const chat = await conversation({ model: kimi.modelOf('moonshotai/Kimi-K2'), fallback: [other.model], tools });
    expect(await chat.wake('Look')).toMatchObject({ status: 'done', text: 'Done' });
    expect([...kimi.refusals(), ...other.refusals()]).toEqual([]);
    expect(kimi.requests[3].view).toMatchObject({
      callIds: ['functions.look:0', 'functions.look:0', 'functions.look:2'],
      reasoning: ['Hm', 'So'],
    });
    expect(JSON.stringify(other.requests[0].body)).not.toMatch(/functions\.|Hm/);
  });
});

describe('shortening', () => {
  const ids = { toolCallId: 'a', toolName: 'look' };
  const step = (input, value) => [
    itemOf({ role: 'assistant', content: [{ type: 'tool-call', ...ids, input }] }, 1),
    itemOf({ role: 'tool', content: [{ type: 'tool-result', ...ids, output: { type: 'text', value } }] }, 2),
  ];

  test.each([1000, 1001, 1002, 1003])('to %i characters splits no character in two', (maxChars) => {
    const sent = JSON.stringify(shorten([noteAt(0, 'Go'), ...step({}, '😀'.repeat(5000))], { maxChars }, 'model', []));
    expect(sent).toContain('Shortened');
    expect(sent).not.toMatch(/\\ud[89a-f]/);
  });

  test('leaves out the results of a reply that it leaves out', () => {
    const answer = itemOf({ role: 'assistant', content: 'Seen' }, 3);
    const items = [noteAt(0, 'Go'), ...step({ at: 'x'.repeat(5000) }, 'seen'), answer, noteAt(4, 'Well?')];
    const sent = shorten(items, { maxChars: 4100, dropsOldest: true }, 'model', []);
    expect(sent.map(({ position }) => position)).toEqual([0, -1, 3, 4]);
  });

  test('keeps the last prompt if a notice has followed it', () => {
    const notice = itemOf(
      noticesMessage([{ id: 'export#1', status: 'done', output: { type: 'text', value: '3' } }]),
      4,
    );
    const answer = itemOf({ role: 'assistant', content: 'x'.repeat(5000) }, 3);
    const items = [noteAt(0, 'Hello'), noteAt(1, 'Export, and mail it to Ann'), answer, notice];
    const sent = shorten(items, { maxChars: 4100, dropsOldest: true }, 'model', []);
    expect(sent.map(({ position }) => position)).toEqual([0, -1, 1, 4]);
  });
});

describe.each(DIALECTS)('%s', (dialect) => {
  test('is sent the same whether or not the start of the conversation was shaped before', async () => {
    const mock = await provider(dialect, []);
    const targets = [targetOf(mock.model), targetOf(mock.modelOf('other'))];
    const offers = [offerOf('look', {}, { type: 'object' })];
    const said = (kind, at): any[] => {
      const ids = { toolCallId: kind === 'oddId' ? `odd id ${at}` : `call${at}`.padEnd(9, 'x'), toolName: 'look' };
      const output = { type: 'text', value: kind === 'blank' ? ' ' : 'seen '.repeat(200) };
      if (kind === 'prompt') return [{ role: 'user', content: 'Go' }];
      if (kind === 'text') return [{ role: 'assistant', content: [{ type: 'text', text: 'Hi' }] }];
      return [
        { role: 'assistant', content: [{ type: 'tool-call', ...ids, input: {} }] },
        { role: 'tool', content: [{ type: 'tool-result', ...ids, output }] },
      ];
    };
    const step = fc.record({
      kind: fc.constantFrom('call', 'call', 'call', 'call', 'prompt', 'text', 'oddId', 'blank'),
      target: fc.constantFrom(targets[0], targets[0], targets[0], targets[1]),
      form: fc.constantFrom({}, {}, {}, { plain: true as const }, { maxChars: 1500 }),
      replacesOne: fc.constantFrom(false, false, false, true),
    });
    fc.assert(
      fc.property(fc.array(step, { minLength: 3, maxLength: 8 }), (steps) => {
        let items = [noteAt(0, 'Hello')];
        for (const [at, { kind, target, form, replacesOne }] of steps.entries()) {
          const added = said(kind, at).map((message, index) =>
            itemOf(message, items.length + index, { model: targets[0].name, maker: targets[0].maker }),
          );
          if (replacesOne) items = items.map((item, index) => (index === 1 ? itemOf({ ...item.message }, 1) : item));
          items = [...items, ...added];
          const shape = (items) =>
            shapeRequest({ system: undefined, items, offers, toolsOff: false, settings: {} }, target, form);
          expect(shape(items)).toEqual(shape(items.map((item) => ({ ...item }))));
        }
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test('sees the earlier calls and results in a last answer and in a summary, which have tools off', async () => {
    const look = { toolCalls: [call('look', { at: 'Oslo' })], usage: { input: 5000 } };
    const mock = await provider(dialect, [look, 'Summary', look, 'Summary', 'Last']);
    const compaction = { atTokens: 1000, keepSteps: 0 };
    const compacting = await conversation({ model: mock.model, tools, compaction, budget: { maxTurns: 2 } });
    await compacting.wake('Look');
    const limited = await provider(dialect, [look, look, 'Last']);
    const chat = await conversation({ model: limited.model, tools, budget: { maxToolCalls: 1 } });
    expect(await chat.wake('Look')).toMatchObject({ status: 'incomplete', text: 'Last' });

    for (const { view, rejected } of [mock.requests[1], limited.requests[2]]) {
      expect([rejected, view.toolsOff]).toEqual([undefined, true]);
      expect(view.text).toMatch(/Oslo[^]*seen 4821/);
    }
  });

  test('takes tools with awkward schemas and names, whose input is checked against the real schema', async () => {
    const byId = { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] };
    const schemas = {
      union: z.union([z.strictObject({ id: z.number() }), z.strictObject({ mail: z.string() })]),
      tuple: z.object({ at: z.tuple([z.number(), z.string()]), mode: z.literal(['', 1, true]), any: z.array(z.any()) }),
      tree: z.object({ root: z.json() }),
      empty: jsonSchema({}),
      all: jsonSchema({ allOf: [byId, { required: ['gone'] }] } as never),
      ref: jsonSchema({ $ref: '#/definitions/a', definitions: { a: byId } } as never),
      sloppy: jsonSchema({
        type: 'object',
        properties: {
          'filter[name]': { type: 'string', required: true },
          list: { type: 'array' },
          odd: { type: 'dict' },
          bare: 'string',
          mixed: { type: ['array', 'string', 'null'], items: { type: 'string' } },
        },
      } as never),
      '3d': z.object({}),
    };
    const awkward = Object.entries(schemas).map(([name, inputSchema]) => [
      name,
      toolOf(() => `${name} ran`, { inputSchema }),
    ]);
    const mock = await provider(dialect, ({ view }, index) => {
      const calls = [call('union', { id: 1, mail: 'a' }), call('union', { id: 1 })];
      return index ? 'Done' : { toolCalls: [...calls, call(view.tools.find(({ name }) => name.endsWith('3d'))!.name)] };
    });
    const chat = await conversation({ model: mock.model, tools: Object.fromEntries(awkward) });
    const result = await chat.wake('Go');
    expect([result.status, mock.refusals()]).toEqual(['done', []]);
    const union = mock.requests[0].view.tools.find(({ name }) => name === 'union')!;
    expect(Object.keys(union.schema.properties)).toEqual(['id', 'mail']);
    expect(mock.requests[1].view.text).toMatch(/do not fit[^]*union ran[^]*3d ran/);
  });
});

describe("a provider's own tools", () => {
  const search = { query: 'weather', results: [{ url: 'https://weather.example/oslo', title: 'Rain in Oslo' }] };

  test.each([
    ['anthropic', (mock) => mock.provider.tools.webSearch_20250305({ maxUses: 2 }), 'web_search_20250305'],
    ['openai-responses', (mock) => mock.provider.tools.webSearch({}), 'web_search'],
  ] as const)('%s runs its search, and another provider is told of it in words', async (dialect, make, type) => {
    const mock = await provider(dialect, [{ webSearch: search, text: 'Rain' }, 'Still rain', { error: 'quota' }]);
    const other = await provider('google', ['Yes']);
    const chat = await conversation({
      model: mock.model,
      fallback: [other.model],
      tools: { ...tools, web_search: make(mock) },
    });
    expect(await chat.wake('Weather?')).toMatchObject({ status: 'done', text: 'Rain' });
    expect(await chat.wake('And now?')).toMatchObject({ status: 'done', text: 'Still rain' });
    expect(await chat.wake('Sure?')).toMatchObject({
      text: 'Yes',
      warnings: expect.arrayContaining([expect.stringContaining('web_search')]),
    });

    expect([...mock.refusals(), ...other.refusals()]).toEqual([]);
    expect(mock.requests[0].body.tools).toContainEqual(expect.objectContaining({ type }));
    expect(JSON.stringify(mock.requests[1].body)).toMatch(/server_tool_use|web_search_call/);
    expect(other.requests[0].view.tools.map(({ name }) => name)).toEqual(['look', 'pay']);
    expect(other.requests[0].view.text).toContain('weather.example/oslo');
    expect(chat.snapshot().toolCallsTotal).toBe(0);
  });

  test('a turn that Anthropic pauses is taken up again, and one that was left paused does no harm', async () => {
    const paused = { text: 'Searching', webSearch: { query: 'weather' }, rawFinish: 'pause_turn' };
    const mock = await provider('anthropic', [paused, { error: 'auth' }, 'Rain']);
    const web_search = mock.provider.tools.webSearch_20250305({});
    const chat = await conversation({ model: mock.model, tools: { web_search } });
    expect(await chat.wake('Weather?')).toMatchObject({ status: 'error' });
    expect(mock.requests[1].body.messages.map(({ role }) => role)).toEqual(['user', 'assistant']);
    expect(await chat.wake('Well?')).toMatchObject({ status: 'done', text: 'Rain' });
    expect(mock.refusals()).toEqual([]);
  });

  test("Anthropic's bash is its own tool there and a function elsewhere, and its execute waits for approval", async () => {
    const mock = await provider('anthropic', [{ toolCalls: [call('bash', { command: 'ls' })] }, { error: 'quota' }]);
    const other = await provider('openai-chat', ['Done']);
    const bash = mock.provider.tools.bash_20250124({ execute: ({ command }) => `ran ${command}`, needsApproval: true });
    const chat = await conversation({ model: mock.model, fallback: [other.model], tools: { bash } });
    expect(await chat.wake('List')).toMatchObject({ pending: { tool: { name: 'bash', input: { command: 'ls' } } } });
    expect(await chat.approve()).toMatchObject({ status: 'done' });
    expect(mock.requests[0].body.tools).toEqual([{ name: 'bash', type: 'bash_20250124' }]);
    expect(other.requests[0].view).toMatchObject({
      tools: [{ name: 'bash' }],
      text: expect.stringContaining('ran ls'),
    });
  });

  test('one that nobody can run is an error result, and one that cannot wait for approval is refused', async () => {
    const mock = await provider('anthropic', [{ toolCalls: [call('bash', { command: 'ls' })] }, 'Done']);
    const { bash_20250124: bash, webSearch_20250305: webSearch } = mock.provider.tools;
    // Version 4 of the package gives the tool an execute of its own.
    await (
      await conversation({ model: mock.model, tools: { bash: { ...bash({}), execute: undefined } } })
    ).wake('List');
    expect(mock.requests[1].view.text).toContain('no execute');
    const gated = { web_search: { ...webSearch({}), needsApproval: true } };
    await expect(conversation({ model: mock.model, tools: gated })).rejects.toThrow('cannot wait for an approval');
  });
});

test('a schema whose types all refer to each other stays small for Gemini', async () => {
  const names = [...'abcdefg'];
  const properties = Object.fromEntries(names.map((name) => [name, { $ref: `#/$defs/${name}` }]));
  const $defs = Object.fromEntries(names.map((name) => [name, { type: 'object', properties }]));
  const inputSchema = jsonSchema({ type: 'object', properties, $defs } as never);
  const mock = await provider('google', ['Hi']);
  const chat = await conversation({ model: mock.model, tools: { graph: toolOf(() => 1, { inputSchema }) } });
  const { status, warnings } = await chat.wake('Go');
  expect([status, warnings, mock.refusals()]).toEqual(['done', undefined, []]);
  const sent = JSON.stringify(mock.requests[0].body);
  expect(sent.length).toBeLessThan(40_000);
  expect(sent).toContain('must fit this JSON Schema');
});
