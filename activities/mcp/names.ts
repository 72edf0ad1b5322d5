import { createHash } from 'node:crypto';

const MAX_NAME_CHARS = 64;
/** No `__` inside and no `_` at the end, so that the first `__` of a name always ends the server's part. */
const PLAIN_SERVER = /^[a-zA-Z](_?[a-zA-Z0-9-])*$/;

/**
 * The name under which the model sees a tool. A parked call is found by it after a restart, so it depends on the
 * server's and the tool's own names alone, unless it is taken.
 */
export function toolName(server: string, tool: string, taken: ReadonlySet<string>): string {
  const plain = `${server}__${tool}`;
  if (PLAIN_SERVER.test(server) && /^[\w-]+$/.test(tool) && plain.length <= MAX_NAME_CHARS && !taken.has(plain)) {
    return plain;
  }
  const readable = cleaned(server, tool);
  for (let attempt = 0; ; attempt++) {
    const hash = createHash('sha256').update(JSON.stringify([server, tool, attempt]));
    const suffix = `_${hash.digest('hex').slice(0, 8)}`;
    const name = readable.slice(0, MAX_NAME_CHARS - suffix.length) + suffix;
    if (!taken.has(name)) return name;
  }
}

/** Whether `toolName` can give that name to a tool of the server, whose list is not at hand. */
export function mayOwn(server: string, name: string): boolean {
  if (PLAIN_SERVER.test(server) && name.startsWith(`${server}__`)) return true;
  return name.startsWith(cleaned(server, '')) && /_[0-9a-f]{8}$/.test(name);
}

function cleaned(server: string, tool: string): string {
  return `${server.slice(0, 20)}__${tool}`.replace(/[^\w-]/g, '_').replace(/^(?![a-zA-Z])/, 'mcp_');
}
