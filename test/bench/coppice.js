import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { agent, tool } from 'coppice';
import { Coppice } from 'coppice/client';
import { scriptedModel } from 'coppice/testing';
import { createWorker } from 'coppice/worker';
import { z } from 'zod';
import { serve } from './serve.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const [address, store, cache] = process.argv.slice(2);
const AMPLE = { maxTokens: 1e9 };
const LIMITS = {
  maxUsd: { budget: { ...AMPLE, maxUsd: 1000 } },
  allowance: { context: { allowances: [{ id: 'tenant', maxUsd: 1000, per: 'month' }] } },
};
let stepTimes = [];

/** The prompt says what to do, so that one agent serves for all the work. */
const model = scriptedModel(({ prompt, messages }) => {
  model.calls.length = 0;
  stepTimes.push(performance.now());
  const { steps = 0, bytes = 8, children, child, gated } = JSON.parse(prompt);
  if (children && messages.length === 1) {
    const task = { name: 'task', input: { agent: 'worker', prompt: JSON.stringify(child) } };
    return { toolCalls: Array.from({ length: children }, () => task) };
  }
  return messages.length < 2 * steps ? { toolCalls: [{ name: gated ? 'gated' : 'read', input: { bytes } }] } : 'done';
});
const read = tool({ inputSchema: z.object({ bytes: z.number() }), execute: ({ bytes }) => 'x'.repeat(bytes) });
const tools = { read, gated: { ...read, needsApproval: true } };
const worker = agent('worker', { does: 'works', model, tools, budget: { maxTurns: 10_000 } });
const lead = agent('lead', { does: 'delegates', model, team: [worker] });

const taskQueue = randomUUID();
// In debug mode workflows share this thread, and so its heap can be read.
const temporal = cache ? { debugMode: true, maxCachedWorkflows: Number(cache) } : {};
const prices = { scripted: { input: 3, output: 15 } };
const allowances = ({ context }) => context.allowances;
const options = { agents: [lead], prices, allowances, connection: { address }, taskQueue, store, temporal };
void (await createWorker(options)).run();
const client = new Client({ connection: await Connection.connect({ address }) });
const coppice = new Coppice({ client, taskQueue });

async function run(name, { limits, ...orders }, expected = 'done') {
  const { status, error, tree } = await coppice.run(name, JSON.stringify(orders), { budget: AMPLE, ...LIMITS[limits] });
  if (status !== expected) throw new Error(`${status}: ${error}`);
  return { workflowId: tree };
}

async function tasks({ tasks: count }) {
  const tree = await coppice.start({ budget: AMPLE });
  const named = Array.from({ length: count }, (_, index) => tree.task('worker', '{}', { name: `task ${index}` }));
  const failed = (await Promise.all(named)).find(({ isError }) => isError);
  if (failed) throw new Error(`${failed.status}: ${failed.error}`);
  await tree.close();
  return { workflowId: tree.id };
}

function heap() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

async function suspended({ handles }) {
  const park = (children) => run('lead', { children, child: { steps: 1, gated: true } }, 'pending');
  await park(8);
  const before = heap();
  const trees = await Promise.all([park(handles / 2), park(handles / 2)]);
  const ids = trees.flatMap(({ workflowId: id }) => [id, `${id}/lead.1`, `${id}/lead.1/worker.1`]);
  const lengths = () =>
    Promise.all(ids.map(async (id) => (await client.workflow.getHandle(id).describe()).historyLength));
  await sleep(2_000);
  const atFirst = await lengths();
  await sleep(10_000);
  const growth = (await lengths()).reduce((sum, length, index) => sum + length - atFirst[index], 0);
  return { heapBytes: heap() - before, growth };
}

serve({
  async steps(orders) {
    stepTimes = [];
    const outcome = await run('worker', orders);
    const span = (from) => stepTimes.at(from + 100) - stepTimes.at(from);
    return { ...outcome, firstMs: span(0), lastMs: span(-101) };
  },
  oneCall: () => run('worker', {}),
  fanOut: ({ children, limits }) => run('lead', { children, limits, child: { steps: 1 } }),
  trees: async ({ trees }) =>
    void (await Promise.all(Array.from({ length: trees }, () => run('worker', { steps: 1 })))),
  tasks,
  suspended,
});
