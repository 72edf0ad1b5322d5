import { fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect as connectSocket } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { gate, until } from '../support/harness.ts';
import { failureOf, mcpFixtures, node, odd, run } from '../support/mcp-fixtures.ts';

const MIB = 1024 * 1024;
const ODD = resolve('test/support/mcp-server.mjs');
const { cleanups, connect, oldServer, sdkHttpServer, serve } = mcpFixtures();

/** An orphan that has ended stays a zombie where nothing reaps it. */
const isRunning = (pid) => /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString());
const childrenOf = (pid) => spawnSync('pgrep', ['-P', pid]).stdout.toString().split('\n').filter(Boolean);

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'coppice-mcp-'));
  cleanups.push(() => rmSync(folder, { recursive: true }));
  return folder;
}

function startHost(options) {
  const host = fork('test/support/mcp-host.mjs', [JSON.stringify(options)], { execArgv: [], detached: true });
  const exited = once(host, 'exit');
  cleanups.push(() => (host.kill('SIGKILL'), exited));
  return { host, exited, next: async () => (await once(host, 'message'))[0] };
}

describe('a server with a timer of its own', () => {
  // The `:` keeps the shell from replacing itself with the server.
  const inShell = (LINGERS) => ({
    command: 'sh',
    args: ['-c', '"$0" "$1"; :', process.execPath, ODD],
    env: { LINGERS },
  });
  function inNpx(LINGERS) {
    const cwd = scratch();
    mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
    writeFileSync(join(cwd, 'package.json'), '{}');
    writeFileSync(join(cwd, 'node_modules/.bin/odd'), `#!/bin/sh\nexec node "${ODD}"`, { mode: 0o755 });
    return { command: 'npx', args: ['--offline', '--no', 'odd'], cwd, env: { LINGERS } };
  }

  test.each([
    ['npx', () => inNpx('yes')],
    ['a shell, and deaf to SIGTERM', () => inShell('stubborn')],
  ])('behind %s, ends when its connection closes', async (_, server) => {
    const { connections, toolsOf } = connect();
    const pid = await run((await toolsOf({ s: server() })).s__pid);
    expect(isRunning(pid)).toBe(true);
    await connections.close();
    await until(() => !isRunning(pid), 1_000);
  });

  test.each([
    ['closes and has nothing left to wait for', (host) => host.send('close')],
    ['exits without closing', (host) => host.send('exit')],
    ['is killed with its whole group', (host) => process.kill(-host.pid, 'SIGKILL')],
  ])('ends, with its watchdog, when the worker %s', async (_, end) => {
    const { host, exited, next } = startHost({ server: inShell('stubborn'), tool: 'pid' });
    const pids = [await next(), ...childrenOf(String(host.pid))];
    expect(pids.map(isRunning)).toEqual([true, true, true]);
    end(host);
    await exited;
    await until(() => !pids.some(isRunning), 15_000);
  });
});

test('a server that dies while its helper holds the pipes fails its call, and the helper ends', async () => {
  const server = { command: 'sh', args: ['-c', 'sleep 120 & exec "$0" "$1"', process.execPath, ODD] };
  const tools = await connect().toolsOf({ s: server });
  const [helper] = childrenOf(await run(tools.s__pid));
  expect(isRunning(helper)).toBe(true);
  await expect(run(tools.s__exit)).rejects.toThrow('giving up');
  expect(isRunning(helper)).toBe(false);
});

test('a call waits for a program that cannot start for a while', async () => {
  const folder = scratch();
  const [ready, failed] = [join(folder, 'ready'), join(folder, 'failed')];
  const script = '[ -e "$2" ] && exec "$0" "$1"; touch "$3"; exit 1';
  writeFileSync(ready, '');
  const tools = await connect().toolsOf({
    s: { command: 'sh', args: ['-c', script, process.execPath, ODD, ready, failed] },
  });
  rmSync(ready);
  await failureOf(run(tools.s__exit));
  const pid = run(tools.s__pid);
  await until(() => existsSync(failed));
  writeFileSync(ready, '');
  expect(await pid).toMatch(/^\d+$/);
});

test('an older HTTP server that ignores the newer protocol connects', async () => {
  const server = await oldServer();
  server.intercept = (method) => method === 'server/discover';
  expect(await connect().toolsOf({ s: { url: server.url } })).toHaveProperty('s__session');
});

describe("a call outlasts fetch's limit on silence", () => {
  async function startProxy() {
    const ports = new Set();
    const proxy = createServer().on('connect', ({ url }, socket) => {
      const port = url.split(':')[1];
      ports.add(port);
      const onward = connectSocket(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
      for (const end of [socket, onward]) end.on('error', () => {});
      socket.pipe(onward).pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    cleanups.push(() => void proxy.close());
    return { url: `http://127.0.0.1:${proxy.address().port}`, ports };
  }

  test.each([
    ['before the headers', false, false],
    ['in the body', true, false],
    ["and goes through the process's proxy", false, true],
  ])('%s', async (_, isStreamed, isProxied) => {
    const server = await oldServer();
    const proxy = isProxied ? await startProxy() : undefined;
    const { opened, open } = gate();
    server.intercept = async (method, response, id) => {
      if (method !== 'tools/call') return false;
      response.setHeader('content-type', 'text/event-stream');
      if (isStreamed) response.flushHeaders();
      await opened;
      const result = { content: [{ type: 'text', text: 'at last' }] };
      return response.end(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`);
    };
    const { host, next } = startHost({
      server: { url: server.url },
      tool: 'session',
      silenceMs: 200,
      proxy: proxy?.url,
    });
    await until(() => server.count('tools/call'));

    // A plain request that began later has been cut off, so the call would have been too.
    host.send(await serve(() => {}));
    expect(await next()).toBe('UND_ERR_HEADERS_TIMEOUT');
    open();
    expect(await next()).toBe('at last');
    if (proxy) expect(proxy.ports).toContain(new URL(server.url).port);
  });
});

test.each([
  ['stdio', async () => node('test/support/mcp-sdk-server.mjs')],
  ['HTTP, as JSON', async () => ({ url: (await sdkHttpServer({ responseMode: 'auto' })).url })],
  ['HTTP, as a stream', async () => ({ url: (await sdkHttpServer({ responseMode: 'sse' })).url })],
])('over %s, an image of 20 MiB arrives, and a reply that is too large fails alone', async (_, server) => {
  const tools = await connect().toolsOf({ s: { ...(await server()), idempotent: true } });
  const pid = await run(tools.s__pid);
  const [tooLarge, parts] = await Promise.all([
    failureOf(run(tools.s__image, { bytes: 50 * MIB })),
    run(tools.s__image, { bytes: 20 * MIB }),
  ]);
  expect(tooLarge).toContain('its reply is larger than 128 MiB');
  expect(parts.map(({ type }) => type)).toEqual(['image-data']);
  expect(Buffer.from(parts[0].data, 'base64').equals(Buffer.alloc(20 * MIB, 7))).toBe(true);
  expect(await run(tools.s__pid)).toBe(pid);
});

test('a reply that is too large is known by an id at its start too', async () => {
  const { s__reply } = await connect().toolsOf({ s: odd() });
  const content = [{ type: 'text', text: 'x'.repeat(129 * MIB) }];
  await expect(run(s__reply, { content })).rejects.toThrow('larger than 128 MiB');
});
