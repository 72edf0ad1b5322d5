import { expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { times } from '../support/agents.ts';
import { harness } from '../support/harness.ts';
import { startProviderMock } from '../support/provider-mock.ts';

const PER_MINUTE = 18;

test("30 agents all finish within a provider's rate, and it refuses none", async () => {
  const served: number[] = [];
  const mock = await startProviderMock('openai-chat', ({ receivedAt }) => {
    if (served.filter((at) => at > receivedAt - 60_000).length >= PER_MINUTE) return { error: 'rate-limit' };
    served.push(receivedAt);
    return 'Done';
  });
  try {
    const { coppice } = await harness({
      // With no retries, one 429 would fail an agent.
      agents: [agent('clerk', { does: 'answers', model: mock.model, settings: { maxRetries: 0 } })],
      allowances: ({ model }) => [{ id: `rate:${model}`, maxRequests: PER_MINUTE, per: 'minute', whenSpent: 'wait' }],
    });
    const results = await Promise.all(times(30, () => coppice.run('clerk', 'Go')));
    expect(results.map(({ status }) => status)).toEqual(Array(30).fill('done'));
    expect(mock.requests).toHaveLength(30);
  } finally {
    await mock.close();
  }
}, 180_000);
