import { expect, test } from '@jest/globals';
import { readMcpOption } from '../../activities/mcp/config.ts';
import { gate, until } from '../support/harness.ts';
import { mcpFixtures, odd, run } from '../support/mcp-fixtures.ts';

const { connect, oldServer } = mcpFixtures();
const perCall = { perCall: true };

async function tenants(limits?) {
  const server = await oldServer();
  const { connections, toolsOf } = connect(limits, perCall);
  const sessionOf = async (headers) => run((await toolsOf({ s: { url: server.url, headers } })).s__session);
  return { server, connections, sessionOf };
}

test('equal headers share a connection, in any order and case, and others do not', async () => {
  const { sessionOf } = await tenants();
  const first = await sessionOf({ A: '1', B: '2' });
  expect(await sessionOf({ b: '2', a: '1' })).toBe(first);
  expect(await sessionOf({ A: '2', B: '1' })).not.toBe(first);
});

test('equal variables and arguments share a program, and others do not', async () => {
  const { toolsOf } = connect({}, perCall);
  const pidOf = async (env, ...args) => run((await toolsOf({ s: { ...odd(...args), env } })).s__pid);
  const env = { A: '1', B: '2' };
  const pids = await Promise.all([pidOf(env), pidOf({ B: '2', A: '1' }), pidOf({ ...env, B: '3' }), pidOf(env, 'x')]);
  expect(pids.map((pid) => pids.indexOf(pid))).toEqual([0, 0, 2, 3]);
});

test('an idle connection closes, unless a call is open or an agent names the server statically', async () => {
  const { server, connections, sessionOf } = await tenants({ idleMs: 100 });
  const { tools } = await connections.tools(readMcpOption({ s: { url: server.url, headers: { T: 'kept' } } }), []);
  const kept = await run(tools.s__session);
  expect(await sessionOf({ T: 'kept' })).toBe(kept);

  const { opened, open } = gate();
  server.intercept = (method) => method === 'tools/call' && server.count(method) === 3 && opened;
  const busy = sessionOf({ T: 'busy' });
  await until(() => server.count('tools/call') === 3);
  const shared = await sessionOf({ T: 'busy' });
  const idle = await sessionOf({ T: 'idle' });
  await until(() => !server.sessions.has(idle), 10_000);
  expect([...server.sessions]).toEqual([kept, shared]);

  open();
  expect(await busy).toBe(shared);
  await until(() => server.sessions.size === 1);
  expect(await sessionOf({ T: 'idle' })).not.toBe(idle);
  expect(await run(tools.s__session)).toBe(kept);
});

test('beyond the most that may be idle, the longest idle closes', async () => {
  const { server, sessionOf } = await tenants({ maxIdle: 2 });
  const sessions = [];
  for (const T of ['a', 'b', 'a', 'c']) sessions.push(await sessionOf({ T }));
  await until(() => server.sessions.size === 2, 10_000);
  expect([...server.sessions]).toEqual([sessions[0], sessions[3]]);
});
