import { openai } from '@ai-sdk/openai';
import { agent, tool } from 'coppice';
import { Coppice } from 'coppice/client';
import { createWorker } from 'coppice/worker';
import { z } from 'zod';

const refund = tool({
  description: 'Refund an order',
  inputSchema: z.object({ order: z.string(), cents: z.number() }),
  needsApproval: ({ cents }) => cents > 5_000,
  execute: ({ order, cents }) => `Refunded ${cents} cents on order ${order}`,
});
const billing = agent('billing', { does: 'handles refunds', tools: { refund } });
const support = agent('support', { does: 'triages tickets', team: [billing] });

const worker = await createWorker({ agents: [support], model: openai('gpt-5-mini') });
const coppice = await Coppice.connect();
await worker.runUntil(async () => {
  let result = await coppice.run('support', 'Order 17 ($80) arrived broken', { budget: { maxTokens: 50_000 } });
  // Any process can answer, now or next month.
  while (result.status === 'pending') result = await coppice.tree(result.tree).resume({ id: result.pending.id, ok: true });
  console.log(result.text);
});
await coppice.close();
