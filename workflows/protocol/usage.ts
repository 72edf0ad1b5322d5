import type { ModelUsage } from './types.ts';

/** What is leased down the tree, and the budget field that limits each. */
export const LIMIT_OF = { tokens: 'maxTokens', toolCalls: 'maxToolCalls' } as const;
export type Resource = keyof typeof LIMIT_OF;
export type ByResource<T> = Partial<Record<Resource, T>>;
export const RESOURCES = Object.keys(LIMIT_OF) as Resource[];

export function byResource<T>(valueOf: (resource: Resource) => T): Record<Resource, T> {
  const values = {} as Record<Resource, T>;
  for (const resource of RESOURCES) values[resource] = valueOf(resource);
  return values;
}

export interface Usage extends Record<Resource, number> {
  byModel: Record<string, ModelUsage>;
}

const KINDS = ['input', 'cacheRead', 'cacheWrite', 'output', 'estimated'] as const;
const NONE: ModelUsage = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0, estimated: 0 };
const BYTES_PER_TOKEN = 4;

export function noUsage(): Usage {
  return { ...byResource(() => 0), byModel: {} };
}

export function modelUsage(model: string, counts: Partial<ModelUsage>): Usage {
  const all = { ...NONE, ...counts };
  return { ...noUsage(), tokens: all.input + all.cacheRead + all.cacheWrite + all.output, byModel: { [model]: all } };
}

export function estimatedUsage(model: string, input: number, output = 0): Usage {
  return modelUsage(model, { input, output, estimated: input + output });
}

export function estimateTokens(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

/** `total` plus `times` × `part`, as a new value. */
export function addUsage(total: Usage, part: Usage, times: 1 | -1 = 1): Usage {
  const byModel = { ...total.byModel };
  for (const [model, counts] of Object.entries(part.byModel)) {
    const sum = { ...NONE, ...byModel[model] };
    for (const kind of KINDS) sum[kind] += times * counts[kind];
    byModel[model] = sum;
  }
  return { ...byResource((resource) => total[resource] + times * part[resource]), byModel };
}
