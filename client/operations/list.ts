import type { WorkflowExecutionInfo } from '@temporalio/client';
import { WORKFLOW } from '../../workflows/protocol/names.ts';
import type { Link } from '../transport/link.ts';

export interface TreeInfo {
  id: string;
  /** The root workflow's status. `running` covers a tree that is idle or waits for an answer. */
  status: 'running' | 'completed' | 'failed' | 'cancelled' | 'terminated';
  /** An ISO 8601 time: the start of the root's current run. */
  startedAt: string;
}

const STATUSES: Record<string, TreeInfo['status']> = {
  COMPLETED: 'completed',
  FAILED: 'failed',
  CANCELLED: 'cancelled',
  TERMINATED: 'terminated',
  TIMED_OUT: 'terminated',
};

/** Temporal's visibility store lags a little behind the workflows. */
export function listRuns(link: Link, query: string, limit = Infinity): Promise<WorkflowExecutionInfo[]> {
  const read = async (): Promise<WorkflowExecutionInfo[]> => {
    const runs = [];
    for await (const run of link.client.workflow.list({ query, pageSize: Math.min(limit, 1000) })) {
      if (runs.push(run) >= limit) break;
    }
    return runs;
  };
  return link.call(read, { check: () => Promise.resolve() });
}

/** Newest first. Of the trees that have had one id, only the last is listed. */
export async function listTrees(link: Link, limit?: number): Promise<TreeInfo[]> {
  const runs = await listRuns(link, `WorkflowType = '${WORKFLOW.tree}' AND ExecutionStatus != 'ContinuedAsNew'`, limit);
  const trees = new Map<string, TreeInfo>();
  for (const { workflowId: id, status, startTime } of runs.sort((a, b) => +b.startTime - +a.startTime)) {
    if (!trees.has(id))
      trees.set(id, { id, status: STATUSES[status.name] ?? 'running', startedAt: startTime.toISOString() });
  }
  return [...trees.values()];
}
