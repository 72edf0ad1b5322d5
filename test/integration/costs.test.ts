import { expect, test } from '@jest/globals';
import { caller, scripted, task } from '../support/agents.ts';
import { harness } from '../support/harness.ts';

test('hooks that are absent cost no activity', async () => {
  const { coppice, client } = await harness({
    agents: [caller('top', [task('leaf')], { team: [scripted('leaf', ['ok'])] })],
  });
  const { tree } = await coppice.run('top', 'go');
  const { events } = await client.workflow.getHandle(`${tree}/top.1`).fetchHistory();
  expect(events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? [])).toEqual([
    'coppice.model',
    'coppice.model',
  ]);
});
