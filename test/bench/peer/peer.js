import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { setTracingDisabled, Usage } from '@openai/agents-core';
import { Client, Connection } from '@temporalio/client';
import { OpenAIAgentsPlugin } from '@temporalio/openai-agents';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { serve } from '../serve.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
setTracingDisabled(true);

const model = {
  async getResponse({ input }) {
    const items = typeof input === 'string' ? [{ content: input }] : input;
    const { steps, bytes } = JSON.parse(items[0].content);
    const call = {
      type: 'function_call',
      callId: `call_${items.length}`,
      name: 'read',
      arguments: JSON.stringify({ bytes }),
    };
    const text = {
      type: 'message',
      role: 'assistant',
      status: 'completed',
      content: [{ type: 'output_text', text: 'done' }],
    };
    const usage = new Usage({ inputTokens: 10, outputTokens: 10, totalTokens: 20 });
    return { usage, output: [items.length < 2 * steps ? call : text] };
  },
};

const [address] = process.argv.slice(2);
const taskQueue = randomUUID();
const plugins = [
  new OpenAIAgentsPlugin({ modelProvider: { getModel: () => model }, modelParams: { startToCloseTimeout: '1m' } }),
];
const client = new Client({ connection: await Connection.connect({ address }), plugins });
let reads = 0;
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
  // The agents SDK has dynamic imports, and the sandbox cannot load chunks.
  bundlerOptions: {
    webpackConfigHook: (config) => ({ ...config, output: { ...config.output, publicPath: '', asyncChunks: false } }),
  },
  activities: { read: async ({ bytes }) => (reads++, 'x'.repeat(bytes)) },
  plugins,
});
void worker.run();

serve({
  async steps(orders) {
    const workflowId = randomUUID();
    reads = 0;
    await client.workflow.execute('steps', { workflowId, taskQueue, args: [JSON.stringify(orders)] });
    if (reads !== orders.steps) throw new Error(`The peer made ${reads} of ${orders.steps} tool calls`);
    return { workflowId };
  },
});
