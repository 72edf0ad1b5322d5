import type { Schema } from 'ai';
import { untilAborted } from '../abort.ts';
import { callTool } from './call.ts';
import type { McpServerConfig } from './config.ts';
import { Fault, McpServerError } from './error.ts';
import { LIMITS, type Limits } from './limits.ts';
import type { ListedTool } from './listed-tool.ts';
import { mayOwn, toolName } from './names.ts';
import { toModelOutput, type ModelOutput } from './output.ts';
import { Pool } from './pool.ts';

/** A server's tool in the shape of an AI SDK tool. */
export interface McpTool {
  description?: string;
  inputSchema: Schema<unknown>;
  needsApproval: boolean;
  idempotent: boolean;
  timeoutMs?: number;
  /**
   * Throws when the tool reports an error or the server is lost. It has made every retry that is safe, so its errors
   * are never retryable. It has no timeout but `abortSignal`.
   */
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

/** Turns servers into tools, over connections that all of a worker's agents share. */
export class McpConnections {
  readonly #pool: Pool;
  readonly #retryMs: number;

  constructor(changes: Partial<Limits> = {}) {
    const limits = { ...LIMITS, ...changes };
    this.#pool = new Pool(limits);
    this.#retryMs = limits.retryMs;
  }

  /**
   * The servers' allowed tools, under names that differ from those in `taken`. Cheap once connected.
   * Throws an `McpServerError` for a server that fails and is not optional.
   */
  async tools(servers: McpServerConfig[], taken: string[], signal?: AbortSignal): Promise<McpTools> {
    const listAll = (): Promise<Listing[]> => Promise.all(servers.map((server) => this.#list(server)));
    // Other callers may share the work, so an abort only stops the waiting.
    const listings = await (signal ? untilAborted(signal, listAll) : listAll());
    const used = new Set(taken);
    const result: McpTools = { tools: {}, leftOut: [] };
    for (const { server, tools, cause } of listings) {
      if (cause !== undefined) {
        result.leftOut.push({ server: server.name, cause, mayOwn: (name) => mayOwn(server.name, name) });
      }
      for (const tool of tools) {
        const name = toolName(server.name, tool.name, used);
        used.add(name);
        result.tools[name] = this.#toTool(server, tool);
      }
    }
    return result;
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  async #list(server: McpServerConfig): Promise<Listing> {
    try {
      return { server, tools: allowedTools(server, await this.#pool.list(server)) };
    } catch (thrown) {
      const error =
        thrown instanceof Fault
          ? new McpServerError(server.name, `failed: ${thrown.message}`, thrown.kind.isPassing)
          : thrown;
      if (!server.optional || !(error instanceof McpServerError)) throw error;
      return { server, tools: [], cause: thrown instanceof Fault ? thrown.message : error.message };
    }
  }

  #toTool(server: McpServerConfig, { name, description, inputSchema }: ListedTool): McpTool {
    const idempotent = covers(server.idempotent, name);
    return {
      description,
      inputSchema,
      needsApproval: covers(server.needsApproval, name),
      idempotent,
      timeoutMs: server.timeoutMs,
      toModelOutput,
      execute: (input, { abortSignal: signal }) =>
        callTool(this.#pool, { server, name, input, idempotent, retryMs: this.#retryMs, signal }),
    };
  }
}

interface Listing {
  server: McpServerConfig;
  tools: ListedTool[];
  /** Why the server is left out. */
  cause?: string;
}

/** Sorted, so that a server's order changes neither names nor the provider's prompt cache. */
function allowedTools(server: McpServerConfig, listed: ListedTool[]): ListedTool[] {
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  for (const option of ['tools', 'needsApproval', 'idempotent'] as const) {
    const names = server[option];
    const unknown = Array.isArray(names) ? names.find((name) => !byName.has(name)) : undefined;
    if (unknown === undefined) continue;
    const problem =
      `has no tool ${JSON.stringify(unknown)}, which its "${option}" option names. ` +
      `It has ${JSON.stringify([...byName.keys()].sort())}`;
    throw new McpServerError(server.name, problem, false);
  }
  return [...byName.values()]
    .filter(({ name }) => covers(server.tools ?? true, name) && !covers(server.disabledTools, name))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

function covers(option: boolean | string[] | undefined, tool: string): boolean {
  return Array.isArray(option) ? option.includes(tool) : option === true;
}
