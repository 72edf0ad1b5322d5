import { agent, tool } from 'coppice';
import { z } from 'zod';

const charge = tool({
  description: 'Charge a card',
  inputSchema: z.object({ cents: z.number() }),
  idempotent: true,
  async execute(input, { idempotencyKey, abortSignal }) {
    const response = await fetch('https://payments.example/charges', {
      method: 'POST',
      headers: { 'Idempotency-Key': idempotencyKey },
      body: JSON.stringify(input),
      signal: abortSignal,
    });
    return response.text();
  },
});

export const cashier = agent('cashier', { does: 'takes payments', tools: { charge } });
