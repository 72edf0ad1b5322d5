import type { FullReply } from './reply.ts';
import type { Reading, View } from './view.ts';

export type StreamError = 'server' | 'rate-limit' | 'context-overflow' | 'quota';
export type MockError = StreamError | 'spend-cap' | 'auth' | 'overloaded' | 'model-not-found';

/** One reply, in no dialect. A chunk is the reasoning, the search, a piece of text, the file or a call, in that order. */
export interface MockReply {
  /** Signed or encrypted in the dialects that do so, unless `signature` is ''. OpenAI's chat API shows no reasoning. */
  reasoning?: { text: string; signature?: string };
  /** A search that Anthropic or OpenAI's Responses API ran. Without `results`, Anthropic's is still under way. */
  webSearch?: { query: string; results?: { url: string; title?: string }[] };
  text?: string | string[];
  /** An image that Google made. A string is base64. */
  file?: { mediaType: string; data: string | Uint8Array };
  /** A string `input` goes out as it is, valid JSON or not. */
  toolCalls?: { name: string; input?: unknown; id?: string }[];
  /**
   * `input` leaves out cached tokens, and 'cap' is all that the request allowed.
   * The default is 10 in and 5 out; null reports none (Anthropic: zeros). `beside` is thinking that a chat API has only
   * in its total, as xAI's does: github.com/sonami-tech/omni-llm-provider/issues/49
   */
  usage?: { input?: number; output?: number | 'cap'; cacheRead?: number; cacheWrite?: number; beside?: number } | null;
  /** With 'none' the stream closes in good order, but without its final events. */
  finish?: 'stop' | 'length' | 'content-filter' | 'none';
  /** The finish reason in the provider's own word. */
  rawFinish?: string;
  /** Streams text, whatever the request's cap, until the client hangs up or 20 MB are out. */
  endless?: boolean;

  /** An error in place of the stream: the provider's own of that kind, or any response. */
  error?: MockError | Omit<Failure, 'message'>;
  /** Seconds, or a date. It goes in Retry-After, but in RetryInfo for Google's limits. */
  retryAfter?: number | string;
  /** Never answers, not even with headers. */
  silent?: boolean;
  /** Goes silent after this many chunks. */
  silentAfter?: number;
  /** Drops the connection after this many chunks. */
  breakAfter?: number;
  /** Sends an error event after this many chunks: `streamError`, or else 'server'. */
  errorAfter?: number;
  streamError?: StreamError;
  /** Waits for this before answering, or after `holdAfter` chunks. */
  hold?: Promise<unknown>;
  holdAfter?: number;
}

export interface MockOptions {
  /** The model's context. A token is four characters of system, tools or messages; an image or a document is 1,000. */
  contextTokens?: number;
  /** Reports counted tokens in place of 10 in and 5 out. */
  countUsage?: boolean;
  /** One more rule. What it returns is the message of the provider's ordinary 400. */
  refuse?: (body: any) => string | undefined;
  /** With false, a model that takes no images. */
  vision?: boolean;
  /** An OpenAI organization for which nothing is stored. */
  zeroRetention?: boolean;
  /** In place of the provider's own limit on the size of a request. */
  maxRequestBytes?: number;
}

/** What one mock remembers of its replies. */
export interface Memory {
  /** For each signature or encrypted text that it gave out, what that may come back with. */
  signed: Map<string, any[]>;
  /** OpenAI's stored items, each with the id of the reasoning item that led to it. */
  items: Map<string, { item: any; reasoningId?: string }>;
}

/** One request, and what is known when it is answered. */
export interface Exchange {
  body: any;
  modelId: string;
  key: string;
  view: View;
  tokens: number;
  memory: Memory;
  options: MockOptions;
}

export interface Failure {
  status: number;
  headers?: Record<string, string>;
  /** A string goes out as it is. */
  body: object | string;
  message: string;
}

/** What is wrong with a request, first things first. A string is the message of the provider's ordinary 400. */
export type Faults = Iterable<string | Failure>;

export type Bytes = string | Uint8Array;

export interface Stream {
  start: Bytes;
  chunks: Bytes[];
  end: Bytes;
  /** The event that breaks the stream off with this failure. */
  failWith(failure: Failure, kind: StreamError): Bytes;
}

export interface Wire {
  modelId: string;
  /** Imports the provider's package, and gives its function that makes a provider. */
  load(): Promise<(settings: { baseURL: string; apiKey: string }) => any>;
  /** The provider's method that makes the model, if not `languageModel`. */
  method?: string;
  /** The endpoint. Its group is the model's id, where the body has none. */
  path: RegExp;
  /** If not Authorization. */
  keyHeader?: string;
  /** If not server-sent events. */
  contentType?: string;

  read(body: any, memory: Memory): Reading;
  faults(exchange: Exchange): Faults;
  /** The provider's ordinary 400. */
  invalid(message: string): Failure;
  errors(exchange: Exchange, retryAfter?: number | string): Record<Exclude<MockError, 'context-overflow'>, Failure>;
  noVision(modelId: string): Failure;
  requestLimit?: { bytes: number; failure: Failure };
  overflow(sizes: { input: number; cap: number; limit: number }): Failure;
  /** Whether the output cap must fit in the context too. */
  countsCap?: boolean;
  /** For a server that drops what does not fit: how many tokens it keeps. */
  truncate?(exchange: Exchange, limit: number): number;

  callId(name: string, position: number, exchange: Exchange): string;
  stream(reply: FullReply, exchange: Exchange): Stream;
}
