// The flags that set a budget or add to one.
import { InvalidArgumentError, Option } from 'commander';
import { LONGEST_WAIT_MS, MOST_USD } from '../workflows/protocol/limits.ts';
import type { ExtensibleLimit, Extension } from '../workflows/protocol/types.ts';
import { UsageError } from './exit.ts';
import { jsonArgument } from './input.ts';

export interface LimitFlags {
  maxUsd?: number;
  maxTokens?: number;
  maxToolCalls?: number;
  /** In seconds. */
  maxWall?: number;
}

export interface BudgetFlags extends LimitFlags {
  budget?: unknown;
  reserve?: number;
  whenSpent?: string;
}

export const FLAG_OF: Record<ExtensibleLimit, string> = {
  maxUsd: '--max-usd',
  maxTokens: '--max-tokens',
  maxToolCalls: '--max-tool-calls',
  maxWallMs: '--max-wall',
};

const DECIMAL = /^(\d+(\.\d+)?|\.\d+)$/;

function numberArgument(form: RegExp, most: number, expected: string): (text: string) => number {
  return (text) => {
    if (!form.test(text) || Number(text) > most) throw new InvalidArgumentError(`Expected ${expected}.`);
    return Number(text);
  };
}

const dollars = numberArgument(DECIMAL, MOST_USD, `dollars from 0 to ${MOST_USD} with no sign, such as 2.50`);
const whole = numberArgument(/^\d+$/, Number.MAX_SAFE_INTEGER, 'a whole number from 0 up');
const seconds = numberArgument(DECIMAL, LONGEST_WAIT_MS / 1000, 'a number of seconds, of at most ten years');
const share = numberArgument(DECIMAL, 0.9, 'a share from 0 to 0.9, such as 0.1');

/** `say` words a flag's help, given what it counts. */
export function limitFlags(say: (what: string) => string): Option[] {
  return [
    new Option(`${FLAG_OF.maxUsd} <dollars>`, say('dollars')).argParser(dollars),
    new Option(`${FLAG_OF.maxTokens} <number>`, say('tokens')).argParser(whole),
    new Option(`${FLAG_OF.maxToolCalls} <number>`, say('tool calls')).argParser(whole),
    new Option(`${FLAG_OF.maxWallMs} <seconds>`, say('time')).argParser(seconds),
  ];
}

export function budgetFlags(): Option[] {
  return [
    ...limitFlags((what) => `the limit on ${what}, descendants included`),
    new Option('--reserve <share>', 'the share of each limit to keep for a last answer').argParser(share),
    new Option('--when-spent <action>', 'stop at a limit, or suspend and ask for more').choices(['stop', 'suspend']),
    new Option('--budget <json>', `any limits, such as '{"maxTurns":20}'; the flags above win`).argParser(jsonArgument),
  ];
}

const given = <T extends object>(fields: T): Partial<T> =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<T>;

function limitsOf({ maxUsd, maxTokens, maxToolCalls, maxWall }: LimitFlags): Extension {
  return given({ maxUsd, maxTokens, maxToolCalls, maxWallMs: maxWall && Math.max(1, Math.round(maxWall * 1000)) });
}

export function extensionOf(flags: LimitFlags): Extension {
  const amounts = limitsOf(flags);
  if (Object.values(amounts).some(Boolean)) return amounts;
  throw new UsageError(`Give an amount above 0 to add, with one of ${Object.values(FLAG_OF).join(', ')}.`);
}

/** `--budget` with the other flags laid over it. One that is no object is passed on, to be refused by name. */
export function budgetOf(flags: BudgetFlags): unknown {
  const { budget, reserve, whenSpent } = flags;
  const fields = { ...limitsOf(flags), ...given({ reserve, whenSpent }) };
  if (budget === undefined) return Object.keys(fields).length ? fields : undefined;
  return typeof budget === 'object' && budget !== null && !Array.isArray(budget) ? { ...budget, ...fields } : budget;
}
