import { expect, test } from '@jest/globals';
import { call, caller, scripted, task, times, toolOf } from '../support/agents.ts';
import { PRICES } from '../support/billing.ts';
import { harness } from '../support/harness.ts';

/** Leaves out workflow tasks and writes to the event log, whose numbers depend on which events happen to arrive together. */
async function eventsOf(client, tree) {
  const ids = (await tree.list()).map(({ id }) => id.replace('root', tree.id));
  const histories = await Promise.all(ids.map((id) => client.workflow.getHandle(id).fetchHistory()));
  const isTask = (event) => Object.keys(event).some((key) => key.startsWith('workflowTask') && event[key]);
  const isLogWrite = ({ markerRecordedEventAttributes: marker }) =>
    Buffer.from(marker?.details.data?.payloads[0].data ?? []).includes('coppice.log');
  return histories.flatMap(({ events }) => events).filter((event) => !isTask(event) && !isLogWrite(event)).length;
}

test('a pool 100 times the demand adds at most 5% to the events of a fan-out, and an ample maxUsd adds none', async () => {
  const usage = { input: 30, output: 10 };
  const script = ({ results }) => (results.length < 5 ? { toolCalls: [call('noop')], usage } : { text: 'end', usage });
  const spender = scripted('spender', script, { tools: { noop: toolOf(() => 'ok') } });
  const { coppice, client } = await harness({
    prices: { 'm-top': PRICES.dear, 'm-spender': PRICES.usual },
    agents: [
      caller(
        'top',
        times(8, () => task('spender')),
        { team: [spender] },
      ),
    ],
  });
  const unlimited = await coppice.run('top', 'go');
  const limited = await coppice.run('top', 'go', {
    budget: { maxTokens: 100 * unlimited.totalTokens, maxToolCalls: 100 * 48 },
  });
  expect(limited).toMatchObject({ status: 'done', totalTokens: unlimited.totalTokens });
  const [before, after] = await Promise.all(
    [unlimited, limited].map(({ tree }) => eventsOf(client, coppice.tree(tree))),
  );
  expect(after).toBeLessThanOrEqual(before * 1.05);

  const inDollars = await coppice.run('top', 'go', { budget: { maxUsd: 100 } });
  expect(await eventsOf(client, coppice.tree(inDollars.tree))).toBe(before);
});
