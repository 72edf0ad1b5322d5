// Puts files back in their messages as the AI SDK's parts, for a model or a reader.
import type { ModelMessage, ToolResultPart } from 'ai';
import { LRUCache } from 'lru-cache';
import { type FileRef, notShown, type Part, unstoredBytesOf } from './files.ts';
import type { TreeStore } from './tree-store.ts';

/** An errand's messages go through Temporal's history and a tool's are a copy, so there a larger file stays a line of text. */
export const READER_FILE_BYTES = 1024 * 1024;

/** Each step of a conversation sends its files again. */
const cache = new LRUCache<string, string>({ maxSize: 64 * 1024 * 1024, sizeCalculation: ({ length }) => length + 1 });

export interface FileDataOptions {
  maxBytes?: number;
  /** Uses the part that version 7 of the AI SDK has for a file in a tool's output. */
  isTagged?: boolean;
  /** Bedrock has rules of its own for a document's name, and its package makes one up that keeps them. */
  isNameless?: boolean;
}

async function base64Of(store: TreeStore, file: FileRef): Promise<string | undefined> {
  if (!file.id) return unstoredBytesOf(file)?.toString('base64');
  const key = `${store.scope.run} ${file.id}`;
  if (cache.has(key)) return cache.get(key);
  const bytes = await store.file(file.id);
  const base64 = bytes && Buffer.from(bytes).toString('base64');
  if (base64 !== undefined) cache.set(key, base64);
  return base64;
}

async function sdkPart(store: TreeStore, part: Part, isInOutput: boolean, options: FileDataOptions): Promise<object> {
  const { file, providerOptions } = part;
  if (!file) return part;
  const { mediaType, name: filename, link } = file;
  if (file.bytes > (options.maxBytes ?? Infinity)) return { type: 'text', text: part.text };
  if (link) return isInOutput ? link : { type: 'file', data: new URL(link.url ?? ''), mediaType };
  const data = await base64Of(store, file);
  if (data === undefined) return notShown(file, 'the store no longer has it');
  const fields = { data, mediaType, ...(providerOptions && { providerOptions }) };
  const named = { ...fields, ...(filename && !options.isNameless && { filename }) };
  if (!isInOutput) return { type: 'file', ...named };
  if (options.isTagged) return { type: 'file', ...named, data: { type: 'data', data } };
  return mediaType.startsWith('image/') ? { type: 'image-data', ...fields } : { type: 'file-data', ...named };
}

/** The text parts of a message, those in its results included. */
export function textPartsOf({ content }: ModelMessage): Part[] {
  if (typeof content === 'string') return [];
  return content.flatMap((part) => {
    if (part.type === 'text') return part;
    const isContent = part.type === 'tool-result' && part.output.type === 'content' && Array.isArray(part.output.value);
    return isContent ? (part.output as { value: Part[] }).value.filter((each) => each?.type === 'text') : [];
  });
}

/** A token is at least a byte, and the JSON covers the message's framing. */
export function tokenBoundOf(message: ModelMessage, json = JSON.stringify(message)): number {
  const ofFiles = textPartsOf(message).reduce((total, { file }) => total + (file?.tokens ?? 0), 0);
  return Buffer.byteLength(json) + ofFiles;
}

export async function withFileData(
  store: TreeStore,
  messages: ModelMessage[],
  options: FileDataOptions,
): Promise<ModelMessage[]> {
  async function filled(part: { type: string }, isInOutput: boolean): Promise<object> {
    if (part.type === 'text') return sdkPart(store, part as Part, isInOutput, options);
    const { output } = part as Partial<ToolResultPart>;
    if (output?.type !== 'content') return part;
    return { ...part, output: { ...output, value: await Promise.all(output.value.map((each) => filled(each, true))) } };
  }
  const result: ModelMessage[] = [];
  for (const message of messages) {
    const parts = textPartsOf(message).some(({ file }) => file) ? (message.content as { type: string }[]) : undefined;
    const content = parts && (await Promise.all(parts.map((part) => filled(part, false))));
    result.push(content ? ({ ...message, content } as ModelMessage) : message);
  }
  return result;
}
