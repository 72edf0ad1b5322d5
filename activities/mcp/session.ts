import {
  Client,
  isJSONRPCRequest,
  ProtocolError,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type CallToolResult,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { jsonSchema, type Schema } from 'ai';
import type { McpEndpoint } from './config.ts';
import { redactors, type Redact } from './secrets.ts';

/** Long enough for npx to fetch a server on its first start. */
const SETUP_TIMEOUT_MS = 60_000;
/** The client has no way to turn its timeout off; this is the longest that a timer takes. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const GOODBYE_TIMEOUT_MS = 1_000;
const STDERR_KEPT_CHARS = 64 * 1024;
const DETAIL_CHARS = 1_000;
const STREAM_ENDED = 'the connection was lost before the reply';

export interface ListedTool {
  name: string;
  description?: string;
  inputSchema: Schema<unknown>;
}

/** One connection to one server, from its start to its loss. This module is loaded only where MCP is used. */
export class Session {
  /** Once lost, a session takes no new work, and closes when its open calls have ended. */
  isLost = false;
  readonly redact: Redact;
  readonly #redactDiagnostic: Redact;
  readonly #client = new Client({ name: 'coppice', version: '1' });
  readonly #transport: Transport;
  readonly #ready: Promise<void>;
  readonly #onClosed: () => void;
  #closing?: Promise<void>;
  #tools?: Promise<ListedTool[]>;
  #openRequests = 0;
  #stderr = '';

  constructor(endpoint: McpEndpoint, onClosed: () => void) {
    ({ result: this.redact, diagnostic: this.#redactDiagnostic } = redactors(endpoint));
    this.#onClosed = onClosed;
    this.#transport = 'url' in endpoint ? httpTransport(endpoint) : this.#stdioTransport(endpoint);
    this.#client.onclose = () => void this.close();
    this.#client.setNotificationHandler('notifications/tools/list_changed', () => (this.#tools = undefined));
    this.#ready = this.#client.connect(this.#transport, { timeout: SETUP_TIMEOUT_MS });
    this.#ready.catch(() => this.close());
  }

  tools(): Promise<ListedTool[]> {
    this.#tools ??= this.#request(() =>
      this.#client.listTools(undefined, { timeout: SETUP_TIMEOUT_MS, cacheMode: 'refresh' }),
    ).then(
      ({ tools }) => tools.map((tool) => toListedTool(tool, this.redact)),
      (error: unknown) => {
        this.#tools = undefined;
        throw error;
      },
    );
    return this.#tools;
  }

  call(name: string, input: unknown, signal?: AbortSignal): Promise<CallToolResult> {
    const params = { name, arguments: input as Record<string, unknown> };
    return this.#request(() => this.#client.callTool(params, { signal, timeout: NO_TIMEOUT_MS }), signal);
  }

  /** Whether the server turned a request away, unread, because it no longer knows this session. */
  isExpiredBy(error: unknown): boolean {
    // The protocol says 404; many servers say 400.
    const isRefused = error instanceof SdkHttpError && [400, 404].includes(error.status);
    return isRefused && this.#transport.sessionId !== undefined;
  }

  /** What went wrong, in words that are safe to store. */
  explain(error: unknown): string {
    const messages = error instanceof SdkHttpError ? [`HTTP ${error.status}`] : [];
    for (let link = error as Error | undefined; link && messages.length < 4; link = link.cause as Error | undefined) {
      messages.push(link.message || ((link as NodeJS.ErrnoException).code ?? ''));
    }
    // Cut after redacting, or half a secret would stay.
    const cause = this.#redactDiagnostic(messages.filter(Boolean).join(': ')).slice(0, DETAIL_CHARS);
    const stderr = this.isLost ? this.#redactDiagnostic(this.#stderr).trim().slice(-DETAIL_CHARS) : '';
    return stderr ? `${cause}. Its last output: ${stderr}` : cause;
  }

  close(): Promise<void> {
    this.isLost = true;
    // Deferred, since closing the transport calls back into this method.
    this.#closing ??= Promise.resolve().then(async () => {
      if (this.#transport instanceof StreamableHTTPClientTransport) {
        const giveUp = setTimeout(() => void this.#transport.close(), GOODBYE_TIMEOUT_MS);
        await this.#transport.terminateSession().catch(() => {});
        clearTimeout(giveUp);
      }
      await this.#transport.close();
      this.#onClosed();
    });
    return this.#closing;
  }

  async #request<T>(send: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    this.#openRequests++;
    try {
      await this.#ready;
      return await send();
    } catch (error) {
      const serverAnswered = error instanceof ProtocolError && !error.message.includes(STREAM_ENDED);
      if (!serverAnswered && !signal?.aborted) this.isLost = true;
      throw error;
    } finally {
      if (--this.#openRequests === 0 && this.isLost) void this.close();
    }
  }

  #stdioTransport(endpoint: Extract<McpEndpoint, { command: string }>): Transport {
    // Inherited, the server's stderr would put whatever it prints in the worker's log.
    const transport = new StdioClientTransport({ ...endpoint, stderr: 'pipe' });
    const decoder = new TextDecoder();
    transport.stderr?.on('data', (chunk: Buffer) => {
      this.#stderr = (this.#stderr + decoder.decode(chunk, { stream: true })).slice(-STDERR_KEPT_CHARS);
    });
    return transport;
  }
}

function httpTransport({ url, headers }: Extract<McpEndpoint, { url: string }>): Transport {
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
  const send = transport.send.bind(transport);
  // The client would wait for ever on a stream that ended with no reply. It ignores this error after a real reply.
  transport.send = (message, options) => {
    if (Array.isArray(message) || !isJSONRPCRequest(message)) return send(message, options);
    const onRequestStreamEnd = (): void =>
      transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error: { code: -32000, message: STREAM_ENDED } });
    return send(message, { onRequestStreamEnd, ...options });
  };
  return transport;
}

function toListedTool({ name, title, description = title, inputSchema }: Tool, redact: Redact): ListedTool {
  // OpenAI refuses an object schema without `properties`.
  const json = JSON.stringify({ properties: {}, ...inputSchema });
  const schema = JSON.parse(json, (_, value: unknown) => (typeof value === 'string' ? redact(value) : value)) as object;
  let problemWith: ((input: unknown) => string | undefined) | undefined;
  return {
    name,
    description: description && redact(description),
    inputSchema: jsonSchema(schema, {
      validate(value) {
        const problem = (problemWith ??= compile(schema))(value);
        return problem === undefined ? { success: true, value } : { success: false, error: new Error(problem) };
      },
    }),
  };
}

function compile(schema: object): (input: unknown) => string | undefined {
  try {
    const validate = new AjvJsonSchemaValidator().getValidator(schema);
    return (input) => validate(input).errorMessage;
  } catch {
    // The server checks its input too, so a schema that we cannot compile need not cost the tool.
    return () => undefined;
  }
}
