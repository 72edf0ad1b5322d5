import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, resolve, sep } from 'node:path';
import { parseEnv } from 'node:util';
import jsonc from 'jsonc-parser';

type Json = Record<string, unknown>;

/** Another host's list of servers. An entry is translated on demand, so one that nobody uses cannot fail. */
export interface ServerFile {
  enabled: string[];
  entry(name: string, where: string): { server: Json; disabledTools: string[] };
}

const POLICY_KEYS = ['tools', 'needsApproval', 'idempotent', 'timeoutMs', 'optional'];
const DENY_LISTS = ['disabledTools', 'excludeTools'];
const ENDPOINT_KEYS = ['command', 'args', 'env', 'cwd', 'url', 'headers'];
/** Other hosts' keys that resemble ours and are no mistake. */
const FOREIGN_KEYS = ['autoApprove', 'alwaysAllow', 'timeout', 'options', 'includeTools', ...DENY_LISTS];

/** `isComputed` keeps `path` out of errors until it has proved to be one: a function may return a secret by mistake. */
export function readServerFile(path: string, isComputed: boolean): ServerFile {
  const absolute = resolve(path.replace(/^~(?=[/\\])/, homedir));
  const root = parseJsonc(
    readText(absolute, isComputed ? 'The MCP file that the mcp function names' : `MCP file ${path}`),
    path,
  );
  const servers = isObject(root) && (root.mcpServers ?? root.servers ?? (isObject(root.mcp) && root.mcp.servers));
  if (!isObject(root) || !isObject(servers)) {
    throw new Error(`MCP file ${path}: expected an object of servers by name under "mcpServers" or "servers"`);
  }
  const misplaced = POLICY_KEYS.find((key) => key in root && !isObject(root[key]));
  if (misplaced) throw new Error(`MCP file ${path}: "${misplaced}" belongs inside a server's entry`);

  const names = Object.keys(servers);
  return {
    enabled: names.filter((name) => !isDisabled(servers[name])),
    entry(name, where) {
      try {
        if (!names.includes(name)) throw new Error(`no such server; the file has ${JSON.stringify(names)}`);
        return translate(servers[name], workspaceOf(absolute));
      } catch (error) {
        throw new Error(`${where}: ${(error as Error).message}`, { cause: error });
      }
    },
  };
}

function readText(absolute: string, label: string, { fatal = true } = {}): string {
  try {
    return new TextDecoder('utf-8', { fatal }).decode(readFileSync(absolute));
  } catch (error) {
    // eslint-disable-next-line preserve-caught-error -- the cause quotes the path
    throw new Error(`${label} cannot be read as UTF-8 text: ${(error as NodeJS.ErrnoException).code}`);
  }
}

function parseJsonc(text: string, path: string): unknown {
  const errors: jsonc.ParseError[] = [];
  const root: unknown = jsonc.parse(text, errors, { allowTrailingComma: true });
  if (!errors[0]) return root;
  const line = text.slice(0, errors[0].offset).split(/\r\n?|\n/).length;
  const cause = jsonc.printParseErrorCode(errors[0].error);
  const hint = cause === 'InvalidEscapeCharacter' ? '; write each \\ of a path as \\\\' : '';
  throw new Error(`MCP file ${path} is not valid JSON: ${cause} on line ${line}${hint}`);
}

function translate(entry: unknown, workspace: string): ReturnType<ServerFile['entry']> {
  if (!isObject(entry)) throw new Error('expected an object with either "command" or "url"');
  if (isDisabled(entry)) throw new Error('the file marks it as disabled');
  const type = entry.type ?? entry.transportType ?? entry.transport;
  if (typeof type === 'string' && !/^(stdio|local|remote|http|streamable[-_]?http)$/i.test(type)) {
    throw new Error(`the transport ${JSON.stringify(type)} is not supported; use stdio or streamable HTTP`);
  }
  refuseMisspellings(entry);

  const given: Json = {
    ...entry,
    url: entry.url ?? entry.serverUrl ?? entry.httpUrl,
    tools: 'tools' in entry ? entry.tools : entry.includeTools,
  };
  const server: Json = {};
  // Hosts leave empty fields of the other transport behind.
  for (const key of given.url ? ['command', 'url', 'headers'] : ['command', 'args', 'env', 'cwd']) {
    if (given[key] != null && given[key] !== '') server[key] = expand(given[key], workspace);
  }
  for (const key of POLICY_KEYS) if (given[key] !== undefined) server[key] = given[key];
  if (Array.isArray(server.tools) && server.tools.includes('*')) delete server.tools;
  if (typeof entry.envFile === 'string' && !given.url) {
    const text = readText(resolve(workspace, expandText(entry.envFile, workspace)), 'its envFile', { fatal: false });
    server.env = { ...parseEnv(text), ...(server.env as Json) };
  }
  return { server, disabledTools: DENY_LISTS.flatMap((key) => entry[key] ?? []).map(String) };
}

/** Unknown keys belong to other hosts and are skipped, unless they look like an attempt to restrict the server. */
function refuseMisspellings(entry: Json): void {
  for (const key of Object.keys(entry)) {
    if ([...POLICY_KEYS, ...ENDPOINT_KEYS, ...FOREIGN_KEYS].includes(key)) continue;
    const plain = key.toLowerCase().replace(/[^a-z]/g, '');
    const isNear = [...POLICY_KEYS, 'disabled'].some((ours) => isWithinEdits(plain, ours.toLowerCase(), 2));
    if (key !== 'disabled' && key !== 'enabled' && (isNear || /approv|confirm|tools|allow|idempot/.test(plain))) {
      throw new Error(`unknown option ${JSON.stringify(key)} (did you mean ${POLICY_KEYS.join(', ')} or disabled?)`);
    }
  }
}

function isWithinEdits(a: string, b: string, edits: number): boolean {
  if (edits < 0) return false;
  if (!a || !b) return a.length + b.length <= edits;
  if (a[0] === b[0]) return isWithinEdits(a.slice(1), b.slice(1), edits);
  return (
    isWithinEdits(a.slice(1), b, edits - 1) ||
    isWithinEdits(a, b.slice(1), edits - 1) ||
    isWithinEdits(a.slice(1), b.slice(1), edits - 1)
  );
}

function expand(value: unknown, workspace: string): unknown {
  if (typeof value === 'string') return expandText(value, workspace);
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (Array.isArray(value)) return value.map((item) => expand(item, workspace));
  if (!isObject(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item, workspace)]));
}

function expandText(text: string, workspace: string): string {
  const editorVariables = new Map([
    ['workspaceFolder', workspace],
    ['workspaceFolderBasename', basename(workspace)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
  return text.replace(/\$\{([^}]*)\}/g, (_, inner: string) => {
    const [, name, fallback] = /^(?:env:)?(\w+|\/)(?::-(.*))?$/s.exec(inner) ?? [];
    if (!name) {
      const kind = /^(input|command|config|file):/.exec(inner)?.[0] ?? '';
      throw new Error(`\${${kind}…} cannot be filled in here; use \${NAME} and set that environment variable`);
    }
    const value = editorVariables.get(name) ?? process.env[name];
    if (fallback !== undefined) return value || fallback;
    if (value === undefined) throw new Error(`the environment variable ${name} is not set`);
    return value;
  });
}

/** Editors keep the file in a dot folder of the project, such as .vscode or .cursor. */
function workspaceOf(file: string): string {
  const folder = dirname(file);
  return /^\.(vscode|cursor|roo|gemini)$/.test(basename(folder)) ? dirname(folder) : folder;
}

function isDisabled(entry: unknown): boolean {
  return isObject(entry) && (String(entry.disabled) === 'true' || String(entry.enabled) === 'false');
}

function isObject(value: unknown): value is Json {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
