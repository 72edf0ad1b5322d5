import { tool } from 'coppice';
import { z } from 'zod';

export const charge = tool({
  description: 'Charge the card on file',
  inputSchema: z.object({ cents: z.number().int() }),
  idempotent: true,
  async execute({ cents }, { idempotencyKey, abortSignal }) {
    const response = await fetch('https://payments.example.com/charges', {
      method: 'POST',
      headers: { 'idempotency-key': idempotencyKey },
      body: JSON.stringify({ cents }),
      signal: abortSignal,
    });
    return response.text();
  },
});
