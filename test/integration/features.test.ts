import { logs } from '../support/captured-logs.ts';
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { agent, tool } from 'coppice';
import { z } from 'zod';
import { harness } from '../support/harness.ts';
import { type MockReply, startProviderMock } from '../support/provider-mock.ts';
import { providerScript } from '../support/provider-script.ts';
import { historyText, storeText } from '../support/records.ts';

const TOKEN = 'open-sesame';
const dir = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-features-')));
const node = (...args) => ({ command: process.execPath, args });

const Order = z.object({ id: z.number(), item: z.string().transform((item) => item.toUpperCase()) });
const extract = agent('extract', { does: 'reads orders', output: Order, budget: { maxTurns: 3 } });
const tools = { look: tool({ inputSchema: z.object({ at: z.string() }), execute: ({ at }) => `saw ${at}` }) };
const agents = [
  agent('boss', { does: 'delegates', team: [extract] }),
  agent('label', { does: 'sorts', output: z.enum(['spam', 'ham']) }),
  agent('reader', { does: 'reads', tools, compaction: { atTokens: 1000, keepSteps: 1 } }),
  agent('forgetter', { does: 'reads', tools, compaction: { atTokens: 1000, keepSteps: 0 } }),
  agent('clerk', {
    does: 'files',
    mcp: {
      files: {
        ...node(resolve('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'), dir),
        tools: ['read_text_file', 'write_file'],
        needsApproval: ['write_file'],
      },
    },
  }),
  agent('tinker', {
    does: 'tries',
    mcp: { odd: { ...node('test/support/mcp-server.mjs'), env: { API_TOKEN: TOKEN } } },
  }),
  agent('stranded', { does: 'tries', mcp: { gone: { command: join(dir, 'missing'), env: { API_TOKEN: TOKEN } } } }),
];

let mock, h, tree;
const { next, script, turn } = providerScript(() => mock);

beforeAll(async () => {
  mock = await startProviderMock('vllm', next);
  h = await harness({ agents, model: mock.model, keep: true });
  tree = await h.coppice.start();
});
afterAll(async () => {
  await tree?.close({ force: true });
  await h?.close();
  await mock.close();
  rmSync(dir, { recursive: true });
});

async function run(name, replies: (MockReply | string)[], budget?) {
  const handle = await tree.spawn(name, { budget });
  return { handle, result: await turn(handle, replies) };
}
const call = (name, input = {}) => ({ toolCalls: [{ name, input }] });
const sent = (at) => mock.requests.at(at).body.messages.map(({ content }) => content || '(calls)');

describe('typed output', () => {
  const order = '{"id":17,"item":"lamp","extra":1}';
  const parsed = { id: 17, item: 'LAMP' };

  test('run gives what the schema makes of the reply, and the model is shown the schema', async () => {
    script([order]);
    expect(await h.coppice.run<typeof extract>('extract', 'Begin')).toMatchObject({ status: 'done', output: parsed });
    expect(sent(0)[0]).toContain('"required":["id","item"]');
  });

  test.each([
    ['fenced', `Here it is:\n\`\`\`json\n${order}\n\`\`\`\nAnything else? Try \`\`\`ls\`\`\`.`, parsed],
    ['fenced with a fence inside', '```json\n{"id":1,"item":"a ``` b"}\n```', { id: 1, item: 'A ``` B' }],
    [
      'too long for history',
      JSON.stringify({ id: 1, item: 'a'.repeat(400_000) }),
      { id: 1, item: 'A'.repeat(400_000) },
    ],
  ])('output that is %s arrives whole', async (_, text, output) => {
    expect((await run('extract', [text])).result.output).toEqual(output);
  });

  test('the output need not be an object', async () => {
    expect((await run('label', ['"ham"'])).result).toMatchObject({ status: 'done', output: 'ham' });
  });

  test('invalid output is sent back with the reason, and corrections count as calls', async () => {
    const { result } = await run('extract', ['A lamp', '{"id":"17","item":"lamp"}', order]);
    expect(result).toMatchObject({ status: 'done', output: parsed, turns: 3, totalTokens: 45 });
    expect(sent(-1).at(-1)).toMatch(/expected number[^]*at id/);
  });

  test('output that stays invalid is never done', async () => {
    const { result } = await run('extract', [{}, 'null', '{"id":17}']);
    expect(result).toMatchObject({ status: 'incomplete', limit: 'maxTurns', isError: true, text: '{"id":17}' });
    expect(result.error).toContain('schema');
    expect(result.output).toBeUndefined();
  });

  test('a parent gets JSON, or an error if there is none', async () => {
    const task = call('task', { agent: 'extract', prompt: 'Read it' });
    const { handle } = await run('boss', [task, order, task, 'no', 'no', 'no', 'Done']);
    const results = (await handle.transcript()).filter(({ role }) => role === 'tool');
    expect(results.map(({ content }) => content[0].output)).toEqual([
      { type: 'json', value: parsed },
      { type: 'error-text', value: expect.stringContaining('schema') },
    ]);
  });
});

describe('compaction', () => {
  const look = (places, input) => ({
    toolCalls: [...places].map((at) => ({ name: 'look', input: { at } })),
    usage: { input, output: 10 },
  });
  const summary = { text: 'I saw a and b.', usage: { input: 500, output: 10 } };

  test('older steps are summarised, calls keep their results, and the transcript stays whole', async () => {
    const { handle, result } = await run('reader', [look('ab', 90), look('cde', 990), summary, 'Done']);
    expect(result).toMatchObject({ status: 'done', text: 'Done', totalTokens: 100 + 1000 + 510 + 15 });
    expect(sent(2)).toEqual(['Begin', '(calls)', 'saw a', 'saw b', expect.stringContaining('Summarise')]);
    const compacted = [expect.stringContaining(summary.text), '(calls)', 'saw c', 'saw d', 'saw e'];
    expect(sent(3)).toEqual(compacted);

    await h.restartWorker();
    await turn(handle, ['Still done'], 'And now?');
    expect(sent(4)).toEqual([...compacted, 'Done', 'And now?']);
    const transcript = await handle.transcript();
    expect(transcript.map(({ role }) => role[0]).join('')).toBe('uatataua');
    expect(JSON.stringify(transcript)).toMatch(/Begin.*saw a.*saw e.*Still done/);
  });

  test('a new prompt is never summarised', async () => {
    const { handle } = await run('forgetter', [{ text: 'Long', usage: { input: 2000, output: 10 } }]);
    expect(await turn(handle, [summary, 'Done'], 'And now?')).toMatchObject({ status: 'done', text: 'Done' });
    expect(sent(2)).toEqual([expect.stringContaining(summary.text), 'And now?']);
  });

  test('a summary that spends the last tokens stops the turn', async () => {
    const { result } = await run('reader', [look('a', 90), look('b', 990), summary], { maxTokens: 1500 });
    expect(result).toMatchObject({ status: 'incomplete', limit: 'maxTokens', totalTokens: 1610 });
  });

  test('a summary that is cut off replaces nothing, the turn goes on, and the next one tries again', async () => {
    const cutOff: MockReply = { text: 'I s', finish: 'length' };
    const last = { text: 'Done', usage: { input: 2000, output: 10 } };
    const { handle, result } = await run('forgetter', [look('a', 2000), cutOff, look('b', 2000), last]);
    expect(result).toMatchObject({ status: 'done', warnings: [expect.stringContaining('compaction')] });
    expect(await turn(handle, [summary, 'Done'], 'Again')).toMatchObject({ status: 'done' });
    expect(sent(4)).toEqual(expect.arrayContaining(['saw a', 'saw b', expect.stringContaining('Summarise')]));
  });
});

describe('MCP', () => {
  test('an agent has only the listed tools, and a gated one waits for approval', async () => {
    const [note, copy, moved] = ['note', 'copy', 'moved'].map((name) => join(dir, name));
    writeFileSync(note, 'buy milk');
    const write = { name: 'files__write_file', input: { path: copy, content: 'milk' } };
    const move = { name: 'files__move_file', input: { source: note, destination: moved } };
    const { result } = await run('clerk', [
      call('files__read_text_file', { path: note }),
      { toolCalls: [move, write] },
    ]);

    expect(mock.requests[0].body.tools.map((each) => each.function.name)).toEqual([
      'files__read_text_file',
      'files__write_file',
    ]);
    expect(result).toMatchObject({ status: 'pending', pending: { kind: 'approval', tool: write } });
    expect(existsSync(copy)).toBe(false);

    script(['Done']);
    expect(await tree.resume({ id: result.pending.id, ok: true })).toMatchObject({ status: 'done' });
    expect(readFileSync(copy, 'utf8')).toBe('milk');
    expect(existsSync(moved)).toBe(false);
    expect([sent(2)[2], sent(2)[4]]).toEqual([expect.stringContaining('buy milk'), expect.stringContaining('no tool')]);
  });

  test('a server that exits in a call gives an error result, and the next call reconnects', async () => {
    const { result } = await run('tinker', [call('odd__pid'), call('odd__exit'), call('odd__pid'), 'Done']);
    expect(result.status).toBe('done');
    const [, , before, , exit, , after] = sent(-1);
    expect(exit).toContain('giving up');
    expect(`${before} ${after}`).toMatch(/^\d+ \d+$/);
    expect(after).not.toBe(before);
  });

  test('a server that cannot start ends the turn with its name', async () => {
    const { result } = await run('stranded', []);
    expect(result).toMatchObject({ status: 'error', error: expect.stringContaining('gone'), totalTokens: 0 });
  });

  test("a server's token reaches no history, store, log or model, though the server repeats it", async () => {
    await run('tinker', [call('odd__fail'), call('odd__exit'), 'Done']);
    const places = [await historyText(h.client, tree), await storeText(h.store), logs.join(), sent(-1).join()];
    const holding = (text) => places.map((place) => place.includes(text));
    expect(holding('odd__fail').slice(0, 2)).toEqual([true, true]);
    expect(holding(h.taskQueue)[2]).toBe(true);
    expect(sent(-1)[2]).toContain('refused [redacted]');
    expect(holding(TOKEN)).toEqual([false, false, false, false]);
  });
});
