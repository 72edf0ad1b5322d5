import type { CallToolResult, Client, Transport } from '@modelcontextprotocol/client';
import { withTimeout } from '../abort.ts';
import type { McpEndpoint } from './config.ts';
import { Fault, type FaultKind } from './error.ts';
import { kindOf, wordsFor } from './faults.ts';
import { handshake } from './handshake.ts';
import { HttpTransport } from './http.ts';
import { toListedTool, type ListedTool } from './listed-tool.ts';
import { redactors, type Redact } from './secrets.ts';
import { StdioTransport } from './stdio.ts';

/** Long enough for npx to fetch a server on its first start. */
const SETUP_TIMEOUT_MS = 60_000;
const SUBSCRIBE_TIMEOUT_MS = 5_000;
/** The client has no way to turn its timeout off; this is the longest that a timer takes. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const DETAIL_CHARS = 1_000;
/** How a shell says that a command cannot be run, or was not found. */
const NO_COMMAND_EXIT_CODES = [126, 127];

/**
 * One connection to one server, from its start to its loss. Its requests fail with a `Fault`.
 * This module is loaded only where MCP is used.
 */
export class Session {
  /** Once lost, a session takes no new work, and closes when its open calls have ended. */
  isLost = false;
  readonly redact: Redact;
  readonly #redactDiagnostic: Redact;
  readonly #endpoint: McpEndpoint;
  readonly #listMaxAgeMs: number;
  readonly #onClosed: () => void;
  readonly #ready: Promise<Client>;
  readonly #stop = new AbortController();
  #transport?: HttpTransport | StdioTransport;
  #closing?: Promise<void>;
  #list?: { tools: Promise<ListedTool[]>; staleAt: number };
  #subscription?: Promise<void>;
  #openRequests = 0;

  constructor(endpoint: McpEndpoint, listMaxAgeMs: number, onClosed: () => void) {
    ({ result: this.redact, diagnostic: this.#redactDiagnostic } = redactors(endpoint));
    this.#endpoint = endpoint;
    // An HTTP server may be replaced, or have no way to announce a change. A program may be too busy to be asked.
    this.#listMaxAgeMs = 'url' in endpoint ? listMaxAgeMs : Infinity;
    this.#onClosed = onClosed;
    this.#ready = this.#connect();
    this.#ready.catch(() => {});
  }

  tools(): Promise<ListedTool[]> {
    if (this.#list && performance.now() < this.#list.staleAt) return this.#list.tools;
    const tools = this.#request(async (client) => {
      await (this.#subscription ??= this.#subscribe(client));
      const listed = await client.listTools(undefined, { timeout: SETUP_TIMEOUT_MS, cacheMode: 'refresh' });
      return listed.tools.map((tool) => toListedTool(tool, this.redact));
    });
    tools.catch(this.#forgetList);
    this.#list = { tools, staleAt: performance.now() + this.#listMaxAgeMs };
    return tools;
  }

  call(name: string, input: unknown, signal?: AbortSignal): Promise<CallToolResult> {
    const params = { name, arguments: input as Record<string, unknown> };
    return this.#request((client) => client.callTool(params, { signal, timeout: NO_TIMEOUT_MS }), signal);
  }

  close(): Promise<void> {
    this.isLost = true;
    // Deferred, since closing the transport calls back into this method.
    this.#closing ??= Promise.resolve().then(async () => {
      this.#stop.abort(new Error('the connection was closed'));
      await (this.#transport instanceof HttpTransport ? this.#transport.leave() : this.#transport?.close());
      this.#onClosed();
    });
    return this.#closing;
  }

  readonly #forgetList = (): void => (this.#list = undefined);

  async #connect(): Promise<Client> {
    try {
      const client = await withTimeout(this.#stop.signal, SETUP_TIMEOUT_MS, () =>
        handshake('url' in this.#endpoint, () => this.#newTransport(), SETUP_TIMEOUT_MS),
      );
      client.onclose = () => void this.close();
      client.setNotificationHandler('notifications/tools/list_changed', this.#forgetList);
      // A broken stream may have lost a notice, and is often the first sign that the server is down.
      if (this.#transport instanceof HttpTransport) this.#transport.onerror = this.#forgetList;
      return client;
    } catch (error) {
      // A program's exit code and last words are known only once it has ended.
      await this.close();
      const exitCode = this.#transport instanceof StdioTransport ? this.#transport.exitCode : undefined;
      const isPassing = kindOf(error).isPassing && !NO_COMMAND_EXIT_CODES.includes(exitCode ?? 0);
      throw this.#fault(error, { isPassing, delivery: 'unsent' });
    }
  }

  async #newTransport(): Promise<Transport> {
    await this.#transport?.close();
    this.#stop.signal.throwIfAborted();
    this.#transport = 'url' in this.#endpoint ? new HttpTransport(this.#endpoint) : new StdioTransport(this.#endpoint);
    return this.#transport;
  }

  /** In the 2026 protocol, a server announces changes only to a client that has asked. */
  async #subscribe(client: Client): Promise<void> {
    if (client.getProtocolEra() !== 'modern' || !client.getServerCapabilities()?.tools?.listChanged) return;
    try {
      const { closed } = await client.listen({ toolsListChanged: true }, { timeout: SUBSCRIBE_TIMEOUT_MS });
      void closed.then(() => (this.#subscription = this.#list = undefined));
    } catch {
      // The tools work without it. The next listing asks again.
      this.#subscription = undefined;
    }
  }

  async #request<T>(send: (client: Client) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const client = await this.#ready;
    if (this.#closing) throw new Fault('the connection was closed', { isPassing: true, delivery: 'unsent' });
    this.#openRequests++;
    try {
      return await send(client);
    } catch (error) {
      const kind = kindOf(error);
      if (kind.delivery !== 'answered' && !signal?.aborted) this.isLost = true;
      throw this.#fault(error, kind);
    } finally {
      if (--this.#openRequests === 0 && this.isLost) void this.close();
    }
  }

  #fault(error: unknown, kind: FaultKind): Fault {
    // Cut after redacting, or half a secret would stay.
    const cause = this.#redactDiagnostic(wordsFor(error)).slice(0, DETAIL_CHARS);
    const program = this.isLost && this.#transport instanceof StdioTransport ? this.#transport : undefined;
    const exit = (program?.exitCode ?? 0) > 0 ? ` (exit code ${program?.exitCode})` : '';
    const output = this.#redactDiagnostic(program?.lastOutput ?? '')
      .trim()
      .slice(-DETAIL_CHARS);
    return new Fault(`${cause}${exit}${output && `. Its last output: ${output}`}`, kind);
  }
}
