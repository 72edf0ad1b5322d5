import { anthropic } from '@ai-sdk/anthropic';
import { openai } from '@ai-sdk/openai';
import { agent } from 'coppice';

export const researcher = agent('researcher', {
  does: 'answers hard questions',
  model: anthropic('claude-sonnet-4-5'),
  fallback: [openai('gpt-5')],
  settings: { maxOutputTokens: 4_000, maxRetries: 2 },
  compaction: { atTokens: 100_000 },
});
