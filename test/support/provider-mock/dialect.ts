import type { IncomingHttpHeaders } from 'node:http';
import type { LanguageModel } from 'ai';

export type MockError = 'rate-limit' | 'quota' | 'auth' | 'server' | 'overloaded' | 'context-overflow';

/** One reply, in no dialect. A chunk is the reasoning, one piece of text or one tool call, in that order. */
export interface MockReply {
  /** Only the Anthropic dialect carries the signature. */
  reasoning?: { text: string; signature?: string };
  text?: string | string[];
  /** A string `input` goes out as it is, valid JSON or not. */
  toolCalls?: { name: string; input?: unknown; id?: string }[];
  /** `input` leaves out cached tokens. The default is 10 in and 5 out; null reports none (Anthropic: zeros). */
  usage?: { input: number; output: number; cacheRead?: number; cacheWrite?: number } | null;
  /** With 'none' the stream closes in good order, but without its final events. */
  finish?: 'stop' | 'length' | 'content-filter' | 'none';

  /** An HTTP error in place of the stream. */
  error?: MockError;
  /** The error's Retry-After header: seconds, or a date. */
  retryAfter?: number | string;
  /** Never answers, not even with headers. */
  silent?: boolean;
  /** Goes silent after this many chunks. */
  silentAfter?: number;
  /** Drops the connection after this many chunks. */
  breakAfter?: number;
  /** Sends an error event after this many chunks. */
  errorAfter?: number;
  /** Waits for this before answering, or after `holdAfter` chunks. */
  hold?: Promise<unknown>;
  holdAfter?: number;
}

export interface Wire {
  model(url: string, apiKey: string): Exclude<LanguageModel, string>;
  keyOf(headers: IncomingHttpHeaders): string;
  /** Why the provider would refuse this request. `signed` holds the reasoning sent so far, by signature. */
  faultIn(body: any, signed: Map<string, string>): string | undefined;
  stream(reply: MockReply, index: number): { start: string; chunks: string[]; end: string };
  /** `detail` is the key for 'auth' and the message for 'invalid'. */
  error(kind: MockError | 'invalid', detail: string): { status: number; body: object };
  errorEvent: string;
}

export const LEGAL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

export function withDefaults(reply: MockReply, index: number) {
  return {
    texts: [reply.text ?? []].flat(),
    calls: (reply.toolCalls ?? []).map(({ name, input = {}, id }, position) => {
      const text = typeof input === 'string' ? input : JSON.stringify(input);
      const half = Math.floor(text.length / 2);
      return { name, id: id ?? `call_${index}_${position}`, pieces: [text.slice(0, half), text.slice(half)] };
    }),
    usage: reply.usage === null ? null : { input: 10, output: 5, cacheRead: 0, cacheWrite: 0, ...reply.usage },
    finish: reply.finish ?? 'stop',
  };
}

export function isObject(value: unknown) {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function faultInToolNames(names: string[]) {
  const illegal = names.find((name) => !LEGAL_NAME.test(name));
  if (illegal !== undefined) return `tools: the name ${JSON.stringify(illegal)} does not match ${LEGAL_NAME}`;
  if (new Set(names).size < names.length) return 'tools: names must be unique';
}
