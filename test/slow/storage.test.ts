import { expect, test } from '@jest/globals';
import { longTurn } from '../support/long-turn.ts';

test('200 steps with 8 KB results take at most 1 MB of history, and 4 MB with the store', async () => {
  const { result, historyBytes, bytes } = await longTurn(200);

  expect(result).toMatchObject({ status: 'done', text: '200 pages' });
  expect(historyBytes).toBeLessThanOrEqual(1e6);
  expect(bytes).toBeGreaterThan(200 * 8192);
  expect(bytes).toBeLessThanOrEqual(4e6);
}, 240_000);
