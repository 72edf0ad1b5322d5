import {
  isJSONRPCRequest,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type JSONRPCMessage,
  type JSONRPCRequest,
  type RequestId,
} from '@modelcontextprotocol/client';
import { patientFetch } from '../patient-fetch.ts';
import type { McpEndpoint } from './config.ts';
import { isConnectFailure, lostReply, MAX_MESSAGE_BYTES, NotDelivered, oversizedReply } from './faults.ts';

const GOODBYE_TIMEOUT_MS = 1_000;
/** For a session that the server no longer knows, the protocol says 404, and many servers say 400. */
const EXPIRED_STATUSES = [400, 404];

type SendOptions = Parameters<StreamableHTTPClientTransport['send']>[1];

/** Streamable HTTP on which a call has no time limit but its own, and every request ends in a reply or an error. */
export class HttpTransport extends StreamableHTTPClientTransport {
  /** Before the 2026 protocol, the client leaves the response of a cancelled call open, and servers never end it. */
  readonly #openCalls = new Map<unknown, AbortController>();

  constructor({ url, headers }: Extract<McpEndpoint, { url: string }>) {
    super(new URL(url), { requestInit: { headers }, fetch: (to, init) => this.#fetch(to, init) });
    // The client calls this handler before its own.
    this.onmessage = (message) => void ('method' in message || this.#openCalls.delete(message.id));
  }

  override async send(message: JSONRPCMessage | JSONRPCMessage[], options?: SendOptions): Promise<void> {
    if (Array.isArray(message)) return super.send(message, options);
    if (isJSONRPCRequest(message)) return this.#request(message, options);
    if ('method' in message && message.method === 'notifications/cancelled') {
      this.#openCalls.get(message.params?.requestId)?.abort();
      this.#openCalls.delete(message.params?.requestId);
    }
    return super.send(message, options);
  }

  /** Lets the server free the session, and closes. */
  async leave(): Promise<void> {
    const giveUp = setTimeout(() => void this.close(), GOODBYE_TIMEOUT_MS);
    await this.terminateSession().catch(() => {});
    clearTimeout(giveUp);
    await this.close();
  }

  async #request(request: JSONRPCRequest, options: SendOptions): Promise<void> {
    const { id, method, params } = request;
    if (method === 'tools/call' && !options?.requestSignal) this.#openCalls.set(id, new AbortController());
    try {
      await super.send(request, {
        // The client would wait for ever on a stream that ended with no reply. It ignores this after a real reply.
        onRequestStreamEnd: () => this.onmessage?.(lostReply(id)),
        ...options,
        requestSignal: options?.requestSignal ?? this.#openCalls.get(id)?.signal,
      });
    } catch (error) {
      this.#openCalls.delete(id);
      // This continues a call whose first round did arrive.
      if (params?.requestState !== undefined) throw error;
      if (isConnectFailure(error)) throw new NotDelivered('unsent', error);
      const isExpired = this.sessionId && error instanceof SdkHttpError && EXPIRED_STATUSES.includes(error.status);
      throw isExpired ? new NotDelivered('expired', error) : error;
    }
  }

  async #fetch(url: string | URL, init?: RequestInit): Promise<Response> {
    const response = await patientFetch(url, init);
    if (!response.body) return response;
    let bytes = 0;
    const limit = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, stream) => {
        if ((bytes += chunk.length) <= MAX_MESSAGE_BYTES) return stream.enqueue(chunk);
        const { id } = JSON.parse(typeof init?.body === 'string' ? init.body : '{}') as { id?: RequestId };
        if (id !== undefined) this.onmessage?.(oversizedReply(id));
        stream.error(new Error('the response is too large'));
      },
    });
    return new Response(response.body.pipeThrough(limit), response);
  }
}
