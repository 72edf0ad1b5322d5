export const ROOT = 'root';

export const WORKFLOW = { tree: 'agentTree', handle: 'agentHandle', errand: 'agentErrand' } as const;

/** Signals between workflows. `result` and `settled` go to the workflow that a verb's `replyTo` named. */
export const SIGNAL = {
  report: 'coppice.report',
  order: 'coppice.order',
  evict: 'coppice.evict',
  reset: 'coppice.reset',
  result: 'result',
  settled: 'settled',
} as const;

/** The `type` of the failures of Coppice's workflows, Updates and activities. */
export const FAILURE = {
  refused: 'CoppiceRefused',
  turnFailed: 'CoppiceTurnFailed',
  moving: 'CoppiceMoving',
  reset: 'CoppiceReset',
  missingEntry: 'CoppiceMissingEntry',
} as const;

export const RESET_ERROR =
  "a workflow of the tree was taken back with Temporal's Reset, which cannot undo what agents did or spent. " +
  'To try again, start a new tree; to go on in a live one, use wake or interrupt';

const NAME = '[A-Za-z][A-Za-z0-9_-]{0,47}';
export const AGENT_NAME = new RegExp(`^${NAME}$`);
export const HANDLE_ID = new RegExp(`^${ROOT}(/${NAME}\\.[1-9]\\d*)*$`);
export const ENDS_LIKE_A_HANDLE = new RegExp(`/${NAME}\\.[1-9]\\d*$`);

export function childIdOf(parent: string, agent: string, number: number): string {
  return `${parent}/${agent}.${number}`;
}

export function parentIdOf(handle: string): string | null {
  return handle === ROOT ? null : handle.slice(0, handle.lastIndexOf('/'));
}

export function workflowIdOf(tree: string, handle: string): string {
  return tree + handle.slice(ROOT.length);
}

/** The workflow ids of a tree's errands start with this. No agent's name can clash with it. */
export function errandPrefixOf(tree: string): string {
  return `${tree}/~`;
}

/** The child numbers that lead from the root to a handle. */
export function pathOf(handle: string): number[] {
  return handle
    .split('/')
    .slice(1)
    .map((segment) => Number(segment.slice(segment.lastIndexOf('.') + 1)));
}

// The end of a run id is random; its start can be a timestamp.
const tagOf = (run: string): string => run.slice(-12);

/** A request id holds the way to its asker, so an answer can be routed before the request is heard of. */
export function requestIdOf(run: string, handle: string, number: number): string {
  return `${tagOf(run)}-${pathOf(handle).join('.')}-${number}`;
}

/** The path to the asker, or null if this tree cannot have minted the id. */
export function askerPathOf(run: string, requestId: string): number[] | null {
  const match = /^(.+)-(\d+(?:\.\d+)*)?-\d+$/.exec(requestId);
  return match?.[1] === tagOf(run) ? (match[2]?.split('.').map(Number) ?? []) : null;
}
