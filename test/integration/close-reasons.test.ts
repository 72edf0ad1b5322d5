import { expect, test } from '@jest/globals';
import { crew } from '../support/crew.ts';
import { harness, until } from '../support/harness.ts';

test('onClose is told why its handle closes', async () => {
  const reasons: Record<string, string> = {};
  const { agents, callsTo } = crew({ onClose: ({ handle, reason }) => void (reasons[handle] = reason) });
  const { coppice, client } = await harness({ agents });
  const tree = await coppice.start();
  const bosses = [];
  for (let count = 0; count < 4; count++) bosses.push(await tree.spawn('boss'));
  const [closed, delegating, cancelled, terminated] = bosses;
  const workflowOf = ({ id }) => client.workflow.getHandle(id.replace('root', tree.id));

  await Promise.all([closed.spawn('hand'), terminated.spawn('hand'), delegating.wake('hand:say hand:hold')]);
  await until(() => callsTo('hold').length && reasons['root/boss.2/hand.1']);
  await Promise.all([
    closed.close(),
    delegating.interrupt(),
    workflowOf(cancelled).cancel(),
    workflowOf(terminated).terminate(),
  ]);
  await until(() => Object.keys(reasons).length === 6);

  expect(reasons).toEqual({
    'root/boss.1': 'closed',
    'root/boss.1/hand.1': 'parentClosed',
    'root/boss.2/hand.1': 'finished',
    'root/boss.2/hand.2': 'aborted',
    'root/boss.3': 'cancelled',
    'root/boss.4/hand.1': 'orphaned',
  });
});
