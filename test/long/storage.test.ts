import { expect, test } from '@jest/globals';
import { longTurn } from '../support/long-turn.ts';

async function measured(steps: number) {
  const { result, ...sizes } = await longTurn(steps);
  console.log(`${steps} steps:`, sizes);
  expect(result).toMatchObject({ status: 'done', text: `${steps} pages` });
  return sizes.bytes;
}

test('2,000 steps finish, at no more than 11 times the bytes of 200', async () => {
  const [short, long] = [await measured(200), await measured(2000)];

  expect(long).toBeLessThanOrEqual(11 * short);
}, 3_600_000);
