// The worker's `allowances` option: limits that all the trees and workers of a store share.
import type { Account, Amounts } from '../store/allowances.ts';
import { toNanoUsd } from '../workflows/protocol/money.ts';
import type { HookContext } from './tool.ts';

export interface Allowance {
  /** Calls with the same id count together. */
  id: string;
  maxUsd?: number;
  maxTokens?: number;
  /** Attempts at model calls, refused ones too. */
  maxRequests?: number;
  /** A `minute` slides, and a `day` or a `month` is UTC's. Without it, the allowance never refills. */
  per?: 'minute' | 'day' | 'month';
  /** With `wait`, a call waits until the allowance has room again. Default `stop`. */
  whenSpent?: 'stop' | 'wait';
}

export interface AllowanceContext extends HookContext {
  /** The id of the model that is about to be called, or `tool:` and the name of a tool that has charged something. */
  model: string;
}

export type AllowancesOption =
  Allowance[] | ((ctx: AllowanceContext) => Allowance[] | undefined | PromiseLike<Allowance[] | undefined>);

export function accountOf({ id, per }: Allowance): Account {
  return { id, per: per ?? 'ever' };
}

/** What the allowance has room for, beside all of `taken`. */
export function roomOf({ maxUsd, maxTokens, maxRequests }: Allowance, ...taken: Amounts[]): Amounts {
  const less = (max: number | undefined, kind: keyof Amounts): number =>
    taken.reduce((left, amounts) => left - amounts[kind], max ?? Infinity);
  return {
    nanoUsd: less(maxUsd && toNanoUsd(maxUsd), 'nanoUsd'),
    tokens: less(maxTokens, 'tokens'),
    requests: less(maxRequests, 'requests'),
  };
}
