// What stands in for the answers of a handle that cannot give its own.
import type { Address } from './messages.ts';
import { parentIdOf, pathOf } from './names.ts';
import type { Survey } from './queries.ts';
import type { Result } from './types.ts';

export function blankSurvey(handle: string, run: string): Survey {
  const snapshot: Survey['snapshot'] = {
    id: handle,
    state: 'closed',
    def: /([^/]+)\.\d+$/.exec(handle)?.[1] ?? null,
    parent: parentIdOf(handle),
    depth: pathOf(handle).length,
    inbox: [],
    poolTokens: null,
    usageTotal: 0,
    usageByModel: {},
    turnsTotal: 0,
    toolCallsTotal: 0,
    children: [],
    pendingReq: null,
    lastResult: null,
    refusals: [],
  };
  return { run, snapshot, trace: [], requests: [], askFurther: [] };
}

export function failedResult(
  { tree, handle }: Pick<Address, 'tree' | 'handle'>,
  turn: number,
  status: 'error' | 'timeout',
  error: string,
): Result {
  return { tree, handle, turn, status, isError: true, error, text: '', turns: 0, totalTokens: 0 };
}

/** Starts the error that a handle gives for a turn that is no longer among its latest. */
export const resultIsGone = (turn: number): string => `the result of turn ${turn} is gone`;
