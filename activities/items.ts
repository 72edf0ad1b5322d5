// The messages of a conversation, each with what a request needs to know of it. They are measured once.
import type { ModelMessage, ToolResultPart } from 'ai';
import type { Source, ToolOutput } from '../transcripts/entries.ts';
import { textPartsOf } from '../transcripts/file-data.ts';
import { type FileRef, toPart } from '../transcripts/files.ts';
import { noticeLinesOf } from '../transcripts/notices.ts';
import { filesOf, textOfOutput } from '../transcripts/output-text.ts';
import { orderly } from './tools/outputs.ts';
import { isPlainObject } from '../transcripts/values.ts';

export const CHARS_PER_TOKEN = 4;

export type MessagePart = Exclude<ModelMessage['content'], string>[number];

export interface Item {
  message: ModelMessage;
  /** Its place in the whole transcript, which compaction does not change. A summary has -1. */
  position: number;
  /** Of its text, calls and results, with a file counted by its estimate. */
  chars: number;
  /** The same for each of its results or notices. */
  resultChars: number[];
  files: FileRef[];
  callIds: string[];
  /** All its parts are ordinary, so shaping need not look at them again for each request. */
  isOrdinary: boolean;
  /** Who made a reply. */
  source?: Source;
}

export const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);
export const charsOf = (items: Item[]): number => items.reduce((total, { chars }) => total + chars, 0);
export const tokensOfFiles = (files: FileRef[]): number => sum(files.map(({ tokens }) => tokens));
export const isReply = ({ message }: Item): boolean => message.role === 'assistant';

export function partsOfMessage({ content }: ModelMessage): MessagePart[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content;
}

export function charsOfOutput(output: ToolOutput): number {
  return textOfOutput(output).length + CHARS_PER_TOKEN * tokensOfFiles(filesOf(output));
}

/** A text, a call of ours or a result of ours that every provider takes as it is. */
function isOrdinary(part: MessagePart, { role }: ModelMessage): boolean {
  if (part.type === 'text') return /\S/.test(part.text);
  if (part.type === 'tool-call') return !part.providerExecuted && isPlainObject(part.input);
  if (part.type !== 'tool-result' || role !== 'tool' || part.output.type === 'content') return false;
  return part.output.type.endsWith('json') || /\S/.test(textOfOutput(part.output));
}

export function itemOf(message: ModelMessage, position: number, source?: Source): Item {
  const item: Item = { message, position, chars: 0, resultChars: [], files: [], callIds: [], isOrdinary: true, source };
  for (const part of partsOfMessage(message)) {
    item.isOrdinary &&= isOrdinary(part, message);
    if (part.type === 'tool-call') item.callIds.push(part.toolCallId);
    if (part.type === 'tool-result') item.resultChars.push(charsOfOutput(part.output));
    else if (part.type === 'tool-call') item.chars += part.toolName.length + JSON.stringify(part.input ?? {}).length;
    else if (part.type === 'text') item.chars += part.text.length + CHARS_PER_TOKEN * tokensOfPart(part);
  }
  item.chars += sum(item.resultChars);
  for (const line of noticeLinesOf(message)) item.resultChars.push(line.length);
  item.files = textPartsOf(message).flatMap(({ file }) => file ?? []);
  return item;
}

const tokensOfPart = (part: object): number => (part as { file?: FileRef }).file?.tokens ?? 0;

export function withParts(item: Item, content: MessagePart[], source = item.source): Item {
  return itemOf({ ...item.message, content } as ModelMessage, item.position, source);
}

/** A message of ours, in the place of `position`. */
export const noteAt = (position: number, content: string): Item => itemOf({ role: 'user', content }, position);

export function mapResults(item: Item, map: (result: ToolResultPart) => ToolOutput): MessagePart[] {
  return partsOfMessage(item.message).map((part) =>
    part.type === 'tool-result' ? { ...part, output: map(part) } : part,
  );
}

/** 0.1.0 stored files inside their messages, and a tool's output unchecked. */
export async function upToDate(message: ModelMessage): Promise<ModelMessage> {
  if (typeof message.content === 'string') return message;
  const content: MessagePart[] = [];
  for (const part of message.content) {
    if (part.type === 'tool-result') content.push({ ...part, output: await orderly(part.output) });
    else content.push(part.type === 'file' ? await toPart(part) : part);
  }
  return { ...message, content } as ModelMessage;
}

/** Where the last `keepSteps` replies start. A cut there never parts a call from its result. */
export function startOfLastSteps(items: Item[], keepSteps: number): number {
  const replies = items.flatMap((item, index) => (isReply(item) ? [index] : []));
  if (keepSteps > 0) return replies.at(-keepSteps) ?? 0;
  // A prompt that the model has not answered yet is kept word for word.
  return items.findLastIndex(({ message }) => message.role !== 'user') + 1;
}

export function compacted(items: Item[], { text, keepSteps }: { text: string; keepSteps: number }): Item[] {
  const summary = noteAt(-1, `The conversation so far was replaced by this summary of it, which you wrote:\n\n${text}`);
  return [summary, ...items.slice(startOfLastSteps(items, keepSteps))];
}
