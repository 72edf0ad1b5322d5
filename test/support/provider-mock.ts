import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { anthropic } from './provider-mock/anthropic.ts';
import { bedrock } from './provider-mock/bedrock.ts';
import type { Exchange, Memory, MockOptions, MockReply, Wire } from './provider-mock/dialect.ts';
import { google } from './provider-mock/google.ts';
import { mistral } from './provider-mock/mistral.ts';
import { ollama } from './provider-mock/ollama.ts';
import { openaiChat } from './provider-mock/openai-chat.ts';
import { openaiResponses } from './provider-mock/openai-responses.ts';
import { openrouter } from './provider-mock/openrouter.ts';
import { play, sendFailure } from './provider-mock/play.ts';
import { refusalOf } from './provider-mock/refusal.ts';
import { randomId } from './provider-mock/values.ts';
import { countTokens, type View, viewOf } from './provider-mock/view.ts';
import { vllm } from './provider-mock/vllm.ts';

export type { MockOptions, MockReply };

const WIRES = {
  'openai-responses': openaiResponses,
  'openai-chat': openaiChat,
  anthropic,
  google,
  bedrock,
  vllm,
  ollama,
  mistral,
  openrouter,
} satisfies Record<string, Wire>;

export type Dialect = keyof typeof WIRES;
export const DIALECTS = Object.keys(WIRES) as Dialect[];

export interface MockRequest {
  body: any;
  headers: IncomingHttpHeaders;
  modelId: string;
  /** What the request says, in no dialect. */
  view: View;
  /** Its size by the mock's count. */
  tokens: number;
  receivedAt: number;
  /** The provider's words, if it would have refused the request for its content or size. That uses up no reply. */
  rejected?: string;
  /** How many characters of an `endless` reply have been written. */
  streamed: number;
  /** Whether the client hung up before the reply ended. */
  aborted: boolean;
  /** Settles when the exchange is over, however it ended. */
  ended: Promise<unknown>;
}

/** A string stands for `{ text }`. `index` counts the requests that were accepted. */
export type MockScript =
  (MockReply | string)[] | ((request: MockRequest, index: number) => MockReply | string | Promise<MockReply | string>);

/**
 * A provider on loopback for the real AI SDK packages to talk to. It streams, and is as strict as the real one.
 * Each rule names its source. One marked "from memory" has not been checked against any, nor has its wording.
 */
export async function startProviderMock(dialect: Dialect, script: MockScript, options: MockOptions = {}) {
  const wire: Wire = WIRES[dialect];
  const connect = await wire.load();
  const apiKey = `sk-mock-${randomId(24)}`;
  const requests: MockRequest[] = [];
  const memory: Memory = { signed: new Map(), items: new Map() };
  let accepted = 0;

  const server = createServer(async (incoming, response) => {
    const { headers } = incoming;
    try {
      const raw = await buffer(incoming);
      const body = JSON.parse(raw.toString());
      const path = wire.path.exec(decodeURIComponent(incoming.url!));
      if (!path || !(path[1] || body.stream)) throw new Error('only streaming requests are served');
      const modelId = path[1] ?? body.model;
      const reading = wire.read(body, memory);
      const [view, tokens] = [viewOf(reading), countTokens(reading)];
      const key = String(headers[wire.keyHeader ?? 'authorization']).replace('Bearer ', '');
      const exchange: Exchange = { body, modelId, key, view, tokens, memory, options: mock.options };
      const refusal = refusalOf(wire, exchange, raw.length);

      const request: MockRequest = {
        body,
        headers,
        modelId,
        view,
        tokens,
        receivedAt: Date.now(),
        rejected: refusal?.message,
        streamed: 0,
        aborted: false,
        ended: once(response, 'close'),
      };
      let isBrokenByUs = false;
      response.prependListener('close', () => (request.aborted = !response.writableEnded && !isBrokenByUs));
      requests.push(request);
      server.emit('recorded');

      if (key !== apiKey) return sendFailure(response, wire.errors(exchange).auth);
      if (refusal) return sendFailure(response, refusal);

      const index = accepted++;
      const next = typeof script === 'function' ? await script(request, index) : script[index];
      if (next === undefined) throw new Error(`the script has no reply ${index + 1}`);
      await play(typeof next === 'string' ? { text: next } : next, wire, exchange, response, {
        onBreak: () => (isBrokenByUs = true),
        onEndless: (chars) => (request.streamed += chars),
        onUsage({ prompt, output }) {
          const { billed } = mock;
          mock.billed = {
            input: billed.input + prompt,
            output: billed.output + output,
            total: billed.total + prompt + output,
          };
        },
      });
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendFailure(response, wire.invalid(`Provider mock: ${error}`));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;

  function modelOf(modelId = wire.modelId, key = apiKey) {
    // Given no key, a package would look for credentials elsewhere.
    if (!key.trim()) throw new Error('Provider mock: the key must not be blank');
    const provider = connect({ baseURL: url, apiKey: key });
    return provider[wire.method ?? 'languageModel'](modelId);
  }

  const mock = {
    model: modelOf(),
    modelOf,
    /** The package's provider object, for its provider-defined tools. */
    provider: connect({ baseURL: url, apiKey }),
    url,
    apiKey,
    /** Read anew for each request. */
    options,
    requests,
    /** The usage of the replies that were streamed to their end. `input` includes cached tokens. */
    billed: { input: 0, output: 0, total: 0 },
    /** Drops the items that OpenAI's Responses API has stored, as it does after 30 days. */
    forget: () => memory.items.clear(),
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
  return mock;
}

export type ProviderMock = Awaited<ReturnType<typeof startProviderMock>>;
