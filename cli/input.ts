// Turns arguments and standard input into checked values, before any server is started.
import { randomBytes } from 'node:crypto';
import { InvalidArgumentError } from 'commander';
import { LIMITS } from '../workflows/protocol/limits.ts';
import { ENDS_LIKE_A_HANDLE, ROOT } from '../workflows/protocol/names.ts';
import { messageOf } from '../workflows/protocol/text.ts';
import { parseTreeId, parseVerb, type Parsed } from '../workflows/protocol/verbs.ts';
import { UsageError } from './exit.ts';

export interface Target {
  tree: string;
  handle: string;
}

export const mintId = (prefix: string): string => `${prefix}-${randomBytes(4).toString('hex')}`;

export function checked<T>(parsed: Parsed<T>): T {
  if (!parsed.ok) throw new UsageError(parsed.error);
  return parsed.value;
}

/** A handle goes by its workflow id, as in the Web UI: `ticket-17/support.1`. A tree's id names its root. */
export function targetOf(id: string): Target {
  let tree = id;
  while (ENDS_LIKE_A_HANDLE.test(tree)) tree = tree.replace(ENDS_LIKE_A_HANDLE, '');
  return { tree: checked(parseTreeId(tree)), handle: ROOT + id.slice(tree.length) };
}

export function treeOf(id: string): string {
  const { tree, handle } = targetOf(id);
  if (handle !== ROOT) throw new UsageError(`${id} is a handle, and this command takes a whole tree: ${tree}`);
  return tree;
}

export function turnArgument(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Expected a whole number from 1 up.');
  return Number(text);
}

export function jsonArgument(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}. Quote JSON for the shell, as in '{"name":1}'.`);
  }
}

export function secondsArgument(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text) || Number(text) === 0) {
    throw new InvalidArgumentError('Expected a number of seconds above 0, such as 30.');
  }
  return Number(text);
}

export function dateArgument(text: string): Date {
  if (parseVerb('wake', { at: text }).ok) return new Date(text);
  throw new InvalidArgumentError('Expected a valid date with its time and zone, such as 2030-01-31T09:00:00Z.');
}

/** The argument, or standard input if that is `-` or missing. */
export async function textOf(what: string, argument: string | undefined): Promise<string> {
  const piped = argument === '-' || (argument === undefined && !process.stdin.isTTY);
  const text = piped ? await readStandardInput() : argument;
  if (!text?.trim()) throw new UsageError(`The ${what} is empty. Give it as an argument or on standard input.`);
  return text;
}

async function readStandardInput(): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > LIMITS.promptBytes) {
      throw new UsageError(`Standard input is over the limit of ${LIMITS.promptBytes} bytes (promptBytes).`);
    }
  }
  return decoded(Buffer.concat(chunks));
}

/** Reads no further ahead than it is asked. */
export async function* linesOfStandardInput(): AsyncGenerator<string> {
  let rest = Buffer.alloc(0);
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    rest = Buffer.concat([rest, chunk]);
    for (let end; (end = rest.indexOf('\n')) >= 0; rest = rest.subarray(end + 1))
      yield decoded(rest.subarray(0, end)).replace(/\r$/, '');
    if (rest.length > LIMITS.promptBytes) {
      throw new UsageError(`A line of standard input is over the limit of ${LIMITS.promptBytes} bytes (promptBytes).`);
    }
  }
  if (rest.length > 0) yield decoded(rest);
}

function decoded(bytes: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UsageError('Standard input is not UTF-8 text. Save it as UTF-8 and try again.');
  }
}
