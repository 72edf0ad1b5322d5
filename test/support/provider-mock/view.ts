import type { Media } from './media.ts';

const TOKENS_PER_FILE = 1000;

/** A request, in no dialect. */
export interface View {
  system: string;
  tools: { name: string; schema?: any }[];
  /** Whether the request allows no call: it forbids them, or offers no tools. */
  toolsOff: boolean;
  outputCap?: number;
  /** The text of all messages, call inputs and results, in order, a line for each. */
  text: string;
  callIds: string[];
  /** The texts, signatures and encrypted contents of the reasoning that was sent back. */
  reasoning: string[];
  /** Images and documents, with their size in bytes. */
  media: { mediaType: string; bytes: number }[];
}

/** What a dialect collects from a body, in order. */
export class Reading {
  system: string[] = [];
  tools: { name: string; description?: string; schema?: any }[] = [];
  forbidsCalls = false;
  outputCap?: number;
  texts: string[] = [];
  callIds: string[] = [];
  reasoning: (string | undefined)[] = [];
  media: Media[] = [];

  addCall(id: string | undefined, input: unknown) {
    if (id !== undefined) this.callIds.push(id);
    this.addText(input);
  }

  addText(value: unknown) {
    if (value !== undefined && value !== '') this.texts.push(typeof value === 'string' ? value : JSON.stringify(value));
  }
}

export function viewOf({ system, tools, forbidsCalls, outputCap, texts, callIds, reasoning, media }: Reading): View {
  return {
    system: system.join('\n'),
    tools: tools.map(({ name, schema }) => ({ name, schema })),
    toolsOff: forbidsCalls || tools.length === 0,
    outputCap,
    text: texts.join('\n'),
    callIds,
    reasoning: reasoning.filter((each): each is string => Boolean(each)),
    media: media.map(({ mediaType, base64 }) => ({ mediaType, bytes: Buffer.byteLength(base64 ?? '', 'base64') })),
  };
}

export function countTokens({ system, tools, texts, media }: Reading) {
  const declared = tools.flatMap(({ name, description, schema }) => [name, description, JSON.stringify(schema)]);
  return tokensIn([...system, ...declared, ...texts]) + media.length * TOKENS_PER_FILE;
}

export function tokensIn(texts: (string | undefined)[]) {
  return Math.ceil(texts.reduce((chars, text) => chars + (text?.length ?? 0), 0) / 4);
}
