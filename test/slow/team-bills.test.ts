import { afterEach, expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { call, task, times } from '../support/agents.ts';
import { billed, PRICES as prices } from '../support/billing.ts';
import { harness } from '../support/harness.ts';
import { startProviderMock } from '../support/provider-mock.ts';
import { noop } from '../support/spenders.ts';

const mocks = [];
afterEach(() => Promise.all(mocks.splice(0).map((mock) => mock.close())));

/** A lead, and children on three models who think, call a tool and then report. */
async function team(children: number) {
  const { bill, reply } = billed(({ view, body }) => {
    if (view.text.includes('Lead')) {
      const findings = view.text.match(/finding \d+/g);
      const tasks = times(children, (index) => task(Object.keys(prices)[index % 3], `topic ${index}`));
      return body.messages.length > 1
        ? { text: `Report: ${findings?.join(', ')}`, output: 100 }
        : { toolCalls: tasks, output: 900 };
    }
    const reasoning = { text: 'Let me think' };
    if (body.messages.length === 1) return { reasoning, toolCalls: [call('noop')], output: 300 };
    return { reasoning, text: `finding ${/topic (\d+)/.exec(view.text)[1]}`, output: 1100 };
  });
  const mock = await startProviderMock('anthropic', reply);
  mocks.push(mock);
  const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } };
  const settings = { maxOutputTokens: 500, providerOptions };
  const members = Object.keys(prices).map((name) =>
    agent(name, { does: 'researches', model: mock.modelOf(name), settings, tools: { noop } }),
  );
  const top = agent('top', { does: 'leads', model: mock.modelOf('usual'), team: members });
  return { bill, ...(await harness({ agents: [top], prices })) };
}

test("64 children spend most of the root's maxUsd and no more, and the result is the provider's bill", async () => {
  const { coppice, bill } = await team(64);
  const result = await coppice.run('top', 'Lead', { budget: { maxUsd: 1, maxConcurrent: 64 } });
  expect(result).toMatchObject({ status: 'incomplete', limit: 'maxUsd' });
  expect(bill.usd).toBeLessThanOrEqual(1);
  expect(bill.usd).toBeGreaterThanOrEqual(0.8);
  expect(result.usd).toBeCloseTo(bill.usd, 9);

  const { usdTotal, usageByModel, children } = await coppice.tree(result.tree).handle(result.handle).snapshot();
  expect([usdTotal, children.length]).toEqual([result.usd, 64]);
  const ofChildren = children.reduce((sum, child) => sum + child.usdTotal, 0);
  expect([ofChildren > 0.7, ofChildren < usdTotal]).toEqual([true, true]);
  expect(Object.values(usageByModel).filter(({ cacheRead, cacheWrite }) => cacheRead && cacheWrite)).toHaveLength(3);
});

test('a team that runs out with a reserve answers from the results that it has', async () => {
  const { coppice, bill } = await team(9);
  const result = await coppice.run('top', 'Lead', { budget: { maxUsd: 0.3, reserve: 0.1, maxConcurrent: 2 } });
  expect(result).toMatchObject({
    status: 'incomplete',
    limit: 'maxUsd',
    text: expect.stringMatching(/^Report: finding 0, finding 1/),
  });
  expect(result.text.match(/finding/g).length).toBeLessThan(9);
  expect([bill.usd <= 0.3, bill.usd > 0.2]).toEqual([true, true]);
});
