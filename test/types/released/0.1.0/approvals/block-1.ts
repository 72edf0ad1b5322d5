import { suspend, tool } from 'coppice';
import { z } from 'zod';

export const refund = tool({
  description: 'Refund an order',
  inputSchema: z.object({ order: z.string(), cents: z.number() }),
  needsApproval: ({ cents }) => cents > 5_000,
  approvalTimeoutMs: 3 * 86_400_000,
  execute: ({ order }, { answer }) => `Refunded ${order}, approved by ${answer?.by ?? 'policy'}`,
});

export const ask = tool({
  description: 'Ask the customer',
  inputSchema: z.object({ question: z.string() }),
  execute: ({ question }, { answer }) => answer?.data ?? suspend({ kind: 'input', prompt: question }),
});
