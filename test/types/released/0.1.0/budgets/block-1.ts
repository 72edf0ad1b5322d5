import { agent, type ModelUsage } from 'coppice';

const SLICE = 20_000;
// Dollars for a million tokens. Put in your provider's prices.
const PRICES: Record<string, Omit<ModelUsage, 'estimated'>> = {
  'my-model': { input: 3, cacheRead: 0.3, cacheWrite: 3.75, output: 15 },
};

function dollars(usageByModel: Record<string, ModelUsage>): number {
  let total = 0;
  for (const [model, used] of Object.entries(usageByModel)) {
    const price = PRICES[model];
    if (!price) return Infinity;
    for (const kind of ['input', 'cacheRead', 'cacheWrite', 'output'] as const) total += (used[kind] * price[kind]) / 1e6;
  }
  return total;
}

export const support = agent('support', {
  does: 'resolves one ticket',
  budget: { maxTokens: SLICE },
  onBudget: ({ usageByModel }) => (dollars(usageByModel) < 2 ? { extend: { maxTokens: SLICE } } : 'suspend'),
});
