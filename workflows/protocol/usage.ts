import { toUsd } from './money.ts';
import type { ModelUsage, Snapshot } from './types.ts';

/** What is leased down the tree, and the budget field that limits each. */
export const LIMIT_OF = { tokens: 'maxTokens', toolCalls: 'maxToolCalls', nanoUsd: 'maxUsd' } as const;
export type Resource = keyof typeof LIMIT_OF;
export type ByResource<T> = Partial<Record<Resource, T>>;
export const RESOURCES = Object.keys(LIMIT_OF) as Resource[];

export function byResource<T>(valueOf: (resource: Resource) => T): Record<Resource, T> {
  const values = {} as Record<Resource, T>;
  for (const resource of RESOURCES) values[resource] = valueOf(resource);
  return values;
}

export interface Totals extends Record<Resource, number> {
  /** The tokens whose cost is in `nanoUsd`. */
  priced: number;
}

type ModelTotals = ModelUsage & Partial<Pick<Totals, 'nanoUsd' | 'priced'>>;

/** Engine 1 knows no money, so what it sends or stored goes through `addUsage` or `wholeUsage` before it is read. */
export interface Usage extends Totals {
  byModel: Record<string, ModelTotals>;
}

const KINDS = ['input', 'cacheRead', 'cacheWrite', 'output', 'estimated', 'nanoUsd', 'priced'] as const;
export const NO_TOKENS: Readonly<ModelUsage> = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0, estimated: 0 };
const BYTES_PER_TOKEN = 4;

export const tokensOf = (counts: ModelUsage): number =>
  counts.input + counts.cacheRead + counts.cacheWrite + counts.output;

export function noUsage(): Usage {
  return { tokens: 0, toolCalls: 0, nanoUsd: 0, priced: 0, byModel: {} };
}

/** Without `nanoUsd`, its cost is unknown. */
export function modelUsage(model: string, counts: Partial<ModelUsage>, nanoUsd?: number): Usage {
  const all = { ...NO_TOKENS, ...counts };
  const tokens = tokensOf(all);
  const money = nanoUsd === undefined ? {} : { nanoUsd, priced: tokens };
  return { ...noUsage(), tokens, ...money, byModel: { [model]: { ...all, ...money } } };
}

export function estimatedUsage(model: string, input: number, output = 0, nanoUsd?: number): Usage {
  return modelUsage(model, { input, output, estimated: input + output }, nanoUsd);
}

export function estimateTokens(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

export function addTotals(total: Totals, part: Totals, times: 1 | -1 = 1): Totals {
  const sum = (key: keyof Totals): number => (total[key] ?? 0) + times * (part[key] ?? 0);
  return { tokens: sum('tokens'), toolCalls: sum('toolCalls'), nanoUsd: sum('nanoUsd'), priced: sum('priced') };
}

export function totalsOf(usage: Totals): Totals {
  return addTotals(usage, noUsage());
}

/** `total` plus `times` × `part`, as a new value. */
export function addUsage(total: Usage, part: Usage, times: 1 | -1 = 1): Usage {
  const byModel = { ...total.byModel };
  for (const [model, counts] of Object.entries(part.byModel)) {
    const sum: ModelTotals = { ...NO_TOKENS, ...byModel[model] };
    for (const kind of KINDS) if (counts[kind]) sum[kind] = (sum[kind] ?? 0) + times * counts[kind];
    byModel[model] = sum;
  }
  return { ...addTotals(total, part, times), byModel };
}

export function wholeUsage(usage: Usage): Usage {
  return addUsage(usage, noUsage());
}

/** Undefined if the cost of some of the tokens is unknown: a part of a bill would pass for the whole. */
export function usdOf({ tokens, priced, nanoUsd }: Omit<Totals, 'toolCalls'>): number | undefined {
  return priced >= tokens ? toUsd(nanoUsd) : undefined;
}

export type Spend = Pick<Snapshot, 'usageTotal' | 'usdTotal'>;

export function spendOf(totals: Totals): Spend {
  const usdTotal = usdOf(totals);
  return { usageTotal: totals.tokens, ...(usdTotal !== undefined && { usdTotal }) };
}

/** The usage as snapshots and hooks show it. */
export function shownUsage(usage: Usage): Spend & Pick<Snapshot, 'usageByModel' | 'usdByModel' | 'toolCallsTotal'> {
  const usageByModel: Record<string, ModelUsage> = {};
  let usdByModel: Record<string, number> | undefined;
  for (const [model, { nanoUsd = 0, priced = 0, ...counts }] of Object.entries(usage.byModel)) {
    usageByModel[model] = counts;
    const usd = usdOf({ tokens: tokensOf(counts), priced, nanoUsd });
    if (usd !== undefined && (priced || nanoUsd)) (usdByModel ??= {})[model] = usd;
  }
  const spend = spendOf(wholeUsage(usage));
  return { ...spend, usageByModel, ...(usdByModel && { usdByModel }), toolCallsTotal: usage.toolCalls };
}
