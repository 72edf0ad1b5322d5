// What Temporal holds for a tree, read without Coppice's help.
import type { Client } from '@temporalio/client';
import { engineFor } from '../../workflows/shell/carry.ts';

export type History = Awaited<ReturnType<ReturnType<Client['workflow']['getHandle']>['fetchHistory']>>;

/** The runs that continue-as-new links, oldest first. */
export async function runsOf(client: Client, workflowId: string) {
  const runs: { runId: string; history: History }[] = [];
  let runId: string | null | undefined = (await client.workflow.getHandle(workflowId).describe()).runId;
  while (runId) {
    const history: History = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    runs.unshift({ runId, history });
    runId = history.events![0]!.workflowExecutionStartedEventAttributes!.continuedExecutionRunId;
  }
  return runs;
}

/** A workflow and all that it started, directly or not, with the events of all their runs. */
export async function familyOf(client: Client, workflowId: string) {
  const runs = await runsOf(client, workflowId);
  const events = runs.flatMap(({ history }) => history.events!);
  const family = [{ workflowId, runs, events }];
  for (const event of events) {
    const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
    if (child) family.push(...(await familyOf(client, child)));
  }
  return family;
}

export async function statusOf(client: Client, workflowId: string) {
  return (await client.workflow.getHandle(workflowId).describe()).status.name;
}

export async function openWorkflows(client: Client, tree: string) {
  const ids = (await familyOf(client, tree)).map(({ workflowId }) => workflowId);
  const statuses = await Promise.all(ids.map((id) => statusOf(client, id)));
  return ids.filter((_, index) => statuses[index] === 'RUNNING');
}

/** The failures of workflow tasks that workflow code caused, by a throw or by not replaying. */
export async function workflowFaults(client: Client, tree: string) {
  const UNHANDLED_FAILURE = 14;
  const NON_DETERMINISTIC = 24;
  return (await familyOf(client, tree))
    .flatMap(({ events }) => events.map((event) => event.workflowTaskFailedEventAttributes))
    .filter((failed) => failed?.cause === UNHANDLED_FAILURE || failed?.cause === NON_DETERMINISTIC)
    .map((failed) => failed!.failure?.message);
}

/** Adds refused signals to a handle's history until it continues as new. It takes a server with CONTINUE_OFTEN. */
export async function continueAsNew(client: Client, workflowId: string) {
  const workflow = client.workflow.getHandle(workflowId);
  const { runId } = await workflow.describe();
  for (let nudges = 0; (await workflow.describe()).runId === runId; nudges++) {
    if (nudges === 200) throw new Error(`${workflowId} does not continue as new`);
    await workflow.signal('post', 'a nudge');
    // A worker of an earlier release may be the one that is asked.
    await workflow.query('trace').catch((error) => /not ready/.test(error.message) || Promise.reject(error));
  }
}

/** The engine of a workflow's current run: the highest that its patch markers or its record name. */
export async function engineOf(client: Client, workflowId: string) {
  const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
  const textOf = (payloads) => payloads?.map(({ data }) => Buffer.from(data).toString()).join() ?? '';
  const markers = events!.flatMap(({ markerRecordedEventAttributes: marker }) => Object.values(marker?.details ?? {}));
  const patched = markers.map(({ payloads }) => /"engine (\d+)/.exec(textOf(payloads))?.[1]);
  const carried = events![0].workflowExecutionStartedEventAttributes!.input?.payloads?.[1];
  const version = carried && engineFor(JSON.parse(textOf([carried])));
  return Math.max(1, version ?? 1, ...patched.map((engine) => Number(engine ?? 1)));
}

/** What the Web UI's Reset button does. `at` picks among the run's completed workflow tasks. */
export async function resetWorkflow(client: Client, workflowId: string, at: number, runId?: string) {
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  await client.workflowService.resetWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId, runId },
    workflowTaskFinishEventId: events!.filter((event) => event.workflowTaskCompletedEventAttributes).at(at)!.eventId,
    reason: 'an operator tries again',
    requestId: crypto.randomUUID(),
  });
}
