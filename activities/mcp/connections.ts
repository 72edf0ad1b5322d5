import type { Schema } from 'ai';
import { untilAborted } from '../abort.ts';
import type { McpServerConfig } from './config.ts';
import { toolName } from './names.ts';
import { textOf, toModelOutput, toOutput, type ModelOutput } from './output.ts';
import type { ListedTool, Session } from './session.ts';

/** A server's tool in the shape of an AI SDK tool. */
export interface McpTool {
  description?: string;
  inputSchema: Schema<unknown>;
  needsApproval: boolean;
  idempotent: boolean;
  timeoutMs?: number;
  /** Throws when the tool reports an error or the server is lost. It has no timeout but `abortSignal`. */
  execute(input: unknown, options: { abortSignal?: AbortSignal }): Promise<unknown>;
  toModelOutput(options: { output: unknown }): ModelOutput;
}

/** An optional server that is down. */
export interface LeftOutServer {
  server: string;
  /** Safe to store: it holds no secret. */
  cause: string;
  /** Whether the model may know one of this server's tools by that name. */
  mayOwn(toolName: string): boolean;
}

export interface McpTools {
  tools: Record<string, McpTool>;
  leftOut: LeftOutServer[];
}

/** A worker's connections: opened on first use, shared by agents, and opened again after a loss. */
export class McpConnections {
  readonly #byEndpoint = new Map<string, Session>();
  /** Lost sessions too, which may still be finishing calls. */
  readonly #open = new Set<Session>();
  #isClosed = false;

  /** The servers' allowed tools, under names that differ from those in `taken`. Cheap once connected. */
  async tools(servers: McpServerConfig[], taken: string[], signal?: AbortSignal): Promise<McpTools> {
    const listings = await Promise.all(
      servers.map(async (server) => {
        const listed = await this.#use(server, signal, (session) => session.tools());
        return allowedTools(server, listed).map((tool) => ({ server, tool }));
      }),
    );
    const used = new Set(taken);
    const tools: Record<string, McpTool> = {};
    for (const { server, tool } of listings.flat()) {
      const name = toolName(server.name, tool.name, used);
      used.add(name);
      tools[name] = this.#toTool(server, tool);
    }
    return { tools, leftOut: [] };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#open].map((session) => session.close()));
  }

  #toTool(server: McpServerConfig, { name, description, inputSchema }: ListedTool): McpTool {
    return {
      description,
      inputSchema,
      needsApproval: covers(server.needsApproval, name),
      idempotent: covers(server.idempotent, name),
      timeoutMs: server.timeoutMs,
      toModelOutput,
      execute: async (input, { abortSignal }) => {
        const { isError, output } = await this.#use(server, abortSignal, async (session) => {
          const result = await session.call(name, input, abortSignal);
          return { isError: result.isError, output: toOutput(result, session.redact) };
        });
        if (isError) throw new Error(textOf(output));
        return output;
      },
    };
  }

  async #use<T>(
    server: McpServerConfig,
    signal: AbortSignal | undefined,
    work: (session: Session) => Promise<T>,
  ): Promise<T> {
    const { Session } = await import('./session.ts');
    const key = JSON.stringify(server.endpoint);
    for (let isRetry = false; ; isRetry = true) {
      signal?.throwIfAborted();
      if (this.#isClosed) throw new Error(`${label(server)} is closed: the worker is shutting down`);
      let session = this.#byEndpoint.get(key);
      if (!session || session.isLost) {
        const opened: Session = new Session(server.endpoint, () => this.#open.delete(opened));
        this.#open.add(opened);
        this.#byEndpoint.set(key, opened);
        session = opened;
      }
      try {
        // Other callers may share the work, so an abort only stops the waiting.
        const working = work(session);
        return await (signal ? untilAborted(signal, () => working) : working);
      } catch (error) {
        // The client reports an abort as a timeout.
        signal?.throwIfAborted();
        if (!isRetry && session.isExpiredBy(error)) continue;
        // eslint-disable-next-line preserve-caught-error -- the cause may hold a secret
        throw new Error(`${label(server)} failed: ${session.explain(error)}`);
      }
    }
  }
}

/** Sorted, so that a server's order changes neither names nor the provider's prompt cache. */
function allowedTools(server: McpServerConfig, listed: ListedTool[]): ListedTool[] {
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  for (const option of ['tools', 'needsApproval', 'idempotent'] as const) {
    const names = server[option];
    const unknown = Array.isArray(names) ? names.find((name) => !byName.has(name)) : undefined;
    if (unknown === undefined) continue;
    throw new Error(
      `${label(server)} has no tool ${JSON.stringify(unknown)}, which its "${option}" option names. ` +
        `It has ${JSON.stringify([...byName.keys()].sort())}`,
    );
  }
  return [...byName.values()]
    .filter(({ name }) => covers(server.tools ?? true, name) && !covers(server.disabledTools, name))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

function covers(option: boolean | string[] | undefined, tool: string): boolean {
  return Array.isArray(option) ? option.includes(tool) : option === true;
}

function label(server: McpServerConfig): string {
  return `MCP server ${JSON.stringify(server.name)}`;
}
