import type { ModelUsage } from './types.ts';

export interface Usage {
  tokens: number;
  toolCalls: number;
  byModel: Record<string, ModelUsage>;
}

const KINDS = ['input', 'cacheRead', 'cacheWrite', 'output', 'estimated'] as const;
const NONE: ModelUsage = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0, estimated: 0 };
const BYTES_PER_TOKEN = 4;

export function noUsage(): Usage {
  return { tokens: 0, toolCalls: 0, byModel: {} };
}

export function modelUsage(model: string, counts: Partial<ModelUsage>): Usage {
  const all = { ...NONE, ...counts };
  return { tokens: all.input + all.cacheRead + all.cacheWrite + all.output, toolCalls: 0, byModel: { [model]: all } };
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
  return { tokens: total.tokens + times * part.tokens, toolCalls: total.toolCalls + times * part.toolCalls, byModel };
}
