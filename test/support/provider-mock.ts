import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { anthropic } from './provider-mock/anthropic.ts';
import type { MockReply, Wire } from './provider-mock/dialect.ts';
import { openai } from './provider-mock/openai.ts';

export type { MockReply };
export const DIALECTS = ['vllm', 'anthropic'] as const;
export type Dialect = (typeof DIALECTS)[number];

export interface MockRequest {
  body: any;
  headers: IncomingHttpHeaders;
  receivedAt: number;
  /** Why it got a 400, if the real provider would have refused it. Such a request uses up no reply. */
  rejected?: string;
  /** Whether the client hung up before the reply ended. */
  aborted: boolean;
  /** Settles when the exchange is over, however it ended. */
  ended: Promise<unknown>;
}

/** A string stands for `{ text }`. `index` counts the requests that were accepted. */
export type MockScript =
  (MockReply | string)[] | ((request: MockRequest, index: number) => MockReply | string | Promise<MockReply | string>);

/** A provider on loopback for the real AI SDK packages to talk to. It streams, and is as strict as the real one. */
export async function startProviderMock(dialect: Dialect, script: MockScript) {
  const wire = { vllm: openai, anthropic }[dialect];
  const apiKey = 'sk-mock-4f9c2e7a1b8d6035';
  const requests: MockRequest[] = [];
  const signed = new Map<string, string>();
  let accepted = 0;

  const server = createServer(async (incoming, response) => {
    try {
      const body = await json(incoming);
      const ended = once(response, 'close');
      const request: MockRequest = { body, headers: incoming.headers, receivedAt: Date.now(), aborted: false, ended };
      let isBrokenByUs = false;
      response.prependListener('close', () => (request.aborted = !response.writableEnded && !isBrokenByUs));
      request.rejected = faultIn(body) ?? wire.faultIn(body, signed);
      requests.push(request);
      server.emit('recorded');

      const key = wire.keyOf(incoming.headers);
      if (key !== apiKey) return sendError(response, wire.error('auth', key));
      if (request.rejected) return sendError(response, wire.error('invalid', request.rejected));

      const index = accepted++;
      const next = typeof script === 'function' ? await script(request, index) : script[index];
      if (next === undefined) throw new Error(`the script has no reply ${index + 1}`);
      const reply = typeof next === 'string' ? { text: next } : next;
      if (reply.reasoning?.signature) signed.set(reply.reasoning.signature, reply.reasoning.text);
      if ((await play(reply, wire, response, index, key)) === 'break') {
        isBrokenByUs = true;
        response.destroy();
      }
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendError(response, wire.error('invalid', `Provider mock: ${error}`));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;

  return {
    model: wire.model(url, apiKey),
    url,
    apiKey,
    requests,
    /** Waits for the request of this number, counted from 1. */
    async received(count: number) {
      while (requests.length < count) await once(server, 'recorded');
      return requests[count - 1]!;
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

export type ProviderMock = Awaited<ReturnType<typeof startProviderMock>>;

async function play(reply: MockReply, wire: Wire, response: ServerResponse, index: number, key: string) {
  if (reply.holdAfter === undefined) await reply.hold;
  if (reply.silent) return;
  if (reply.error) {
    const headers = reply.retryAfter === undefined ? {} : { 'retry-after': String(reply.retryAfter) };
    return sendError(response, wire.error(reply.error, key), headers);
  }

  const write = (events: string) => new Promise((resolve) => response.write(events, resolve));
  const { start, chunks, end } = wire.stream(reply, index);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  await write(start);
  // A count past the last chunk means just before the end.
  const isAt = (count: number | undefined, sent: number) => Math.min(count ?? -1, chunks.length) === sent;
  for (let sent = 0; sent <= chunks.length; sent++) {
    if (isAt(reply.holdAfter, sent)) await reply.hold;
    if (isAt(reply.silentAfter, sent)) return;
    if (isAt(reply.breakAfter, sent)) return 'break';
    if (isAt(reply.errorAfter, sent)) return void response.end(wire.errorEvent);
    if (sent < chunks.length) await write(chunks[sent]!);
  }
  response.end(end);
}

function sendError(response: ServerResponse, { status, body }: ReturnType<Wire['error']>, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

function faultIn(body: any): string | undefined {
  if (hasLoneSurrogate(body)) return 'The request body is not valid JSON: lone surrogate in string';
  if (!body.messages?.length) return 'messages: at least one message is required';
  if (!body.stream) return 'Provider mock: only streaming requests are served';
}

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === 'string') return /\p{Surrogate}/u.test(value);
  return typeof value === 'object' && value !== null && Object.entries(value).flat().some(hasLoneSurrogate);
}
