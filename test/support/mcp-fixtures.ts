import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { afterEach } from '@jest/globals';
import { readMcpOption } from '../../activities/mcp/config.ts';
import { McpConnections } from '../../activities/mcp/connections.ts';

export const node = (...args) => ({ command: process.execPath, args });
export const odd = (...args) => node('test/support/mcp-server.mjs', ...args);
export const run = (tool, input = {}, abortSignal?) => tool.execute(input, { abortSignal });
export const failureOf = (promise) => promise.then(() => 'no failure', inspect);

/** Connections and loopback servers that end with the test. */
export function mcpFixtures() {
  const cleanups = [];
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });

  function connect(limits?, how?) {
    const connections = new McpConnections(limits);
    cleanups.push(() => connections.close());
    const list = (option, taken = [], signal?) => connections.tools(readMcpOption(option, how), taken, signal);
    const toolsOf = async (option, taken?, signal?) => (await list(option, taken, signal)).tools;
    return { connections, list, toolsOf };
  }

  /** A server that can stop, and start again on its port. */
  async function listen(handler) {
    // Without keep-alive, no request can be written to a socket that `stop` has just closed.
    const server = createServer((request, response) => handler(request, response.setHeader('connection', 'close')));
    let port = 0;
    const start = () => once(server.listen(port, '127.0.0.1'), 'listening');
    const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
    await start();
    ({ port } = server.address());
    cleanups.push(stop);
    return { url: `http://127.0.0.1:${port}`, start, stop };
  }

  /**
   * An HTTP server of the 2025 protocol, with sessions and no stream of notices. Its tool `session` says which session
   * called it. `intercept` sees each message first, and returns true to keep it from the server.
   */
  async function oldServer() {
    const state = {
      sessions: new Set(),
      tools: ['session'],
      seen: [],
      count: (method) => state.seen.filter((each) => each === method).length,
      intercept: undefined,
    };
    const server = await listen(async (request, response) => {
      let session = request.headers['mcp-session-id'];
      if (request.method === 'DELETE') state.sessions.delete(session);
      if (request.method !== 'POST') return response.writeHead(405).end();
      const { id, method, params } = await json(request);
      state.seen.push(method);
      if (await state.intercept?.(method, response, id)) return;
      if (method === 'initialize') state.sessions.add((session = randomUUID()));
      if (!state.sessions.has(session)) return response.writeHead(session ? 404 : 400).end('no such session');
      if (id === undefined) return response.writeHead(202).end();
      const serverInfo = { name: 'old', version: '1' };
      const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
        'tools/list': { tools: state.tools.map((name) => ({ name, inputSchema: { type: 'object' } })) },
        'tools/call': { content: [{ type: 'text', text: session }] },
      }[method];
      response.writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': session });
      response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
    });
    return Object.assign(state, server);
  }

  /** The official SDK's HTTP server. With `legacy: 'reject'` it speaks only the 2026 protocol. */
  async function sdkHttpServer(options) {
    const { createMcpHandler } = await import('@modelcontextprotocol/server');
    const { sdkServer } = await import('./mcp-sdk-server.mjs');
    const extraTools = [];
    const handler = createMcpHandler(() => sdkServer(extraTools), options);
    cleanups.push(handler.close);
    const server = await listen(async (request, response) => {
      const { method, headers } = request;
      const body = (await text(request)) || undefined;
      const reply = await handler.fetch(new Request(server.url, { method, headers, body }));
      response.writeHead(reply.status, Object.fromEntries(reply.headers));
      for await (const chunk of reply.body ?? []) response.write(chunk);
      response.end();
    });
    return { ...server, extraTools, notify: handler.notify };
  }

  return { cleanups, connect, serve: async (handler) => (await listen(handler)).url, oldServer, sdkHttpServer };
}
