import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { serializeMessage, type JSONRPCMessage, type Transport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import type { McpEndpoint } from './config.ts';
import { NotDelivered } from './faults.ts';
import { MessageReader } from './message-reader.ts';
import { ProcessTree } from './process-tree.ts';

const STDERR_KEPT_CHARS = 64 * 1024;
/** A process that has left the group may hold the pipes for ever. */
const DRAIN_MS = 500;

type Program = Extract<McpEndpoint, { command: string }>;

/** Talks to a program. The client's own transport ends only the process that it started, which is often just `npx`. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what the program wrote to stderr. Inherited, that would put any secret in the worker's log. */
  lastOutput = '';
  readonly #program: Program;
  #tree?: ProcessTree;
  #drained?: Promise<unknown>;
  #closing?: Promise<void>;

  constructor(program: Program) {
    this.#program = program;
  }

  get exitCode(): number | undefined {
    return this.#tree?.root.exitCode ?? undefined;
  }

  async start(): Promise<void> {
    if (this.#closing) throw new Error('the connection is closed');
    const { command, args, env, cwd } = this.#program;
    this.#tree = new ProcessTree(command, args, { env: withDefaults(env), cwd });
    const { root } = this.#tree;
    await once(root, 'spawn');
    this.#drained = new Promise((resolve) => root.once('close', resolve));
    for (const event of ['exit', 'error']) root.on(event, () => void this.close());
    // A failed write is reported to its sender, and a failed read ends in the exit.
    for (const stream of [root.stdin, root.stdout, root.stderr]) stream.on('error', () => {});
    const reader = new MessageReader();
    root.stdout.on('data', (chunk: Buffer) => {
      for (const message of reader.read(chunk)) this.onmessage?.(message);
    });
    root.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.lastOutput = (this.lastOutput + text).slice(-STDERR_KEPT_CHARS);
    });
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve, reject) => {
      const input = this.#tree?.root.stdin;
      if (!input?.writable) return reject(new NotDelivered('unsent', new Error('the program has ended')));
      input.write(serializeMessage(message), (error?: NodeJS.ErrnoException | null) => {
        if (!error) resolve();
        // A server acts on a message only once it has the whole line.
        else reject(error.code === 'EPIPE' ? new NotDelivered('unsent', error) : error);
      });
    });
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    await this.#tree?.end();
    await Promise.race([this.#drained, sleep(DRAIN_MS, undefined, { ref: false })]);
    for (const stream of this.#tree?.root.stdio ?? []) stream?.destroy();
    this.onclose?.();
  }
}

function withDefaults(env: Record<string, string>): Record<string, string> {
  // On Windows, `Path` must replace `PATH`.
  const given = new Set(Object.keys(env).map((name) => (process.platform === 'win32' ? name.toUpperCase() : name)));
  const defaults = Object.entries(getDefaultEnvironment()).filter(([name]) => !given.has(name));
  return { ...Object.fromEntries(defaults), ...env };
}
