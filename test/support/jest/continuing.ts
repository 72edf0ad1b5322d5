// Points a test file at the server that has handles continue as new, and fails it unless they did.
import { afterAll, expect } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { taskQueues } from '../harness.ts';

const address = (process.env.COPPICE_TEST_ADDRESS = process.env.COPPICE_TEST_CONTINUING_ADDRESS);

afterAll(async () => {
  // A filter on test names may have left nothing to run.
  if (taskQueues.size === 0) return;
  const client = new Client({ connection: Connection.lazy({ address }) });
  const query = `TaskQueue IN (${[...taskQueues].map((name) => `'${name}'`).join()})`;
  const [trees, continued] = [new Set(), new Set()];
  for await (const { workflowId, type, status } of client.workflow.list({ query })) {
    const [tree] = workflowId.split('/');
    trees.add(tree);
    if (type === 'agentHandle' && status.name === 'CONTINUED_AS_NEW') continued.add(tree);
  }
  await client.connection.close();
  // Some trees end before any handle has a history to leave behind, and how many depends on timing.
  expect(continued.size).toBeGreaterThan(trees.size / 3);
});
