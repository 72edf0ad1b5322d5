// A stdio MCP server that misbehaves on request. It lists two tools a page.
import { setInterval } from 'node:timers';
import { createInterface } from 'node:readline';

const { LINGERS } = process.env;
// Outlives its input. A stubborn one ignores SIGTERM too. Both leave by themselves, should a test fail to end them.
if (LINGERS) setInterval(() => process.exit(), 120_000);
if (LINGERS === 'stubborn') process.on('SIGTERM', () => {});

const names = ['pid', 'exit', 'hang', 'grow', 'fail', 'reply', ...process.argv.slice(2)];
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const say = (text) => ({ content: [{ type: 'text', text }] });

function call({ name, arguments: input }) {
  const given = `${process.env.API_TOKEN} ${process.argv.slice(2).join(' ')}`;
  if (name === 'pid') return say(String(process.pid));
  if (name === 'hang') return undefined;
  if (name === 'fail') return { ...say(`refused ${given}`), isError: true };
  if (name === 'reply') return input;
  if (name === 'exit') return void process.stderr.write(`giving up on ${given}`, () => process.exit(1));
  if (name === 'grow') {
    names.push('grown');
    send({ method: 'notifications/tools/list_changed' });
  }
  return say(`ran ${name}`);
}

function list({ cursor = '0' } = {}) {
  const end = Number(cursor) + 2;
  const tools = names.slice(Number(cursor), end).map((name) => ({ name, inputSchema: { type: 'object' } }));
  return { tools, nextCursor: end < names.length ? String(end) : undefined };
}

function initialize({ protocolVersion }) {
  return { protocolVersion, capabilities: { tools: { listChanged: true } }, serverInfo: { name: 'odd', version: '1' } };
}

let isInitialized = false;
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  // As the servers of some SDKs do.
  if (!(isInitialized ||= method === 'initialize')) process.exit(1);
  const result = { initialize, 'tools/list': list, 'tools/call': call }[method]?.(params);
  if (result) send({ id, result });
}
