// Stands in for a worker: calls a tool of the server in its arguments, reports the outcome, and ends as it is told.
import { createJiti } from 'jiti';

const { server, tool, silenceMs, proxy } = JSON.parse(process.argv[2]);
if (silenceMs) {
  const { Agent, ProxyAgent, setGlobalDispatcher } = await import('undici');
  const limits = { headersTimeout: silenceMs, bodyTimeout: silenceMs };
  setGlobalDispatcher(proxy ? new ProxyAgent({ uri: proxy, ...limits }) : new Agent(limits));
}

const jiti = createJiti(import.meta.url);
const { readMcpOption } = await jiti.import('../../activities/mcp/config.ts');
const { McpConnections } = await jiti.import('../../activities/mcp/connections.ts');
const connections = new McpConnections();
const { tools } = await connections.tools(readMcpOption({ s: server }, { perCall: true }), []);

process.on('message', async (order) => {
  if (order === 'exit') process.exit();
  if (order === 'close') return void connections.close().then(() => process.disconnect());
  // Any other order is an address for a plain fetch.
  const failure = await globalThis.fetch(order).catch((error) => error);
  process.send(failure.cause.code);
});
process.send(await tools[`s__${tool}`].execute({}, {}).catch(String));
