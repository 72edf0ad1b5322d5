// One attempt at a streamed model call, through the AI SDK.
import {
  type AssistantModelMessage,
  generateText,
  type ModelMessage,
  type StepResult,
  streamText,
  type ToolSet,
} from 'ai';
import { jsonBytes, preview } from '../../workflows/protocol/text.ts';
import type { ModelUsage } from '../../workflows/protocol/types.ts';
import { estimateTokens, modelUsage, noUsage, type Usage, usdOf } from '../../workflows/protocol/usage.ts';
import { untilAborted } from '../abort.ts';
import type { Model, ModelSettings } from '../agent.ts';
import type { HostOptions } from '../host.ts';
import { redact } from '../secrets.ts';
import { modelNameOf } from './dialects.ts';
import { type Fault, faultOf } from './faults.ts';
import { UNFINISHED } from './gather.ts';
import type { Tariff } from './prices.ts';
import { Relay, type RelayOptions, type Reported } from './relay.ts';
import { thinkingTokensOf } from './shaping/settings.ts';

export interface ModelRequest {
  model: Model;
  system: string | undefined;
  messages: ModelMessage[];
  tools: ToolSet;
  toolsOff: boolean;
  settings: ModelSettings;
  tariff: Tariff | undefined;
  telemetry: HostOptions['telemetry'];
  idleTimeoutMs: number;
  signal: AbortSignal;
  /** An estimate, for a call that does not say. */
  inputTokens: () => number;
  onDelta: RelayOptions['onDelta'];
}

export interface Answered {
  reply: AssistantModelMessage;
  /** Why a call's arguments could not be read, by the call's place in the reply. */
  flaws: Map<number, string>;
  finishReason: string;
  /** The provider means to go on when it is sent this reply. */
  isPaused: boolean;
  usage: Usage;
  /** As the provider counted them, cached ones included. */
  inputTokens: number;
  /** The provider's package says what it ignored or changed. */
  warnings: string[];
}

export type Streamed = Answered | { fault: Fault; usage: Usage };

const PLACEHOLDER: ModelMessage[] = [{ role: 'user', content: '.' }];
const EMPTY_REPLY: AssistantModelMessage = { role: 'assistant', content: [] };
const LOST_CALLS: Fault = {
  kind: 'transient',
  message: 'the reply ended for its tool calls, and had none',
  refused: false,
  mayBeContent: true,
};

/** A token has four characters on average, and more than this only in text that no model writes for long. */
const MOST_CHARS_PER_TOKEN = 6;
/** Far more than any model writes in one reply. */
const UNCAPPED_OUTPUT_TOKENS = 2_000_000;

/** The SDK files all that it does not know under `other`. These are the providers' own words that are no failure. */
const OTHER_FINISHES: [RegExp, string][] = [
  [/^(eos|eos_token|end|end_turn|stop|stop_sequence|completed?|finished|compaction)$/i, 'stop'],
  [/^(tool_use|tool_calls?)$/i, 'tool-calls'],
  [/^(max_tokens|model_length|model_context_window_exceeded)$/i, 'length'],
  [/^(refusal|safety|sensitive|image_prohibited_content|image_recitation)$/i, 'content-filter'],
];

const count = (tokens: number | undefined): number =>
  Number.isFinite(tokens) ? Math.max(0, Math.ceil(tokens ?? 0)) : 0;

function priced({ model, tariff }: ModelRequest, counts: Partial<ModelUsage>, searches?: number): Usage {
  return modelUsage(modelNameOf(model), counts, tariff?.costOf(counts, searches));
}

/** Some providers report zeros when they mean that they do not know. */
function usageOf(request: ModelRequest, reported: Reported, relay: Relay, outputBytes: () => number): Usage {
  const [cacheRead, cacheWrite] = [count(reported.cacheRead), count(reported.cacheWrite)];
  const [input, output] = [count(reported.input), count(reported.output)];
  const missingInput = input ? 0 : request.inputTokens();
  const missingOutput = output ? 0 : estimateTokens(outputBytes());
  const counts = {
    input: Math.max(0, input - cacheRead - cacheWrite) + missingInput,
    cacheRead,
    cacheWrite,
    output: output + missingOutput,
    estimated: missingInput + missingOutput,
  };
  return priced(request, counts, relay.searches);
}

/** The official providers keep their headers in a function on the model; another may not. */
async function credentialsOf({ model, settings }: ModelRequest): Promise<string[]> {
  const { headers } = (model as { config?: { headers?: unknown } }).config ?? {};
  const own: unknown = await Promise.resolve()
    .then(() => (typeof headers === 'function' ? (headers as () => unknown)() : headers))
    .catch(() => ({}));
  return Object.entries({ ...(own as object), ...settings.headers })
    .filter(([name]) => /auth|key|token|secret/i.test(name))
    .map(([, value]) => String(value).replace(/^\w+ /, ''))
    .filter((value) => value.length >= 6);
}

/** Undefined if the reply did not come to an end that we know. */
function finishOf({ finishReason, rawFinishReason = '' }: StepResult<ToolSet>): string | undefined {
  if (['stop', 'tool-calls', 'length', 'content-filter'].includes(finishReason)) return finishReason;
  return finishReason === 'other' ? OTHER_FINISHES.find(([word]) => word.test(rawFinishReason))?.[1] : undefined;
}

async function warningsOf(request: ModelRequest, { warnings = [] }: StepResult<ToolSet>): Promise<string[]> {
  const credentials = warnings.length > 0 ? await credentialsOf(request) : [];
  return warnings.flatMap((warning) => {
    const { type, feature, details, message } = warning as Partial<Record<string, string>>;
    const text =
      message ??
      `${feature} is ${type === 'unsupported' ? 'not supported' : 'approximated'}${details ? `: ${details}` : ''}`;
    return type === 'deprecated' ? [] : `${modelNameOf(request.model)}: ${redact(text, credentials)}`;
  });
}

async function read(request: ModelRequest, relay: Relay, abortSignal: AbortSignal): Promise<Streamed> {
  const { system, messages, tools, toolsOff, settings, telemetry } = request;
  let step: StepResult<ToolSet> | undefined;
  const call = {
    ...settings,
    model: relay.model,
    headers: undefined,
    system,
    // The SDK validates all of `messages` on every call, which would make a long conversation quadratic.
    // What `prepareStep` gives it is not validated, and ours came from the SDK.
    messages: telemetry ? messages : PLACEHOLDER,
    prepareStep: () => ({ messages }),
    ...(Object.keys(tools).length > 0 && { tools, toolChoice: toolsOff ? ('none' as const) : ('auto' as const) }),
    abortSignal,
    // The handle retries, so that each attempt is reserved and charged.
    maxRetries: 0,
    onStepFinish: (finished: StepResult<ToolSet>) => void (step = finished),
  };
  if (telemetry) {
    // Only `streamText` has the documented spans and the time to the first chunk, but its chain of web streams costs
    // several times as much for each call and each chunk. Its default onError logs the error.
    const traced = streamText({ ...call, experimental_telemetry: { isEnabled: true, ...telemetry }, onError() {} });
    const errors: unknown[] = [];
    for await (const part of traced.fullStream) if (part.type === 'error') errors.push(part.error);
    if (errors.length > 0) throw errors[0];
  } else {
    await generateText(call);
  }
  abortSignal.throwIfAborted();
  if (!step) throw new Error(UNFINISHED);
  const reply = step.response.messages.find((message) => message.role === 'assistant') ?? EMPTY_REPLY;
  const outputBytes = (): number => Math.max(relay.outputBytes, reply.content.length && jsonBytes(reply.content));
  const { inputTokens: input, outputTokens: output, inputTokenDetails: cached } = step.usage;
  const reported = { input, output, cacheRead: cached?.cacheReadTokens, cacheWrite: cached?.cacheWriteTokens };
  const usage = usageOf(request, reported, relay, outputBytes);
  const finishReason = finishOf(step);
  // Its server could not read the calls, so the text is only what led up to them.
  const hasLostCalls = finishReason === 'tool-calls' && !toolsOff && step.toolCalls.length === 0;
  if (hasLostCalls) return { fault: LOST_CALLS, usage };
  if (!finishReason) {
    const message = step.rawFinishReason ? `the reply ended with ${preview(step.rawFinishReason, 80)}` : UNFINISHED;
    const brokeOff = !step.rawFinishReason && !count(output);
    return { fault: { kind: 'transient', message, refused: false, brokeOff, mayBeContent: true }, usage };
  }

  const flaws = new Map(relay.flaws);
  for (const [index, { invalid, input }] of step.toolCalls.filter((each) => !each.providerExecuted).entries()) {
    if (invalid && typeof input === 'string')
      flaws.set(index, `The arguments are not a valid JSON object: ${preview(input)}`);
  }
  const isPaused = step.rawFinishReason === 'pause_turn' || step.rawFinishReason === 'compaction';
  const warnings = await warningsOf(request, step);
  if (relay.wasCutOff) warnings.push(`${modelNameOf(request.model)} wrote on past its output cap, and was cut off`);
  return { reply, flaws, finishReason, isPaused, usage, inputTokens: count(input), warnings };
}

export async function streamModel(request: ModelRequest): Promise<Streamed> {
  const { model, settings, toolsOff, onDelta, idleTimeoutMs } = request;
  const stop = new AbortController();
  const signal = AbortSignal.any([request.signal, stop.signal]);
  const giveUp = (): void => stop.abort(new Error(`the model was silent for ${idleTimeoutMs} ms (idleTimeoutMs)`));
  const idle = setTimeout(giveUp, idleTimeoutMs);
  function onPart(): void {
    signal.throwIfAborted();
    idle.refresh();
  }
  // A request that we gave up on may have been worked on, whatever came back.
  const sorted = async (error: unknown): Promise<Fault> =>
    faultOf(
      error,
      { streaming: relay.accepted || signal.aborted, hasOutput: relay.outputBytes > 0 },
      await credentialsOf(request),
    );
  const redacted = async (error: unknown): Promise<Error> => new Error((await sorted(error)).message);
  const maxChars =
    MOST_CHARS_PER_TOKEN * ((settings.maxOutputTokens ?? UNCAPPED_OUTPUT_TOKENS) + thinkingTokensOf(settings, model));
  const usdFor =
    request.telemetry &&
    ((reported: Reported): number | undefined => usdOf(usageOf(request, reported, relay, () => relay.outputBytes)));
  const options = { model, headers: settings.headers, toolsOff, maxChars, onPart, onDelta, usdFor };
  const relay: Relay = new Relay(options, redacted);
  try {
    return await untilAborted(signal, () => read(request, relay, signal));
  } catch (error) {
    const fault = await sorted(signal.aborted || !relay.failure ? error : relay.failure.error);
    // An interrupt breaks the connection too, but is not asked for again.
    fault.brokeOff = !request.signal.aborted && (stop.signal.aborted || fault.brokeOff);
    if (fault.refused) return { fault, usage: noUsage() };
    const [input, output] = [request.inputTokens(), estimateTokens(relay.outputBytes)];
    return { fault, usage: priced(request, { input, output, estimated: input + output }, relay.searches) };
  } finally {
    clearTimeout(idle);
    if (!relay.hasEnded) stop.abort();
  }
}
