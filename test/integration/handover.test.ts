// The way from one engine to the next. test/upgrade/ has it with the builds of real releases.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { ENGINE } from '../../workflows/protocol/engine.ts';
import { RELEASED } from '../../workflows/released/index.ts';
import { engineFor } from '../../workflows/shell/carry.ts';
import { crew } from '../support/crew.ts';
import { harness, until } from '../support/harness.ts';
import { workflowFaults } from '../support/histories.ts';
import { LoneHandle } from '../support/lone-handle.ts';

let kit: Awaited<ReturnType<typeof harness>>;
beforeAll(async () => {
  const workflowsPath = fileURLToPath(new URL('../support/earlier-engine.ts', import.meta.url));
  kit = await harness({ agents: crew().agents, temporal: { workflowsPath }, keep: true });
});
afterAll(() => kit.close());

const start = (type: string, workflowId: string, input: unknown) =>
  kit.client.workflow.start(type, { workflowId, taskQueue: kit.taskQueue, args: [input] });

async function becomeTree(id: string, carried: unknown) {
  await start('becomeTree', id, carried);
  await until(async () => (await kit.client.workflow.getHandle(id).describe()).type === 'agentTree');
}

describe.each(Array.from({ length: ENGINE }, (_, index) => index + 1))(
  'engine %i, once it has a successor,',
  (engine) => {
    async function deployed() {
      const workflow = await start('onEarlierEngine', randomUUID(), engine);
      await workflow.query('trace');
      await workflow.signal('deploy');
      return workflow;
    }

    test.each([
      ['a verb', 'rewind', { turns: 1 }],
      ['an option', 'spawn', { agent: 'hand', history: [] }],
    ])('hands on %s that it does not know', async (_, verb, input) => {
      const workflow = await deployed();
      await workflow.signal(verb, input);
      expect(await workflow.result()).toMatchObject({
        version: expect.stringContaining(`${engine}+verbs`),
        record: { refusals: [] },
        verbs: [{ verb, input }],
      });
    });

    test('tells the caller of such an Update to send it again, and moves', async () => {
      const workflow = await deployed();
      await expect(workflow.executeUpdate('rewind', { args: [{}] })).rejects.toMatchObject({
        cause: { type: 'CoppiceMoving' },
      });
      expect(engineFor(await workflow.result())).toBe(engine);
    });
  },
);

test("today's engine carries out the verbs that come with a record", async () => {
  const id = randomUUID();
  const record = RELEASED[0].core.createRoot(id, 'run', {}, Date.now());
  await becomeTree(id, {
    version: '1+verbs',
    record,
    verbs: [{ verb: 'spawn', input: { agent: 'hand', key: 'kept' } }],
  });

  const { children } = await until(() =>
    kit.coppice
      .tree(id)
      .root.snapshot()
      .then((root) => root.children.length && root),
  );

  expect(children).toMatchObject([{ id: 'root/hand.1' }]);
  expect((await kit.coppice.tree(id).spawn('hand', { key: 'kept' })).id).toBe('root/hand.1');
});

test('a record of a later version waits, untouched, for a later worker', async () => {
  const id = randomUUID();
  await becomeTree(id, { ...LoneHandle.root({}, id).h, version: ENGINE + 1 });

  const [fault] = await until(() => workflowFaults(kit.client, id).then((faults) => faults.length && faults));

  expect(fault).toBe(`This handle's record has version ${ENGINE + 1}; upgrade Coppice`);
  const workflow = kit.client.workflow.getHandle(id);
  expect((await workflow.fetchHistory()).events.filter((event) => event.workflowTaskCompletedEventAttributes)).toEqual(
    [],
  );
  expect((await workflow.describe()).status.name).toBe('RUNNING');
  await workflow.terminate();
});
