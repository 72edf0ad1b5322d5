// Starting a worker costs more than most tests do. So the tests of a file take turns on one, each with its own agents
// and its own store.
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { type Activities, openActivities } from '../../activities/activities.ts';
import type { HostOptions } from '../../activities/host.ts';
import { startTestWorker } from '../../worker/testing/test-worker.ts';
import { scripted } from './agents.ts';

const HEARTBEAT_MS = 100;

export class SharedWorker {
  readonly taskQueue = `test-${randomUUID()}`;
  readonly #client: Client;
  readonly #started: Promise<() => Promise<void>>;
  /** For each tree, the activities of the test that it belongs to. */
  readonly #owners = new Map<string, Activities>();
  #current: Activities | undefined;
  isLent = false;

  constructor(address: string) {
    this.#client = new Client({ connection: Connection.lazy({ address }) });
    this.#started = startTestWorker({
      agents: [scripted('unused', [])],
      store: ':memory:',
      connection: { address },
      taskQueue: this.taskQueue,
      heartbeatMs: HEARTBEAT_MS,
      temporal: { interceptors: { activity: [this.#redirect] } },
    });
  }

  /** Serves these agents, until `takeBack`. */
  async lend(options: HostOptions, store: string) {
    this.isLent = true;
    await this.#started;
    this.#current = await openActivities({ ...options, heartbeatMs: HEARTBEAT_MS }, store);
  }

  /** Ends what the test left running, so that the next one finds the task queue quiet. */
  async takeBack() {
    const lent = this.#current;
    this.#current = undefined;
    const query = `TaskQueue = '${this.taskQueue}' AND ExecutionStatus = 'Running'`;
    const running = [];
    for await (const { workflowId } of this.#client.workflow.list({ query })) running.push(workflowId);
    await Promise.all(running.map((workflowId) => this.#terminate(workflowId)));
    await lent?.close();
    this.isLent = false;
  }

  /** Stops it for good, and leaves its trees as they are. */
  async stop() {
    const stop = await this.#started;
    await stop();
    await this.#current?.close();
    await this.#client.connection.close();
  }

  readonly #redirect: ActivityInterceptorsFactory = ({ info }) => ({
    inbound: {
      execute: async ({ args }) => {
        const { workflowId } = info.workflowExecution!;
        const [tree] = workflowId.split('/');
        const owner = this.#owners.get(tree) ?? this.#current;
        if (owner) this.#owners.set(tree, owner);
        if (owner && owner === this.#current) return owner.activities[info.activityType](...(args as never[]));
        // The listing lags, so it can miss a workflow that started just before its test ended.
        await this.#terminate(workflowId);
        throw new Error(`The test that started ${workflowId} has ended.`);
      },
    },
  });

  async #terminate(workflowId: string) {
    await this.#client.workflow
      .getHandle(workflowId)
      .terminate('Its test has ended.')
      .catch((error) => (error.name === 'WorkflowNotFoundError' ? undefined : Promise.reject(error)));
  }
}
