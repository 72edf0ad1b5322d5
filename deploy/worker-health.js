// Exits with 0 if a worker on this host has polled the task queue lately, which a hung or cut-off one has not.
import { hostname } from 'node:os';
import { Connection } from '@temporalio/client';

/** An idle worker polls once a minute. */
const LATELY_MS = 90_000;

const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace = 'default' } = process.env;
const [name = 'coppice'] = process.argv.slice(2);

const connection = await Connection.connect({ address });
const { pollers } = await connection.workflowService.describeTaskQueue({ namespace, taskQueue: { name } });
await connection.close();

// Temporal names a worker pid@host, and each container is a host of its own.
const ours = pollers.filter(({ identity }) => identity.endsWith(`@${hostname()}`));
if (!ours.some(({ lastAccessTime }) => Date.now() - Number(lastAccessTime.seconds) * 1000 < LATELY_MS)) {
  console.error(`No worker on ${hostname()} polls the task queue ${name}.`);
  process.exitCode = 1;
}
