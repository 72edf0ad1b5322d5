// What a client learns from a workflow's history, which needs no worker and adds nothing to it.
import { WorkflowClient, type WorkflowExecutionDescription } from '@temporalio/client';
import { backOff, sleep } from './async.ts';
import type { CallOptions, Link } from './link.ts';

/** Such as `workflowExecutionSignaled`. */
function kindOf(event: object): string {
  return (
    Object.keys(event)
      .find((key) => key.endsWith('EventAttributes'))
      ?.replace('EventAttributes', '') ?? ''
  );
}

export function isOpen({ status }: WorkflowExecutionDescription): boolean {
  return ['RUNNING', 'CONTINUED_AS_NEW', 'PAUSED'].includes(status.name);
}

export function firstRunOf(description: WorkflowExecutionDescription): string | undefined {
  return description.raw.workflowExecutionInfo?.firstRunId || undefined;
}

/** The workflow was ended from outside, so its own state does not say that it has. */
export function wasTerminated({ status }: WorkflowExecutionDescription): boolean {
  return status.name === 'TERMINATED' || status.name === 'TIMED_OUT';
}

/** An event's position: its run and its number there. */
export type Mark = Pick<WorkflowExecutionDescription, 'runId' | 'historyLength'>;

/** Shows `onEvent` every event of the current run and of the runs after it, some twice, until aborted. */
export async function follow(
  link: Link,
  workflowId: string,
  onEvent: (kind: string, mark: Mark) => void,
  gatherMs: number,
  signal: AbortSignal,
): Promise<never> {
  for (let pause = backOff(50, 5_000); ; await pause(signal)) {
    try {
      let nextPageToken: Uint8Array | undefined;
      let runId: string | undefined;
      let markedRun = '';
      do {
        if (gatherMs > 0) await sleep(gatherMs, signal);
        const request = {
          namespace: link.namespace,
          execution: { workflowId, runId },
          waitNewEvent: true,
          nextPageToken,
        };
        const page = await link.once(() => link.client.workflowService.getWorkflowExecutionHistory(request), signal);
        const events = page.history?.events ?? [];
        for (const event of events) {
          const start = event.workflowExecutionStartedEventAttributes;
          markedRun = start?.originalExecutionRunId ?? markedRun;
          // It stands for all that happened in the runs before, which a follower that came late has not seen.
          const kind = start?.continuedExecutionRunId ? 'workflowExecutionContinued' : kindOf(event);
          onEvent(kind, { runId: markedRun, historyLength: Number(event.eventId) });
        }
        const nextRun = events.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
        nextPageToken = nextRun ? undefined : page.nextPageToken;
        runId = nextRun ?? runId;
        if (nextPageToken?.length) pause = backOff(50, 5_000);
      } while (!nextPageToken || nextPageToken.length > 0);
    } catch {
      // The follower only hurries its caller, whose own calls report what is wrong.
    }
  }
}

export type End = { value: unknown; failure?: undefined } | { value?: undefined; failure: Error };

/** How the workflow ends, across continue-as-new. The next run of a cron schedule or a retry is another tree. */
export function endOf(link: Link, workflowId: string, runId: string | undefined, options: CallOptions): Promise<End> {
  const read = async (): Promise<End> => {
    try {
      // The time-skipping client overrides `result` to let time run while it waits.
      const value: unknown = await WorkflowClient.prototype.result.call(link.client.workflow, workflowId, runId, {
        followRuns: false,
      });
      return { value };
    } catch (error) {
      const { newExecutionRunId } = error as { newExecutionRunId?: string };
      if (newExecutionRunId) {
        // The server reports the end of a cron run as a continue-as-new too.
        const ended = runId && (await link.client.workflow.getHandle(workflowId, runId).describe());
        if (ended && !isOpen(ended)) return { value: undefined };
        runId = newExecutionRunId;
        return read();
      }
      if ((error as Error).name !== 'WorkflowFailedError') throw error;
      return { failure: ((error as Error).cause ?? error) as Error };
    }
  };
  return link.call(read, options);
}
