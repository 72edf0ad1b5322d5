import { APICallError, type LanguageModel } from 'ai';
import { untilAborted } from '../../activities/abort.ts';
import { noticeLinesOf, readNotice, type ToldNotice } from '../../transcripts/notices.ts';

type Model = Extract<LanguageModel, { specificationVersion: 'v3' }>;
type CallOptions = Parameters<Model['doGenerate']>[0];
type Message = CallOptions['prompt'][number];
type Generated = Awaited<ReturnType<Model['doGenerate']>>;
type StreamPart = Awaited<ReturnType<Model['doStream']>>['stream'] extends ReadableStream<infer Part> ? Part : never;
type ToolOutput = Extract<Extract<Message, { role: 'tool' }>['content'][number], { type: 'tool-result' }>['output'];

interface StepFields {
  text?: string;
  /** An `input` that is a string is sent as it is, so it can be broken JSON. */
  toolCalls?: { name: string; input?: unknown; id?: string }[];
  /** Default: 10 and 10. `null` is a reply without usage. */
  usage?: { input: number; output: number } | null;
  finishReason?: Generated['finishReason']['unified'];
  /** Fails the call. A `status` fails it as a provider's HTTP error would. */
  error?: Error | { status: number; message?: string; retryAfterMs?: number };
}

/** One reply of the model. A string is its text. */
export type ScriptedStep = string | StepFields;

/** What the model was sent. */
export interface ScriptedCall {
  readonly system: string;
  /** All but the system messages, as the AI SDK hands them to a provider. */
  readonly messages: Message[];
  /** The text of the last user message, other than notices. */
  readonly prompt: string;
  /** The texts of the tool results since that message. */
  readonly results: string[];
  /** The notices that have come since the model's last reply. */
  readonly notices: ToldNotice[];
  /** The names of the tools on offer. */
  readonly tools: string[];
  /** True when the model was told to call no tool. */
  readonly toolsOff: boolean;
  readonly signal: AbortSignal;
}

/** The replies in order, or a function that gives the reply to each call. */
export type Script = readonly ScriptedStep[] | ((call: ScriptedCall) => ScriptedStep | Promise<ScriptedStep>);

export type ScriptedModel = Model & { readonly calls: ScriptedCall[] };

const DEFAULT_USAGE = { input: 10, output: 10 };
const STEP_FIELDS = ['text', 'toolCalls', 'usage', 'finishReason', 'error'];

/** An AI SDK model that replies from a script and records its calls. */
export function scriptedModel(script: Script, { modelId = 'scripted' }: { modelId?: string } = {}): ScriptedModel {
  const calls: ScriptedCall[] = [];
  let made = 0;

  async function doGenerate(options: CallOptions): Promise<Generated> {
    const call = describeCall(options);
    call.signal.throwIfAborted();
    calls.push(call);
    const number = ++made;
    const step = await untilAborted(call.signal, () => stepOf(script, call, number));
    return replyOf(checked(step, number), number);
  }

  return {
    specificationVersion: 'v3',
    provider: 'coppice',
    modelId,
    supportedUrls: {},
    calls,
    doGenerate,
    doStream: async (options) => ({ stream: streamOf(await doGenerate(options)) }),
  };
}

async function stepOf(script: Script, call: ScriptedCall, number: number): Promise<ScriptedStep | undefined> {
  if (typeof script === 'function') return script(call);
  if (number <= script.length) return script[number - 1];
  throw new Error(`The scripted model got call ${number}, but its script ends after ${script.length}. Add a step.`);
}

function checked(step: ScriptedStep | undefined, number: number): StepFields {
  if (typeof step === 'string') return { text: step };
  const fault = step ? Object.keys(step).find((field) => !STEP_FIELDS.includes(field)) : 'no step';
  if (step && fault === undefined) return step;
  const problem = `For call ${number} the script gave ${step ? `the unknown field ${fault}` : fault}.`;
  throw new TypeError(`${problem} A step is a string, or an object with ${STEP_FIELDS.join(', ')}.`);
}

function describeCall({ prompt: all, tools = [], toolChoice, abortSignal }: CallOptions): ScriptedCall {
  const lastUser = all.findLastIndex((message) => message.role === 'user' && promptOf(message) !== '');
  return {
    get system() {
      return all.flatMap((message) => (message.role === 'system' ? [message.content] : [])).join('\n');
    },
    get messages() {
      return all.filter(({ role }) => role !== 'system');
    },
    get prompt() {
      const message = all[lastUser];
      return message ? promptOf(message) : '';
    },
    get notices() {
      const fresh = all.slice(all.findLastIndex(({ role }) => role === 'assistant') + 1);
      return fresh.flatMap(noticeLinesOf).map(readNotice);
    },
    get results() {
      return all
        .slice(lastUser + 1)
        .flatMap((message) => (message.role === 'tool' ? message.content : []))
        .flatMap((part) => (part.type === 'tool-result' ? [outputText(part.output)] : []));
    },
    tools: tools.map(({ name }) => name),
    toolsOff: toolChoice?.type === 'none',
    signal: abortSignal ?? new AbortController().signal,
  };
}

function promptOf(message: Message): string {
  return message.role === 'user' && noticeLinesOf(message).length === 0 ? textOf(message.content) : '';
}

function textOf(parts: { type: string; text?: string }[]): string {
  return parts.flatMap(({ text }) => text ?? []).join('\n');
}

function outputText(output: ToolOutput): string {
  if (output.type === 'execution-denied') return output.reason ?? '';
  if (output.type === 'content') return textOf(output.value);
  return output.type === 'text' || output.type === 'error-text' ? output.value : JSON.stringify(output.value);
}

function replyOf(step: StepFields, number: number): Generated {
  const { text, toolCalls = [], usage = DEFAULT_USAGE, error } = step;
  if (error) throw failureOf(error);
  const unified = step.finishReason ?? (toolCalls.length > 0 ? 'tool-calls' : 'stop');
  return {
    content: [
      ...(text ? [{ type: 'text' as const, text }] : []),
      ...toolCalls.map(({ name, input = {}, id }, index) => ({
        type: 'tool-call' as const,
        toolCallId: id ?? `call_${number}_${index + 1}`,
        toolName: name,
        input: typeof input === 'string' ? input : JSON.stringify(input),
      })),
    ],
    finishReason: { unified, raw: unified },
    usage: {
      inputTokens: { total: usage?.input, noCache: usage?.input, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: usage?.output, text: usage?.output, reasoning: undefined },
    },
    warnings: [],
  };
}

function failureOf(error: NonNullable<StepFields['error']>): Error {
  if ('stack' in error || !('status' in error)) return error;
  const { status, message = `The scripted model failed with HTTP ${status}.`, retryAfterMs } = error;
  return new APICallError({
    message,
    statusCode: status,
    url: 'scripted:',
    requestBodyValues: {},
    responseHeaders: retryAfterMs === undefined ? {} : { 'retry-after-ms': String(retryAfterMs) },
  });
}

function streamOf({ content, finishReason, usage }: Generated): ReadableStream<StreamPart> {
  return new ReadableStream({
    start(stream) {
      stream.enqueue({ type: 'stream-start', warnings: [] });
      for (const part of content) {
        if (part.type === 'tool-call') stream.enqueue(part);
        if (part.type !== 'text') continue;
        stream.enqueue({ type: 'text-start', id: 'text' });
        stream.enqueue({ type: 'text-delta', id: 'text', delta: part.text });
        stream.enqueue({ type: 'text-end', id: 'text' });
      }
      stream.enqueue({ type: 'finish', finishReason, usage });
      stream.close();
    },
  });
}
