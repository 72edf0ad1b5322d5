import { createAnthropic } from '@ai-sdk/anthropic';
import { z } from 'zod';
import { agent, tool } from '../../activities/index.ts';
import { PRICES } from '../support/billing.ts';

/** A clerk who looks something up and answers, on the provider at `baseURL`. */
export function workerOptions({ baseURL, apiKey, allowances }) {
  const look = tool({ inputSchema: z.object({}), idempotent: true, execute: () => 'found' });
  const model = createAnthropic({ baseURL, apiKey })('usual');
  const clerk = agent('clerk', { does: 'answers', model, tools: { look }, settings: { maxOutputTokens: 300 } });
  return { agents: [clerk], prices: PRICES, allowances };
}
