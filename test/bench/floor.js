// Bare Temporal: the same number of activities and child workflows, doing nothing.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { serve } from './serve.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const [address] = process.argv.slice(2);
const taskQueue = randomUUID();
const client = new Client({ connection: await Connection.connect({ address }) });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: fileURLToPath(new URL('floor-workflows.js', import.meta.url)),
  activities: { noop: async () => {} },
});
void worker.run();

async function execute(type, ...args) {
  const workflowId = randomUUID();
  await client.workflow.execute(type, { workflowId, taskQueue, args });
  return { workflowId };
}

serve({
  steps: ({ steps }) => execute('parent', 2 * steps + 1),
  oneCall: () => execute('parent', 1),
  fanOut: ({ children }) => execute('fanOut', children, 8),
  tasks: ({ tasks }) => execute('tasks', tasks, 8),
  trees: async ({ trees }) => void (await Promise.all(Array.from({ length: trees }, () => execute('parent', 3)))),
});
