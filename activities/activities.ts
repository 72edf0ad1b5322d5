import {
  activityNameOf,
  type Errand,
  type JobInput,
  type JobName,
  type JobOutcome,
  type Scope,
} from '../workflows/protocol/jobs.ts';
import type { Address } from '../workflows/protocol/messages.ts';
import { runBranch } from './branch.ts';
import { Conversations } from './conversations.ts';
import { defineAll } from './definitions.ts';
import type { StepEntry, TextEntry } from '../transcripts/entries.ts';
import { runErrand } from './errands.ts';
import { runOnBudget, runOnClose, runOnSpawn, runWaitFor } from './hooks.ts';
import { type Host, type HostOptions, unknownAgent } from './host.ts';
import { Aborts } from './log/aborts.ts';
import { JobLog } from './log/job-log.ts';
import { EventWriter } from './log/writer.ts';
import { type RunningJob, withHeartbeats } from './running-activity.ts';
import { McpConnections } from './mcp/connections.ts';
import { runModel } from './model/model-job.ts';
import { keepPartial } from './model/partial.ts';
import { Prices } from './model/prices.ts';
import { TurnGate } from './model/turn-gate.ts';
import { patientStore } from './patient-store.ts';
import { openStore } from '../store/open.ts';
import { clearUpReset, salvage } from './salvage.ts';
import { runSettle } from './settle.ts';
import { reviewTask, runTool } from './tools/tool-job.ts';
import { checkHostOptions } from './validate.ts';

type Runners = {
  [Name in JobName]: (scope: Scope, input: JobInput<Name>, activity: RunningJob) => Promise<JobOutcome<Name>>;
};

function runnersOf(host: Host): Runners {
  return {
    define(_, { agent }) {
      const spec = host.definitions.get(agent)?.spec;
      return Promise.resolve(spec ? { spec } : { error: unknownAgent(host, agent) });
    },
    model: (...args) => runModel(host, ...args),
    tool: (...args) => runTool(host, ...args),
    review: (...args) => reviewTask(host, ...args),
    async stash(scope, { entry, text }) {
      await host.conversations.storeOf(scope).put<TextEntry>(entry, { text });
      return null;
    },
    async save(scope, { entry, head, unsaved, load }, { log }) {
      const store = host.conversations.storeOf(scope);
      // A worker with another store must not add to a chain that it does not have.
      await host.conversations.load(scope, head);
      if (unsaved.length) await store.put<StepEntry>(entry, { before: unsaved, askedAt: Date.now() }, head);
      log.moveTo({ head: unsaved.length ? entry : head, unsaved: [] }, 'after');
      return load ? { text: await store.text(load) } : {};
    },
    partial: (...args) => keepPartial(host, ...args),
    // Unlike any other, this job fails if its rider cannot be written.
    log: (_, __, { log }) => log.finish().then(() => ({})),
    branch: (scope, job) => runBranch(host, scope, job),
    settle: (scope, job) => runSettle(host, scope, job),
    onSpawn: (scope, _, activity) => runOnSpawn(host, scope, activity),
    onClose: (...args) => runOnClose(host, ...args),
    onBudget: (...args) => runOnBudget(host, ...args),
    waitFor: (...args) => runWaitFor(host, ...args),
    salvage: async (scope) => ({ usage: await salvage(scope) }),
  };
}

export interface Activities {
  activities: Record<string, (...args: never[]) => Promise<unknown>>;
  /** How many activities the worker should run at once. */
  activitySlots: number;
  heartbeatMs: number;
  close(): Promise<void>;
}

export async function openActivities(
  options: HostOptions,
  storeLocation: string,
  { slots, taskQueue }: { slots?: number; taskQueue?: string } = {},
): Promise<Activities> {
  checkHostOptions(options);
  const { maxConcurrentTurns = 64, heartbeatMs = 500, heartbeatTimeoutMs = Math.max(8000, 4 * heartbeatMs) } = options;
  if (heartbeatTimeoutMs < 2 * heartbeatMs)
    throw new TypeError('createWorker: heartbeatTimeoutMs must be at least twice heartbeatMs');
  const activitySlots = slots ?? 2 * maxConcurrentTurns + 1000;
  const prices = new Prices(options.prices);
  const definitions = await defineAll(options.agents, { model: options.model, heartbeatTimeoutMs, prices, taskQueue });
  const store = patientStore(await openStore(storeLocation));
  const gate = new TurnGate(maxConcurrentTurns, Math.ceil(activitySlots / 2));
  const host: Host = {
    options,
    definitions,
    conversations: new Conversations(store),
    mcp: new McpConnections(),
    gate,
    prices,
    allowanceStore: store.allowances,
  };

  const [writer, aborts] = [new EventWriter(store.events), new Aborts(store.events)];
  const runJob = (scope: Scope, run: (job: RunningJob) => Promise<unknown>): Promise<unknown> =>
    withHeartbeats(heartbeatMs, async (activity) => {
      const where = host.conversations.storeOf(scope).scope;
      const log = new JobLog(writer, where, scope);
      const running = Object.assign(activity, { log });
      if (!scope.log) return run(running);
      const stopListening = aborts.listen(where, scope.handle, scope.log.job, () => activity.expectCancellation());
      const outcome = (await run(running).finally(stopListening)) as object;
      return log.finish().then(
        () => ({ ...outcome, isLogged: true }),
        () => outcome,
      );
    });

  const activities: Activities['activities'] = {
    [activityNameOf('abort')]: (address: Address, jobs: number[]) =>
      aborts.announce(host.conversations.storeOf(address).scope, address.handle, jobs),
    [activityNameOf('errand')]: (errand: Errand) => withHeartbeats(heartbeatMs, () => runErrand(host, errand)),
    [activityNameOf('reset')]: (address: Address, undone: string) =>
      withHeartbeats(heartbeatMs, () => clearUpReset(address, undone)),
  };
  for (const [name, run] of Object.entries(runnersOf(host))) {
    // An input that a worker of 0.1.0 must not act on comes third.
    activities[activityNameOf(name as JobName)] = (scope: Scope, input: never, guarded?: never) =>
      runJob(scope, (activity) => run(scope, guarded ?? input, activity));
  }
  const close = async (): Promise<void> =>
    void (await Promise.all([host.mcp.close(), writer.close().then(() => store.close())]));
  return { activities, activitySlots, heartbeatMs, close };
}
