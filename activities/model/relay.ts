// Stands between the AI SDK and a provider for one attempt, and sees every part of the reply before the SDK does.
import { randomUUID } from 'node:crypto';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { utf8Bytes } from '../../workflows/protocol/text.ts';
import { nestsTooDeeply } from '../../workflows/protocol/verbs.ts';
import type { Model } from '../agent.ts';
import { gather, type ProviderModel, type ReadParts, type StreamPart, type StreamResult } from './gather.ts';

type CallOptions = Parameters<ProviderModel['doStream']>[0];
type Finish = Extract<StreamPart, { type: 'finish' }>;

/** Tokens as a provider counts them, with the cached ones inside `input`. */
export type Reported = Partial<Record<'input' | 'cacheRead' | 'cacheWrite' | 'output', number>>;

export interface RelayOptions {
  model: Model;
  headers: CallOptions['headers'];
  toolsOff: boolean;
  /** A reply that goes on past this is cut off: a server that ignores the output cap could spend without end. */
  maxChars: number;
  /** Throws to give the attempt up. */
  onPart(): void;
  onDelta: (type: 'text-delta' | 'reasoning-delta', text: string) => void;
  /** Set if the call is traced. */
  usdFor?: (reported: Reported) => number | undefined;
}

function isTooDeep(json: string): boolean {
  try {
    return json.length > 2 * LIMITS.jsonDepth && nestsTooDeeply(JSON.parse(json));
  } catch {
    return false;
  }
}

/** A token has far fewer characters of Chinese, Japanese or Korean than of another script, so each counts for more. */
function weightOf(text: string): number {
  return text.length + 1.5 * (text.match(/[\u3040-\u9fff\uac00-\ud7af]/g)?.length ?? 0);
}

/** The end that a provider would have given at its cap, with no usage. */
function cutOff({ specificationVersion }: Model): StreamPart {
  const [finishReason, usage] =
    specificationVersion === 'v2' ? ['length', {}] : [{ unified: 'length' }, { inputTokens: {}, outputTokens: {} }];
  return { type: 'finish', finishReason, usage } as StreamPart;
}

/** The chat APIs of xAI and Gemini bill thinking as output, but count it only in their total. */
function withAllOutput(part: Finish): Finish {
  const { outputTokens, raw } = part.usage;
  const total = Number(raw?.total_tokens) - Number(raw?.prompt_tokens);
  if (!(total > (outputTokens?.total ?? 0))) return part;
  return { ...part, usage: { ...part.usage, outputTokens: { ...outputTokens, total } } };
}

/** The SDK's spans record a reply's provider metadata, which is the only way into them. */
function withCost(part: Finish, usdFor: RelayOptions['usdFor']): StreamPart {
  const { inputTokens, outputTokens } = part.usage;
  // Version 2 of the provider interface has plain numbers.
  const old = part.usage as unknown as Partial<Record<'inputTokens' | 'outputTokens' | 'cachedInputTokens', number>>;
  const usd = usdFor?.(
    typeof inputTokens === 'object'
      ? { ...inputTokens, input: inputTokens.total, output: outputTokens.total }
      : { input: old.inputTokens, output: old.outputTokens, cacheRead: old.cachedInputTokens },
  );
  return usd === undefined ? part : { ...part, providerMetadata: { ...part.providerMetadata, coppice: { usd } } };
}

function streamOf(read: ReadParts): ReadableStream<StreamPart> {
  return new ReadableStream({
    async start(parts) {
      // As a part, not as a broken stream, an error lets the SDK end its spans.
      await read((part) => parts.enqueue(part)).catch((error: unknown) => parts.enqueue({ type: 'error', error }));
      parts.close();
    },
  });
}

/**
 * The SDK's spans record a call's headers and a provider's error as they are, and both can hold a key. So the headers
 * are added here, and the error stays here.
 */
export class Relay {
  /** The provider has accepted the request. */
  accepted = false;
  hasEnded = false;
  wasCutOff = false;
  outputBytes = 0;
  /** The web searches that the provider ran, which it bills. */
  searches = 0;
  #outputChars = 0;
  failure?: { error: unknown };
  /** Why a call's arguments were withheld, by the call's place in the reply. */
  readonly flaws = new Map<number, string>();
  readonly #ids = new Set<string>();

  constructor(
    private readonly options: RelayOptions,
    private readonly redacted: (error: unknown) => Promise<Error>,
  ) {}

  /** The model for the SDK to call. Its two methods are two views of the one stream that `#open` reads. */
  get model(): Model {
    const own: Record<string | symbol, unknown> = {
      doGenerate: (options: CallOptions) => this.#open(options).then(({ read, response }) => gather(read, response)),
      doStream: (options: CallOptions) =>
        this.#open(options).then(({ read, ...rest }) => ({ ...rest, stream: streamOf(read) })),
    };
    const get = (model: Model, key: string | symbol): unknown =>
      Object.hasOwn(own, key) ? own[key] : Reflect.get(model, key);
    return new Proxy(this.options.model, { get });
  }

  async #open(options: CallOptions): Promise<Omit<StreamResult, 'stream'> & { read: ReadParts }> {
    const model = this.options.model as ProviderModel;
    const headers = { ...options.headers, ...this.options.headers };
    const { stream, ...rest } = await this.#guarded(() => model.doStream({ ...options, headers }));
    this.accepted = true;
    const read: ReadParts = (onPart) =>
      this.#guarded(async () => {
        for await (const sent of stream) {
          this.wasCutOff = 'delta' in sent && this.#outputChars > this.options.maxChars;
          if (this.wasCutOff) return onPart(cutOff(this.options.model));
          const part = this.#screen(sent);
          if (part) onPart(part);
        }
        this.hasEnded = true;
      });
    return { ...rest, read };
  }

  async #guarded<T>(work: () => PromiseLike<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      this.failure ??= { error };
      throw await this.redacted(error);
    }
  }

  #screen(part: StreamPart): StreamPart | null {
    this.options.onPart();
    if (part.type === 'error') throw part.error;
    if (part.type === 'text-delta' || part.type === 'reasoning-delta') this.options.onDelta(part.type, part.delta);
    if ('delta' in part) {
      this.outputBytes += utf8Bytes(part.delta);
      this.#outputChars += weightOf(part.delta);
    }
    if (part.type === 'finish') {
      const finish = withAllOutput(part);
      return this.options.usdFor ? withCost(finish, this.options.usdFor) : finish;
    }
    if (part.type === 'tool-call' && part.providerExecuted && /web_?search/i.test(part.toolName)) this.searches++;
    if (part.type !== 'tool-call' || part.providerExecuted) return part;
    // The SDK would fail the whole reply for a call with tools off, though its text is still the model's answer.
    if (this.options.toolsOff) return null;
    const index = this.#ids.size;
    // The SDK looks calls up by id, and would take the first of two for both. `mend` replaces this stand-in.
    const toolCallId = this.#ids.has(part.toolCallId) ? `repeated ${randomUUID()}` : part.toolCallId;
    this.#ids.add(toolCallId);
    if (!isTooDeep(part.input)) return { ...part, toolCallId };
    // The SDK copies arguments by recursion.
    this.flaws.set(index, `The arguments nest more than ${LIMITS.jsonDepth} levels deep.`);
    return { ...part, toolCallId, input: '{}' };
  }
}
