import { z } from 'zod';
import { readServerFile, type ServerFile } from './server-file.ts';

/** What an agent may do with a server's tools. Lists hold the server's own names for them. */
interface McpPolicy {
  /** The only tools that the agent sees. By default it sees all. */
  tools?: string[];
  /** Whether a call waits for approval: for every tool, or for those listed. */
  needsApproval?: boolean | string[];
  /** Whether a call is safe to repeat after a crash or a lost connection: for every tool, or for those listed. */
  idempotent?: boolean | string[];
  timeoutMs?: number;
  /** Whether the agent goes on without this server, with a warning, while it is down. */
  optional?: boolean;
}

/** A program to start, a streamable HTTP address, or the server of the same name in an `mcpServers` file. */
export type McpServer = McpPolicy &
  (
    | { command: string; args?: string[]; env?: Record<string, string | undefined>; cwd?: string }
    | { url: string; headers?: Record<string, string> }
    | { file: string }
  );

/** Servers by name, or the path of an `mcpServers` JSON file to use all of its servers. */
export type McpOption = Record<string, McpServer> | string;

export type McpEndpoint =
  | { command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { url: string; headers: Record<string, string> };

/** A checked server. `endpoint` holds secrets, so it never leaves the worker. */
export interface McpServerConfig extends McpPolicy {
  name: string;
  endpoint: McpEndpoint;
  /** Tools that the user switched off in another host. */
  disabledTools?: string[];
  /** From a function of `ctx`. There may be any number of such servers, so their connections close when idle. */
  perCall?: true;
}

const names = z.array(z.string(), 'expected a list of tool names');
const allOrNames = z.union([z.boolean(), names], 'expected true, false or a list of tool names');
const policy = {
  tools: names.optional(),
  needsApproval: allOrNames.optional(),
  idempotent: allOrNames.optional(),
  timeoutMs: z.number().positive().optional(),
  optional: z.boolean('expected true or false').optional(),
};

const address = z
  .url({ protocol: /^https?$/, error: 'expected an http:// or https:// address', abort: true })
  .refine((url) => !new URL(url).username && !new URL(url).password, 'put credentials in an Authorization header');
// Node and fetch quote the value when they refuse one, so such values must not reach them.
const argument = z.string().regex(/^[^\0]*$/, 'must not hold a NUL character');
const headerValue = z
  .string()
  .trim()
  .regex(/^[\t -~\x80-\xff]*$/, 'must be one line of Latin-1 text');
const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/);

const stdioServer = z.strictObject({
  command: argument.min(1),
  args: z.array(argument).default([]),
  env: z.record(z.string(), argument.optional()).default({}),
  cwd: argument.optional(),
  ...policy,
});
const httpServer = z.strictObject({
  url: address,
  headers: z
    .record(z.string(), headerValue)
    .refine(
      (headers) => Object.keys(headers).every((name) => headerName.safeParse(name).success),
      'has an illegal name',
    )
    .default({}),
  ...policy,
});
const fileServer = z.strictObject({ file: z.string().min(1), ...policy });

/**
 * Checks an agent's `mcp` option and reads the files that it names. Errors never quote a value.
 * `perCall` says that a function of `ctx` returned the option.
 */
export function readMcpOption(option: McpOption | undefined, { perCall = false } = {}): McpServerConfig[] {
  const servers = option == null ? [] : serversOf(option, perCall);
  return perCall ? servers.map((server) => ({ ...server, perCall })) : servers;
}

function serversOf(option: McpOption, perCall: boolean): McpServerConfig[] {
  if (typeof option === 'string') {
    const file = readServerFile(option, perCall);
    return file.enabled.map((name) => fromFile(option, name, file));
  }
  if (typeof option !== 'object' || Array.isArray(option)) {
    throw new Error('mcp must be an object of servers by name, or the path of an mcpServers JSON file');
  }
  return Object.entries(option).map(([name, server]) => {
    const where = `MCP server ${JSON.stringify(name)}`;
    if (typeof server !== 'object' || server === null || !('file' in server)) return toConfig(name, server, where);
    const { file, ...given } = parse(fileServer, server, where);
    return { ...fromFile(file, name, readServerFile(file, perCall)), ...withoutUndefined(given) };
  });
}

function fromFile(path: string, name: string, file: ServerFile): McpServerConfig {
  const where = `MCP server ${JSON.stringify(name)} in ${path}`;
  const { server, disabledTools } = file.entry(name, where);
  return { ...toConfig(name, server, where), ...(disabledTools.length > 0 && { disabledTools }) };
}

function toConfig(name: string, server: unknown, where: string): McpServerConfig {
  if (typeof server !== 'object' || server === null || 'command' in server === 'url' in server) {
    throw new Error(`${where}: expected an object with either "command" or "url"`);
  }
  if ('url' in server) {
    const { url, headers, ...rest } = parse(httpServer, server, where);
    return { name, endpoint: { url, headers }, ...rest };
  }
  const { command, args, env, cwd, ...rest } = parse(stdioServer, server, where);
  return { name, endpoint: { command, args, env: withoutUndefined(env), ...(cwd && { cwd }) }, ...rest };
}

function parse<Schema extends z.ZodObject>(schema: Schema, server: unknown, where: string): z.output<Schema> {
  const parsed = schema.safeParse(server);
  if (parsed.success) return parsed.data;
  const causes = parsed.error.issues.map((issue) =>
    issue.code === 'unrecognized_keys'
      ? `unknown option ${JSON.stringify(issue.keys[0])} (the options are ${Object.keys(schema.shape).join(', ')})`
      : `${issue.path.join('.')}: ${issue.message}`,
  );
  throw new Error(`${where}: ${causes.join('; ')}`);
}

function withoutUndefined<T extends object>(object: T): { [Key in keyof T]: Exclude<T[Key], undefined> } {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as never;
}
