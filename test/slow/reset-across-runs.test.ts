import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { crew } from '../support/crew.ts';
import { harness, until } from '../support/harness.ts';
import { resetWorkflow, statusOf } from '../support/histories.ts';
import { startTemporal } from '../support/servers.ts';

let server: Awaited<ReturnType<typeof startTemporal>>;
beforeAll(
  async () => void (server = await startTemporal({ settings: ['limit.historyCount.suggestContinueAsNew=60'] })),
);
afterAll(() => server.stop());

test('the Reset of an earlier run closes its children, even if the last run never began', async () => {
  const workflowModules = [fileURLToPath(new URL('../support/stranding-interceptors.ts', import.meta.url))];
  const temporal = { interceptors: { workflowModules } };
  const { coppice, client } = await harness({ agents: crew().agents, address: server.address, temporal });
  const tree = await coppice.start();
  await tree.spawn('hand');
  const root = client.workflow.getHandle(tree.id);
  const { runId } = await root.describe();
  await until(async () => {
    await root.signal('post', 'a nudge');
    return (await root.describe()).runId !== runId;
  });

  await resetWorkflow(client, tree.id, 0, runId);

  await until(async () => (await statusOf(client, tree.id)) === 'FAILED');
  expect(await statusOf(client, `${tree.id}/hand.1`)).toBe('COMPLETED');
});
