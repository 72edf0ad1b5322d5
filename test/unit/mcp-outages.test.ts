import { describe, expect, test } from '@jest/globals';
import { mayOwn, toolName } from '../../activities/mcp/names.ts';
import { gate, until } from '../support/harness.ts';
import { failureOf, mcpFixtures, node, run } from '../support/mcp-fixtures.ts';

const { connect, oldServer, serve } = mcpFixtures();

describe('a required server', () => {
  test.each([
    [401, false],
    [403, false],
    [404, false],
    [429, true],
    [503, true],
  ])('that answers %i is retryable: %s', async (status, isRetryable) => {
    const url = await serve((_, response) => response.writeHead(status).end());
    await expect(connect().list({ s: { url } })).rejects.toMatchObject({ isRetryable });
  });

  test.each([
    ['is not found', { command: './no-such-program' }, false],
    ['its shell does not find', { command: 'sh', args: ['-c', './no-such-program'] }, false],
    ['exits as it starts', node('-e', 'process.exit(1)'), true],
  ])('whose program %s says whether to retry', async (_, s, isRetryable) => {
    await expect(connect().list({ s })).rejects.toMatchObject({ isRetryable });
  });

  test('that is away is retryable, and one that lacks a listed tool is not', async () => {
    const { url, start, stop } = await oldServer();
    const { list } = connect();
    await stop();
    await expect(list({ s: { url } })).rejects.toMatchObject({ isRetryable: true });
    await start();
    await expect(list({ s: { url, tools: ['none'] } })).rejects.toMatchObject({ isRetryable: false });
  });
});

describe('an optional server', () => {
  test('is left out while it is down, and comes back', async () => {
    const [up, down] = [await oldServer(), await oldServer()];
    const { list } = connect();
    const option = { up: { url: up.url }, down: { url: down.url, optional: true } };
    await down.stop();
    const { tools, leftOut } = await list(option);
    expect(Object.keys(tools)).toEqual(['up__session']);
    expect(leftOut).toMatchObject([{ server: 'down', cause: expect.stringContaining('ECONNREFUSED') }]);
    expect(['down__session', 'up__session'].map(leftOut[0].mayOwn)).toEqual([true, false]);

    await down.start();
    await until(async () => (await list(option)).tools.down__session);
    expect((await list(option)).leftOut).toEqual([]);
  });

  test('that is silent holds up no later caller, and joins when it answers', async () => {
    const server = await oldServer();
    const { opened, open } = gate();
    server.intercept = () => opened;
    const { list } = connect({ optionalWaitMs: 50 });
    const option = { s: { url: server.url, optional: true } };
    expect((await list(option)).leftOut).toMatchObject([{ cause: 'no answer within 50 ms' }]);
    const nextTick = new Promise((resolve) => setImmediate(resolve, 'waited'));
    expect(await Promise.race([list(option), nextTick])).toMatchObject({ leftOut: [{ server: 's' }] });
    open();
    await until(async () => (await list(option)).tools.s__session);
    expect(server.count('initialize')).toBe(1);
  });

  test('that has just failed is not tried again at once', async () => {
    const server = await oldServer();
    server.intercept = (_, response) => response.writeHead(401).end();
    const { list } = connect();
    for (let i = 0; i < 5; i++) await list({ s: { url: server.url, optional: true } });
    expect(server.seen).toHaveLength(1);
  });

  test.each(['s', '1 st', 'a__b', 'x'.repeat(70)])('named %s is known by the names of its tools', (server) => {
    for (const tool of ['get', 'a.b', 'y'.repeat(70)]) {
      expect(mayOwn(server, toolName(server, tool, new Set()))).toBe(true);
      expect(mayOwn(server, toolName('other', tool, new Set()))).toBe(false);
    }
  });
});

describe('a call', () => {
  async function connected(policy = {}, limits?) {
    const server = await oldServer();
    const { s__session } = await connect(limits).toolsOf({ s: { url: server.url, ...policy } });
    return { server, call: (signal?) => run(s__session, {}, signal) };
  }

  test('that found no server is sent once the server is back', async () => {
    const { server, call } = await connected();
    await server.stop();
    const result = call();
    // A later attempt to connect has failed, so the call's has too.
    await failureOf(connect().list({ s: { url: server.url } }));
    await server.start();
    expect(await result).toBe([...server.sessions].at(-1));
    expect([server.count('initialize'), server.count('tools/call')]).toEqual([2, 1]);
  });

  test('gives up after its time for retries, or at an abort', async () => {
    const [brief, patient] = [await connected({}, { retryMs: 200 }), await connected()];
    await Promise.all([brief.server.stop(), patient.server.stop()]);
    const controller = new AbortController();
    const aborted = failureOf(patient.call(controller.signal));
    const failure = await failureOf(brief.call());
    expect(failure).toMatch(/ECONNREFUSED.*isRetryable: false/s);
    expect(failure).not.toContain('taken effect');
    controller.abort(new Error('interrupted'));
    expect(await aborted).toContain('interrupted');
  });

  test('on an expired session is sent on a new one, but only once', async () => {
    const { server, call } = await connected();
    server.sessions.clear();
    expect(await call()).toBe([...server.sessions][0]);
    server.seen = [];
    server.intercept = (method, response) => method === 'tools/call' && response.writeHead(400).end('bad input');
    await expect(call()).rejects.toThrow('bad input');
    expect(server.count('tools/call')).toBe(2);
  });

  describe.each([
    ['a broken socket', (response) => response.destroy()],
    ["a gateway's error", (response) => response.writeHead(502).end()],
    ['a stream with no reply', (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end()],
  ])('that ends in %s', (_, fail) => {
    test.each([false, true])('is sent again only if idempotent: %s', async (idempotent) => {
      const { server, call } = await connected({ idempotent });
      server.intercept = (method, response) => method === 'tools/call' && server.count(method) === 1 && fail(response);
      expect(await failureOf(call())).toContain(idempotent ? 'no failure' : 'may or may not have taken effect');
      expect(server.count('tools/call')).toBe(idempotent ? 2 : 1);
    });
  });

  test.each([
    ['401', (response) => response.writeHead(401).end()],
    [
      'an error of its own',
      (response, id) =>
        response
          .writeHead(200, { 'content-type': 'application/json' })
          .end(JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32603, message: 'no' } })),
    ],
  ])('that the server answers with %s is not sent again, even if idempotent', async (_, answer) => {
    const { server, call } = await connected({ idempotent: true });
    server.intercept = (method, response, id) => method === 'tools/call' && answer(response, id);
    await expect(call()).rejects.toThrow('failed');
    expect(server.count('tools/call')).toBe(1);
  });

  test('that is aborted leaves no socket open', async () => {
    const { server, call } = await connected();
    const controller = new AbortController();
    let isClosed = false;
    server.intercept = (method, response) => {
      if (method !== 'tools/call') return false;
      response.on('close', () => (isClosed = true));
      controller.abort(new Error('interrupted'));
      return true;
    };
    await expect(call(controller.signal)).rejects.toThrow('interrupted');
    await until(() => isClosed, 10_000);
  });
});
