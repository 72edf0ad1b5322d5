// One attempt at a streamed model call, through the AI SDK.
import {
  type AssistantModelMessage,
  type LanguageModelUsage,
  type ModelMessage,
  type StepResult,
  streamText,
  type ToolSet,
} from 'ai';
import { jsonBytes, utf8Bytes } from '../../workflows/protocol/text.ts';
import {
  addUsage,
  estimatedUsage,
  estimateTokens,
  modelUsage,
  noUsage,
  type Usage,
} from '../../workflows/protocol/usage.ts';
import type { Model, ModelSettings } from '../agent.ts';
import { modelNameOf } from '../definitions.ts';
import type { HostOptions } from '../host.ts';
import { untilAborted } from '../lifetime.ts';
import { type Fault, faultOf } from './faults.ts';

export interface ModelRequest {
  model: Model;
  system: string | undefined;
  messages: ModelMessage[];
  tools: ToolSet;
  toolsOff: boolean;
  settings: ModelSettings;
  telemetry: HostOptions['telemetry'];
  idleTimeoutMs: number;
  signal: AbortSignal;
  /** The size of what is sent, for an estimate. */
  inputBytes: () => number;
  onText(text: string): void;
}

export interface Answered {
  reply: AssistantModelMessage;
  /** The places of the calls whose arguments were not JSON, and what they were. */
  unparsed: Map<number, string>;
  finishReason: string;
  usage: Usage;
}

export type Streamed = Answered | { fault: Fault; usage: Usage };

const PLACEHOLDER: ModelMessage[] = [{ role: 'user', content: '.' }];

const count = (tokens: number | undefined): number =>
  Number.isFinite(tokens) ? Math.max(0, Math.ceil(tokens ?? 0)) : 0;

/** Some providers report zeros when they mean that they do not know. */
function usageOf(request: ModelRequest, reported: LanguageModelUsage, reply: AssistantModelMessage): Usage {
  const cacheRead = count(reported.inputTokenDetails?.cacheReadTokens);
  const cacheWrite = count(reported.inputTokenDetails?.cacheWriteTokens);
  const [input, output] = [count(reported.inputTokens), count(reported.outputTokens)];
  const name = modelNameOf(request.model);
  const known = modelUsage(name, { input: Math.max(0, input - cacheRead - cacheWrite), cacheRead, cacheWrite, output });
  const missingInput = input ? 0 : estimateTokens(request.inputBytes());
  const missingOutput = output || reply.content.length === 0 ? 0 : estimateTokens(jsonBytes(reply.content));
  return addUsage(known, estimatedUsage(name, missingInput, missingOutput));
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

/** The SDK's spans record a call's headers and a provider's error as they are, so it must see neither. */
function withoutSecrets(request: ModelRequest): { model: Model; headers: undefined } {
  const { model, settings } = request;
  async function doStream(options: { headers?: object }): Promise<unknown> {
    try {
      return await model.doStream({ ...options, headers: { ...options.headers, ...settings.headers } } as never);
    } catch (error) {
      throw new Redacted(faultOf(error, false, await credentialsOf(request)).message, error);
    }
  }
  const get = (_: Model, key: string | symbol): unknown => (key === 'doStream' ? doStream : Reflect.get(model, key));
  return { model: new Proxy(model, { get }), headers: undefined };
}

class Redacted extends Error {
  readonly #original: unknown;

  constructor(message: string, original: unknown) {
    super(message);
    this.#original = original;
  }

  static originalOf(error: unknown): unknown {
    return error instanceof Redacted ? error.#original : error;
  }
}

/** `other` covers both a provider's own words for "stop" and its words for giving up. */
function hasFinished({ finishReason, rawFinishReason }: { finishReason: string; rawFinishReason?: string }): boolean {
  if (finishReason !== 'other') return ['stop', 'tool-calls', 'length', 'content-filter'].includes(finishReason);
  return Boolean(rawFinishReason && !/error|abort|insufficient/i.test(rawFinishReason));
}

interface Seen {
  streaming: boolean;
  outputBytes: number;
}

async function read(
  request: ModelRequest,
  abortSignal: AbortSignal,
  seen: Seen,
  onPart: () => void,
): Promise<Answered> {
  const { model, system, messages, tools, toolsOff, settings, telemetry } = request;
  // Each of the result's promises would read the whole stream once more.
  const steps: StepResult<ToolSet>[] = [];
  const stream = streamText({
    ...settings,
    model,
    ...(telemetry && withoutSecrets(request)),
    system,
    // The SDK validates all of `messages` on every call, which would make a long conversation quadratic.
    // What `prepareStep` gives it is not validated, and ours came from the SDK.
    messages: telemetry ? messages : PLACEHOLDER,
    prepareStep: () => ({ messages }),
    ...(Object.keys(tools).length > 0 && { tools, toolChoice: toolsOff ? 'none' : 'auto' }),
    abortSignal,
    // The handle retries, so that each attempt is reserved and charged.
    maxRetries: 0,
    // The default logs the error, which holds the whole request.
    onError: () => {},
    onStepFinish: (step) => void steps.push(step),
    experimental_telemetry: telemetry && { isEnabled: true, ...telemetry },
  });
  const unparsed = new Map<number, string>();
  let calls = 0;
  let disobeyed = false;
  for await (const part of stream.fullStream) {
    onPart();
    // If a model calls a tool with tools off, the SDK drops the call and reports an error. The text is still its answer.
    if (part.type === 'error' && (part.error as Error | null)?.name === 'AI_ToolChoiceViolationError') disobeyed = true;
    else if (part.type === 'error') throw part.error;
    if (part.type !== 'start') seen.streaming = true;
    if (part.type === 'text-delta') request.onText(part.text);
    if (part.type === 'text-delta' || part.type === 'reasoning-delta') seen.outputBytes += utf8Bytes(part.text);
    if (part.type === 'tool-input-delta') seen.outputBytes += utf8Bytes(part.delta);
    if (part.type !== 'tool-call' || part.providerExecuted) continue;
    if (part.invalid && typeof part.input === 'string') unparsed.set(calls, part.input);
    calls++;
  }
  abortSignal.throwIfAborted();
  const [step] = steps;
  if (!step || !(disobeyed || hasFinished(step))) throw new Error('the stream ended before the reply was finished');
  const reply = step.response.messages.find((message) => message.role === 'assistant') ?? {
    role: 'assistant',
    content: [],
  };
  return { reply, unparsed, finishReason: step.finishReason, usage: usageOf(request, step.usage, reply) };
}

export async function streamModel(request: ModelRequest): Promise<Streamed> {
  const stop = new AbortController();
  const silence = new Error(`the model was silent for ${request.idleTimeoutMs} ms (idleTimeoutMs)`);
  const idle = setTimeout(() => stop.abort(silence), request.idleTimeoutMs);
  const signal = AbortSignal.any([request.signal, stop.signal]);
  const seen: Seen = { streaming: false, outputBytes: 0 };
  try {
    return await untilAborted(signal, () => read(request, signal, seen, () => idle.refresh()));
  } catch (error) {
    // A request that we gave up on may have been worked on, whatever came back.
    const fault = faultOf(Redacted.originalOf(error), seen.streaming || signal.aborted, await credentialsOf(request));
    stop.abort();
    if (fault.refused) return { fault, usage: noUsage() };
    const [input, output] = [estimateTokens(request.inputBytes()), estimateTokens(seen.outputBytes)];
    return { fault, usage: estimatedUsage(modelNameOf(request.model), input, output) };
  } finally {
    clearTimeout(idle);
  }
}
