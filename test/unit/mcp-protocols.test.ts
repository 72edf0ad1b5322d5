import { expect, test } from '@jest/globals';
import { until } from '../support/harness.ts';
import { mcpFixtures, node, run } from '../support/mcp-fixtures.ts';

const { connect, oldServer, sdkHttpServer } = mcpFixtures();

test('a program that speaks only the 2026 protocol connects, and its changes are followed', async () => {
  const { toolsOf } = connect();
  const option = { s: node('test/support/mcp-sdk-server.mjs') };
  await run((await toolsOf(option)).s__grow);
  expect(await run(await until(async () => (await toolsOf(option)).s__grown, 10_000))).toBe('ran grown');
});

test.each([
  ['only the 2026 protocol', 'reject'],
  ['both protocols', 'stateless'],
])('an HTTP server that speaks %s connects, and its changes are followed across a restart', async (_, legacy) => {
  const server = await sdkHttpServer({ legacy });
  const { toolsOf } = connect();
  const option = { s: { url: server.url } };
  const appears = (name) => until(async () => (await toolsOf(option))[`s__${name}`], 10_000);
  const announce = (name) => (server.extraTools.push(name), server.notify.toolsChanged(), appears(name));
  await toolsOf(option);
  expect(await run(await announce('first'))).toBe('ran first');

  await server.stop();
  server.extraTools.push('unannounced');
  await server.start();
  await appears('unannounced');
  await announce('last');
});

test.each([
  ['400', (response) => response.writeHead(400).end()],
  ['403', (response) => response.writeHead(403).end()],
  ['500', (response) => response.writeHead(500).end()],
  ['a web page', (response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<p>')],
])('an older HTTP server that answers the newer protocol with %s connects', async (_, answer) => {
  const server = await oldServer();
  server.intercept = (method, response) => method === 'server/discover' && answer(response);
  expect(await connect().toolsOf({ s: { url: server.url } })).toHaveProperty('s__session');
});

test('an HTTP server that announces nothing is asked again when its list is old', async () => {
  const server = await oldServer();
  const [fresh, aging] = [connect(), connect({ listMaxAgeMs: 20 })];
  const option = { s: { url: server.url } };
  await Promise.all([fresh.list(option), aging.list(option)]);
  server.tools.push('added');
  await until(async () => (await aging.toolsOf(option)).s__added, 10_000);
  expect(await fresh.toolsOf(option)).not.toHaveProperty('s__added');
});
