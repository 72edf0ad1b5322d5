import { expect, test } from '@jest/globals';
import { harness } from '../support/harness.ts';
import { lead, spender } from '../support/spenders.ts';

test('64 running children use a token limit up, and pass it by one call at most', async () => {
  const { coppice } = await harness({ agents: [lead('top', spender(), 64, { budget: { maxConcurrent: 64 } })] });
  const result = await coppice.run('top', 'go', { budget: { maxTokens: 100 } });
  expect(result).toMatchObject({ status: 'incomplete', limit: 'maxTokens', isError: true });
  expect(result.totalTokens).toBeGreaterThanOrEqual(100);
  expect(result.totalTokens).toBeLessThan(140);
});

test('maxDepth stops agents that each delegate to five more, loudly', async () => {
  const boss = lead('boss', { name: 'boss' }, 5, { team: () => [boss] });
  const { coppice } = await harness({ agents: [boss] });
  const result = await coppice.run('boss', 'go');
  expect(result).toMatchObject({ status: 'incomplete', limit: 'maxDepth', text: 'all fine' });
  expect(boss.model.calls).toHaveLength(2 * (1 + 5 + 25));
}, 120_000);
