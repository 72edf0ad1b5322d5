// Brings a request down to the size that its model was found to take.
import type { Form, ToolOutput } from '../../../transcripts/entries.ts';
import {
  CHARS_PER_TOKEN,
  charsOf,
  charsOfOutput,
  isReply,
  type Item,
  mapResults,
  type MessagePart,
  noteAt,
  partsOfMessage,
  sum,
  withParts,
} from '../../items.ts';
import { noticeLinesOf, shortenedLine } from '../../../transcripts/notices.ts';
import { partsOf, textOfOutput } from '../../../transcripts/output-text.ts';
import { withText } from '../../tools/outputs.ts';

/** No result is made shorter than this. */
export const LEAST_CHARS = 256;
const NOTICE_CHARS = 100;

const charsAt = (sizes: number[], level: number): number => sum(sizes.map((size) => Math.min(size, level)));
const resultCharsOf = (items: Item[]): number[] => items.flatMap(({ resultChars }) => resultChars);

/** The size of the messages with every result as short as it can be. */
export function leastCharsOf(items: Item[]): number {
  const sizes = resultCharsOf(items);
  return charsOf(items) - sum(sizes) + charsAt(sizes, LEAST_CHARS);
}

/** The greatest size to which results can be cut so that they fit in `room`. */
function levelFor(sizes: number[], room: number): number {
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(room / (sizes.length - index));
    if (size > share) return Math.max(LEAST_CHARS, share);
    room -= size;
  }
  return Infinity;
}

/** Keeps the start and the end, where a log has its verdict. */
function cutText(text: string, room: number): string {
  const tail = Math.floor(room / 4);
  const notice = `\n[Shortened to fit the context: ${text.length - room} of ${text.length} characters are left out here.]\n`;
  return (text.slice(0, room - tail) + notice + text.slice(-tail)).toWellFormed();
}

/** Keeps the files that fit beside the text. */
function cutTo(output: ToolOutput, level: number): ToolOutput {
  if (charsOfOutput(output) <= level) return output;
  const text = textOfOutput(output);
  const forText = Math.min(text.length, level / 2);
  let room = level - NOTICE_CHARS;
  const files = partsOf(output).filter(({ file }) => {
    const chars = CHARS_PER_TOKEN * (file?.tokens ?? Infinity);
    if (chars > room - forText) return false;
    room -= chars;
    return true;
  });
  if (text.length <= room) return withText(output, `${text}\n[Files are left out to fit the context.]`, files);
  return withText(output, cutText(text, room), files);
}

/** Cuts prompts, replies and the arguments of calls as well as results. */
export function abridge(items: Item[], level: number | undefined): Item[] {
  if (level === undefined) return items;
  const room = level - NOTICE_CHARS;
  const cut = (part: MessagePart): MessagePart => {
    if (part.type === 'tool-result') return { ...part, output: cutTo(part.output, level) };
    if (part.type === 'text' && part.text.length > level) return { ...part, text: cutText(part.text, room) };
    if (part.type !== 'tool-call') return part;
    const json = JSON.stringify(part.input ?? {});
    return json.length > level ? { ...part, input: cutText(json, room) } : part;
  };
  return items.map((item) => (item.chars > level ? withParts(item, partsOfMessage(item.message).map(cut)) : item));
}

function shortened(item: Item, level: number): Item {
  if (item.resultChars.every((chars) => chars <= level)) return item;
  const lines = new Set(noticeLinesOf(item.message));
  const cutNotice = (part: MessagePart): MessagePart =>
    part.type === 'text' && lines.has(part.text) ? { ...part, text: shortenedLine(part.text, level) } : part;
  if (lines.size > 0) return withParts(item, partsOfMessage(item.message).map(cutNotice));
  const content = mapResults(item, ({ output }) => cutTo(output, level));
  // A provider takes the results of its own tools back only as they were, so this reply becomes nobody's.
  return withParts(item, content, { model: undefined });
}

/** What the model is to reply to stays, and so does the first prompt if it is short. */
function dropOldest(items: Item[], maxChars: number, freshFrom: number): Item[] {
  const fresh = items.slice(freshFrom);
  const wanted =
    leastCharsOf(items.slice(0, freshFrom)) + Math.max(leastCharsOf(fresh), Math.min(charsOf(fresh), maxChars / 2));
  // In large portions, so that the start of the request stays the same for the provider's cache.
  const portion = Math.max(1, maxChars / 4);
  let excess = Math.ceil((wanted + NOTICE_CHARS - maxChars) / portion) * portion;
  const lastOfUser = items.findLastIndex(({ message }) => message.role === 'user');
  // A notice comes in the user's role, but does not say what is wanted.
  const lastPrompt = items.findLastIndex(({ message }) => message.role === 'user' && !noticeLinesOf(message).length);
  const endsInResults = items[freshFrom]?.message.role === 'tool';
  let end = endsInResults ? freshFrom - 1 : freshFrom;
  // Calls cannot be shortened. If the last reply's never fit, a later prompt is answered without them.
  if (endsInResults && lastOfUser > freshFrom && leastCharsOf(items.slice(end)) > maxChars) end = freshFrom + 1;
  const kept: Item[] = [];
  let index = 0;
  // A reply takes its results with it.
  for (let item; (item = items[index]) && index < end && (excess > 0 || item.message.role === 'tool'); index++) {
    if (index === lastPrompt || (index === 0 && item.chars <= portion)) kept.push(item);
    else excess -= leastCharsOf([item]);
  }
  if (kept.length === index) return items;
  const note = noteAt(-1, '(Earlier messages are left out here, to fit the context.)');
  return [
    ...kept.filter((item) => item === items[0]),
    note,
    ...kept.filter((item) => item !== items[0]),
    ...items.slice(index),
  ];
}

const freshFromOf = (items: Item[]): number => items.findLastIndex(isReply) + 1;

export function shorten(given: Item[], { maxChars, dropsOldest }: Form, model: string, warnings: string[]): Item[] {
  if (maxChars === undefined || charsOf(given) <= maxChars) return given;
  const items = dropsOldest ? dropOldest(given, maxChars, freshFromOf(given)) : given;
  if (items !== given)
    warnings.push(
      `the oldest messages were left out to fit the context of ${model}; set the agent's compaction option`,
    );

  // The model has read the older results once, so they give way first, up to half of the room.
  const freshFrom = freshFromOf(items);
  const [old, fresh] = [resultCharsOf(items.slice(0, freshFrom)), resultCharsOf(items.slice(freshFrom))];
  const room = maxChars - (charsOf(items) - sum(old) - sum(fresh));
  const forOld = Math.max(charsAt(old, LEAST_CHARS), Math.min(sum(old), room / 2));
  const freshLevel = levelFor(fresh, room - forOld);
  // A power of two changes seldom, which keeps the provider's cache.
  const oldLevel = 2 ** Math.floor(Math.log2(levelFor(old, room - charsAt(fresh, freshLevel))));
  const result = items.map((item, index) => shortened(item, index < freshFrom ? oldLevel : freshLevel));
  if (result.some((item, index) => item !== items[index]))
    warnings.push(`tool results were shortened to fit the context of ${model}`);
  return result;
}
