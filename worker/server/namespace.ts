import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { GRPC, grpcCodeOf, isPassing, rootMessageOf } from '../../client/transport/faults.ts';
import type { DevServer } from './dev-server.ts';

/** A closed handle can be read until retention ends, which on a dev server is after a day. */
const RETENTION = msToTs('365 days');
const ANSWER_TIMEOUT_MS = 15_000;

function ifMissing(error: unknown): null {
  if (grpcCodeOf(error) === GRPC.notFound) return null;
  throw error;
}

/** Sees to it that the embedded server has the namespace, with a long retention. */
export async function prepareNamespace({ address, pid, log }: DevServer, namespace: string): Promise<void> {
  const connection = Connection.lazy({ address });
  const service = connection.workflowService;
  try {
    await connection.withDeadline(Date.now() + ANSWER_TIMEOUT_MS, async () => {
      const found = await service.describeNamespace({ namespace }).catch(ifMissing);
      // Any retention other than the server's default was chosen by someone, and stands.
      if (Number(found?.config?.workflowExecutionRetentionTtl?.seconds) === 24 * 60 * 60) {
        await service.updateNamespace({ namespace, config: { workflowExecutionRetentionTtl: RETENTION } });
      }
      if (found) return;
      await service.registerNamespace({ namespace, workflowExecutionRetentionPeriod: RETENTION });
      // The server remembers for a moment that it had no such namespace.
      while (!(await service.countWorkflowExecutions({ namespace }).catch(ifMissing))) await sleep(100);
    });
  } catch (cause) {
    const problem = isPassing(cause)
      ? `is running but does not answer at ${address}. See ${log}, or end that process and try again.`
      : `cannot set up the namespace "${namespace}": ${rootMessageOf(cause)}`;
    throw new Error(`The embedded Temporal server (pid ${pid}) ${problem}`, { cause });
  } finally {
    await connection.close();
  }
}
