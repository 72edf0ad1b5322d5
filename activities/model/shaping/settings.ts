// The call settings for one model, and the output that they allow it.
import type { ModelMessage } from 'ai';
import type { Model, ModelSettings } from '../../agent.ts';
import { partsOfMessage } from '../../items.ts';
import { callsOf } from '../../../transcripts/messages.ts';
import type { Target } from '../dialects.ts';
import { isMarker } from './replies.ts';

/** Under a limit on tokens or money, a cap is always sent. */
export const DEFAULT_OUTPUT_CAP = 8192;

/** The packages for OpenAI and OpenRouter send these in place of the cap that they are given. */
const CAP_OPTIONS = ['maxCompletionTokens', 'max_completion_tokens', 'max_tokens'];

/** Where the packages for Anthropic and Bedrock take a thinking budget. They add it to the output cap. */
const THINKING_OPTIONS = ['thinking', 'reasoningConfig'];
const LEAST_THINKING_TOKENS = 1024;
/** For Claude 3 and 4, version 7 of the SDK makes `reasoning` a budget of this share of the model's most output. */
const REASONING_SHARES: Record<string, number> = {
  minimal: 0.02,
  low: 0.1,
  medium: 0.3,
  high: 0.6,
  xhigh: 0.9,
  max: 0.95,
};
const EARLIER_CLAUDE = /claude-(3|4|[a-z]+-4)\b/i;
const EARLIER_CLAUDE_OUTPUT = 64_000;

function budgetOf(option: unknown): number {
  const { type, budgetTokens = LEAST_THINKING_TOKENS } = Object(option) as { type?: string; budgetTokens?: number };
  return type === 'enabled' ? budgetTokens : 0;
}

function thinkingBudgetOf({ providerOptions = {} }: ModelSettings): number {
  const options = Object.values(providerOptions).flatMap((each) => THINKING_OPTIONS.map((name) => each?.[name]));
  return Math.max(0, ...options.map(budgetOf));
}

/** The tokens that a model may write on top of the cap that it is given. */
export function thinkingTokensOf(settings: ModelSettings = {}, model?: Model): number {
  const share = model && EARLIER_CLAUDE.test(model.modelId) ? REASONING_SHARES[settings.reasoning ?? ''] : 0;
  return thinkingBudgetOf(settings) || Math.round(EARLIER_CLAUDE_OUTPUT * (share ?? 0));
}

function withoutOptions(settings: ModelSettings, names: string[]): ModelSettings {
  const providerOptions = Object.entries(settings.providerOptions ?? {}).map(
    ([key, options = {}]) =>
      [key, Object.fromEntries(Object.entries(options).filter(([name]) => !names.includes(name)))] as const,
  );
  return { ...settings, providerOptions: Object.fromEntries(providerOptions) };
}

export function withoutThinkingBudget({ reasoning, ...settings }: ModelSettings): ModelSettings {
  return withoutOptions(settings, THINKING_OPTIONS);
}

/** With one output cap, which is `maxOutputTokens`. */
export function capped(settings: ModelSettings): ModelSettings & { maxOutputTokens: number } {
  const own = Object.values(settings.providerOptions ?? {})
    .flatMap((each) => CAP_OPTIONS.map((name) => each?.[name]))
    .find((cap) => typeof cap === 'number');
  if (own !== undefined) return { ...withoutOptions(settings, CAP_OPTIONS), maxOutputTokens: own };
  return { ...settings, maxOutputTokens: settings.maxOutputTokens ?? DEFAULT_OUTPUT_CAP };
}

/** All the output that a call has to reserve for. */
export function outputReserveOf(settings: ModelSettings | undefined, model: Model | undefined): number {
  return capped(settings ?? {}).maxOutputTokens + thinkingTokensOf(settings, model);
}

function openaiOptionsOf({ model }: Target, { providerOptions }: ModelSettings): [string, Record<string, unknown>] {
  const key = model.provider.includes('azure') && providerOptions?.azure ? 'azure' : 'openai';
  return [key, providerOptions?.[key] ?? {}];
}

/** OpenAI forgets what it stores, so a request carries all that it needs unless the user has chosen otherwise. */
export function isSelfContained(target: Target, settings: ModelSettings): boolean {
  const [, { store, conversation, previousResponseId }] = openaiOptionsOf(target, settings);
  return target.dialect.wire === 'responses' && !(store ?? conversation ?? previousResponseId);
}

/** With a thinking budget, Claude wants the run of calls that it is in the middle of to have begun with thinking. */
function beganWithoutThinking(messages: ModelMessage[]): boolean {
  const lastAnswer = messages.findLastIndex(
    (message, index) =>
      message.role === 'assistant' && callsOf(message).length === 0 && messages[index + 1]?.role === 'user',
  );
  const first = messages.slice(lastAnswer + 1).find(({ role }) => role === 'assistant');
  return first !== undefined && partsOfMessage(first).find((part) => !isMarker(part))?.type !== 'reasoning';
}

export function settingsFor(
  target: Target,
  given: ModelSettings,
  messages: ModelMessage[],
  warnings: string[],
): ModelSettings {
  if (isSelfContained(target, given)) {
    const [key, options] = openaiOptionsOf(target, given);
    return { ...given, providerOptions: { ...given.providerOptions, [key]: { ...(options as object), store: false } } };
  }
  const { wire } = target.dialect;
  const isBudgeted = (wire === 'anthropic' || wire === 'bedrock') && thinkingBudgetOf(given) > 0;
  if (!isBudgeted || !beganWithoutThinking(messages)) return given;
  warnings.push(`${target.name} went on without thinking, since its calls began with no reasoning that it can read`);
  return withoutOptions(given, THINKING_OPTIONS);
}
