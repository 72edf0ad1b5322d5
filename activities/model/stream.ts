// One attempt at a streamed model call, through the AI SDK.
import {
  type AssistantModelMessage,
  generateText,
  type LanguageModelUsage,
  type ModelMessage,
  type StepResult,
  streamText,
  type ToolSet,
} from 'ai';
import { jsonBytes, preview } from '../../workflows/protocol/text.ts';
import {
  addUsage,
  estimatedUsage,
  estimateTokens,
  modelUsage,
  noUsage,
  type Usage,
} from '../../workflows/protocol/usage.ts';
import { untilAborted } from '../abort.ts';
import type { Model, ModelSettings } from '../agent.ts';
import { modelNameOf } from '../definitions.ts';
import type { HostOptions } from '../host.ts';
import { type Fault, faultOf } from './faults.ts';
import { UNFINISHED } from './gather.ts';
import { Relay } from './relay.ts';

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
  onText: (text: string) => void;
}

export interface Answered {
  reply: AssistantModelMessage;
  /** Why a call's arguments could not be read, by the call's place in the reply. */
  flaws: Map<number, string>;
  finishReason: string;
  usage: Usage;
}

export type Streamed = Answered | { fault: Fault; usage: Usage };

const PLACEHOLDER: ModelMessage[] = [{ role: 'user', content: '.' }];
const EMPTY_REPLY: AssistantModelMessage = { role: 'assistant', content: [] };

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

/** `other` covers both a provider's own words for "stop" and its words for giving up. */
function hasFinished({ finishReason, rawFinishReason }: { finishReason: string; rawFinishReason?: string }): boolean {
  if (finishReason !== 'other') return ['stop', 'tool-calls', 'length', 'content-filter'].includes(finishReason);
  return Boolean(rawFinishReason && !/error|abort|insufficient/i.test(rawFinishReason));
}

async function read(request: ModelRequest, relay: Relay, abortSignal: AbortSignal): Promise<Answered> {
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
  if (!step || !hasFinished(step)) throw new Error(UNFINISHED);

  const flaws = new Map(relay.flaws);
  for (const [index, { invalid, input }] of step.toolCalls.filter((each) => !each.providerExecuted).entries()) {
    if (invalid && typeof input === 'string')
      flaws.set(index, `The arguments are not a valid JSON object: ${preview(input)}`);
  }
  const reply = step.response.messages.find((message) => message.role === 'assistant') ?? EMPTY_REPLY;
  return { reply, flaws, finishReason: step.finishReason, usage: usageOf(request, step.usage, reply) };
}

export async function streamModel(request: ModelRequest): Promise<Streamed> {
  const { model, settings, toolsOff, onText, idleTimeoutMs } = request;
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
    faultOf(error, relay.accepted || signal.aborted, await credentialsOf(request));
  const redacted = async (error: unknown): Promise<Error> => new Error((await sorted(error)).message);
  const relay: Relay = new Relay({ model, headers: settings.headers, toolsOff, onPart, onText }, redacted);
  try {
    return await untilAborted(signal, () => read(request, relay, signal));
  } catch (error) {
    const fault = await sorted(signal.aborted || !relay.failure ? error : relay.failure.error);
    stop.abort();
    if (fault.refused) return { fault, usage: noUsage() };
    const [input, output] = [estimateTokens(request.inputBytes()), estimateTokens(relay.outputBytes)];
    return { fault, usage: estimatedUsage(modelNameOf(model), input, output) };
  } finally {
    clearTimeout(idle);
  }
}
