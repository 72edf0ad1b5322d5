import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { beforeEach, describe, expect, test } from '@jest/globals';
import { stepCountIs, streamText } from 'ai';
import { redactors } from '../../activities/mcp/secrets.ts';
import { failureOf, mcpFixtures, node, odd, run } from '../support/mcp-fixtures.ts';
import { startProviderMock } from '../support/provider-mock.ts';

const SECRET = 'open-sesame';
const real = (name) => resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

const { connect, cleanups, serve } = mcpFixtures();
let connections;
let toolsOf;
beforeEach(() => void ({ connections, toolsOf } = connect()));

async function startEverything(port = 0) {
  const args = ['--import', './test/support/loopback-only.mjs', real('everything'), 'streamableHttp'];
  const child = spawn(process.execPath, args, {
    env: { PORT: String(port) },
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  cleanups.push(kill);
  [port] = await once(child, 'message');
  return { port, url: `http://127.0.0.1:${port}/mcp`, kill };
}

describe('real servers', () => {
  test('the filesystem server works under an allow-list and approvals', async () => {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-mcp-')));
    cleanups.push(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, 'a.txt'), 'say "hi"\n');
    const policy = { needsApproval: ['write_file'], idempotent: ['read_text_file'], timeoutMs: 5 };
    const tools = await toolsOf({
      fs: { ...node(real('filesystem'), folder), tools: ['write_file', 'read_text_file'], ...policy },
    });

    expect(Object.keys(tools)).toEqual(['fs__read_text_file', 'fs__write_file']);
    expect(tools.fs__read_text_file).toMatchObject({ needsApproval: false, idempotent: true, timeoutMs: 5 });
    expect(tools.fs__write_file).toMatchObject({ needsApproval: true, idempotent: false });
    expect(await run(tools.fs__read_text_file, { path: join(folder, 'a.txt') })).toBe('say "hi"\n');
    await expect(run(tools.fs__read_text_file, { path: join(folder, 'b.txt') })).rejects.toThrow(join(folder, 'b.txt'));
    expect((await tools.fs__write_file.inputSchema.validate({ path: 'a' })).error.message).toContain('content');
  });

  test('text, images, resources and structured content reach the model, and tokens do not', async () => {
    const tools = await toolsOf({ all: { ...node(real('everything')), env: { API_TOKEN: SECRET, CITY: 'Lisbon' } } });
    expect(JSON.parse(await run(tools['all__get-env']))).toMatchObject({ API_TOKEN: '[redacted]', CITY: 'Lisbon' });
    const weather = await run(tools['all__get-structured-content'], { location: 'Chicago' });
    expect(JSON.parse(weather)).toHaveProperty('temperature');
    expect(await run(tools['all__get-resource-reference'])).toMatch(/Resource demo:\S+\n.*plaintext/);
    expect(await run(tools['all__get-resource-links'])).toContain('Resource demo:');

    const mock = await startProviderMock('anthropic', [{ toolCalls: [{ name: 'all__get-tiny-image' }] }, 'A logo']);
    cleanups.push(mock.close);
    expect(await streamText({ model: mock.model, prompt: 'Look', tools, stopWhen: stepCountIs(2) }).text).toBe(
      'A logo',
    );
    expect(mock.requests[1].body.messages[2].content[0].content).toContainEqual(
      expect.objectContaining({ type: 'image', source: expect.objectContaining({ media_type: 'image/png' }) }),
    );
  });

  test('an HTTP server may restart between calls, or die during one', async () => {
    const first = await startEverything();
    const tools = await toolsOf({ web: { url: first.url } });
    expect(await run(tools.web__echo, { message: 'one' })).toBe('Echo: one');

    await first.kill();
    const second = await startEverything(first.port);
    expect(await run(tools.web__echo, { message: 'two' })).toBe('Echo: two');

    const long = failureOf(run(tools['web__trigger-long-running-operation'], { duration: 600, steps: 1 }));
    await run(tools.web__echo, { message: 'the long call is under way' });
    await second.kill();
    expect(await long).toContain('MCP server "web" failed');
    await expect(toolsOf({ web: { url: first.url } })).rejects.toThrow(/"web" failed.*ECONNREFUSED/);
  });
});

describe('connections', () => {
  test('agents share a server, and closing ends it', async () => {
    const [a, b] = await Promise.all([toolsOf({ a: odd() }), toolsOf({ b: { ...odd(), needsApproval: true } })]);
    const pid = await run(a.a__pid);
    expect(await run(b.b__pid)).toBe(pid);
    expect([a.a__pid.needsApproval, b.b__pid.needsApproval]).toEqual([false, true]);
    await connections.close();
    expect(() => process.kill(Number(pid), 0)).toThrow('ESRCH');
    await expect(run(a.a__pid)).rejects.toThrow('shutting down');
  });

  test('a server that exits fails the call, and the next call starts it again', async () => {
    const tools = await toolsOf({ s: odd() });
    const pid = await run(tools.s__pid);
    await expect(run(tools.s__exit)).rejects.toThrow(/MCP server "s" failed.*giving up/);
    expect(await run(tools.s__pid)).not.toBe(pid);
  });

  test('an abort ends the call with its reason and keeps the connection', async () => {
    const tools = await toolsOf({ s: odd() });
    const controller = new AbortController();
    const hanging = failureOf(run(tools.s__hang, {}, controller.signal));
    const pid = await run(tools.s__pid);
    controller.abort(new Error('interrupted'));
    expect(await hanging).toContain('interrupted');
    expect(await run(tools.s__pid)).toBe(pid);
  });

  test('a server that never answers can be given up on', async () => {
    const controller = new AbortController();
    const url = await serve(() => controller.abort(new Error('interrupted')));
    await expect(toolsOf({ mute: { url } }, [], controller.signal)).rejects.toThrow('interrupted');
  });

  test('a server that cannot start is named, with the cause', async () => {
    await expect(toolsOf({ s: { command: './no-such-program' } })).rejects.toThrow(/"s" failed.*ENOENT/);
    await expect(toolsOf({ s: node('no-such-script.js') })).rejects.toThrow(/"s" failed.*Cannot find module/s);
  });

  test('a changed list is followed', async () => {
    await run((await toolsOf({ s: odd() })).s__grow);
    expect(await toolsOf({ s: odd() })).toHaveProperty('s__grown');
  });

  test.each(['tools', 'needsApproval', 'idempotent'])('an unknown name in %s is an error', async (option) => {
    await expect(toolsOf({ s: { ...odd(), [option]: ['exti'] } })).rejects.toThrow(/no tool "exti".*"exit"/);
  });

  test('odd results become text', async () => {
    const { s__reply } = await toolsOf({ s: odd() });
    expect(await run(s__reply, { content: [] })).toBe('(no output)');
    const summary = { content: [{ type: 'text', text: 'Found' }], structuredContent: { id: 17 } };
    expect(await run(s__reply, summary)).toBe('Found\n{"id":17}');
  });

  test('images, audio and other binary data become parts', async () => {
    const { s__reply } = await toolsOf({ s: { ...odd(), env: { API_TOKEN: SECRET } } });
    const data = 'AAAA';
    const blob = (uri, mimeType?, blob = data) => ({ type: 'resource', resource: { uri, mimeType, blob } });
    const content = [
      { type: 'image', data, mimeType: 'image/bmp' },
      { type: 'audio', data, mimeType: 'Audio/WAV; rate=8000' },
      blob('file:///a.png', 'image/png'),
      blob('file:///reports/Q%201.pdf?v=2', 'application/pdf'),
      blob(`demo://files/${SECRET}.bin`),
      blob('demo://a', 'application/json', btoa('{}')),
    ];
    const output = await run(s__reply, { content, structuredContent: { data, width: 640 } });
    expect(s__reply.toModelOutput({ output })).toEqual({
      type: 'content',
      value: [
        { type: 'image-data', data, mediaType: 'image/bmp' },
        { type: 'file-data', data, mediaType: 'audio/wav' },
        { type: 'image-data', data, mediaType: 'image/png' },
        { type: 'file-data', data, mediaType: 'application/pdf', filename: 'Q 1.pdf' },
        { type: 'file-data', data, mediaType: 'application/octet-stream', filename: '[redacted].bin' },
        { type: 'text', text: 'Resource demo://a:\n{}' },
        { type: 'text', text: '{"data":"[attached]","width":640}' },
      ],
    });
    expect(s__reply.toModelOutput({ output: [output[1]] }).type).toBe('content');
    expect(s__reply.toModelOutput({ output: [output[0], 'from a hook'] }).type).toBe('text');
  });
});

test('names are legal, distinct, and independent of order and of other tools', async () => {
  const names = ['a.b', 'a_b', 'a/b', '読む', `${'x'.repeat(69)}1`, `${'x'.repeat(69)}2`];
  const runsBy = async (option, taken?) => {
    const tools = Object.entries(await toolsOf(option, taken));
    return Object.fromEntries(await Promise.all(tools.map(async ([name, tool]) => [name, await run(tool)])));
  };
  const server = { ...odd(...names), tools: names };
  const all = await runsBy({ s: server, '1 st': server });
  expect(Object.keys(all).filter((name) => /^[a-zA-Z][\w-]{0,63}$/.test(name))).toHaveLength(12);
  expect(all).toMatchObject({ s__a_b: 'ran a_b' });
  const reversed = { ...odd(...names.toReversed()), tools: names };
  expect(await runsBy({ '1 st': reversed, s: reversed })).toEqual(all);
  expect(all).toMatchObject(await runsBy({ s: { ...server, tools: ['a.b'] } }));
  const [renamed] = Object.keys(await runsBy({ s: { ...server, tools: ['a_b'] } }, ['s__a_b']));
  expect(renamed).toMatch(/^s__a_b_\w{8}$/);
});

describe('secrets', () => {
  test('are hidden in error results and in what a dying server printed', async () => {
    const tools = await toolsOf({ s: { ...odd('--api-key', `arg-${SECRET}`), env: { API_TOKEN: SECRET } } });
    for (const tool of [tools.s__fail, tools.s__exit]) {
      const failure = await failureOf(run(tool));
      expect(failure).toContain('[redacted] --api-key [redacted]');
      expect(failure).not.toContain(SECRET);
    }
  });

  test('are hidden when an HTTP server echoes them', async () => {
    const origin = await serve(({ url, headers }, response) =>
      response.writeHead(401).end(`${url} ${headers.authorization.slice('Bearer '.length)} ${headers['x-tenant']}`),
    );
    const headers = { Authorization: `Bearer a-${SECRET}`, 'X-Tenant': `b-${SECRET}` };
    const failure = await failureOf(toolsOf({ s: { url: `${origin}/mcp?key=c-${SECRET}`, headers } }));
    expect(failure).toMatch(/HTTP 401.*key=\[redacted] \[redacted] \[redacted]/);
    expect(failure).not.toContain(SECRET);
  });

  test.each([
    [`--token=${SECRET}`, SECRET],
    [`Authorization: Bearer ${SECRET}`, SECRET],
    [`server --password ${SECRET}`, SECRET],
    [`{"apiKey": "${SECRET}"}`, SECRET],
    ['postgres://me:p%40ssword@db/app', 'p@ssword'],
    ['https://example.test/s/9f8e7d6c5b4a39281706/mcp', '9f8e7d6c5b4a39281706'],
    ['https://example.test/mcp?k=9f8e7d6c5b4a39281706', '9f8e7d6c5b4a39281706'],
  ])('are found in the argument %s', (arg, secret) => {
    const { result } = redactors({ command: 'server', args: [arg, '/srv/reports-2024'], env: {} });
    expect(result(`${secret} in /srv/reports-2024`)).toBe('[redacted] in /srv/reports-2024');
  });
});
