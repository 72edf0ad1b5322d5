// The call that replaces a transcript's older steps by a summary.
import { jsonBytes } from '../../workflows/protocol/text.ts';
import type { AgentOptions } from '../agent.ts';
import { type Form, type StepEntry, textOfReply } from '../../transcripts/entries.ts';
import { charsOf, compacted, isReply, type Item, noteAt, startOfLastSteps, tokensOfFiles } from '../items.ts';
import { leastCharsOf } from './shaping/shorten.ts';
import type { Answered } from './stream.ts';

const SUMMARISE =
  'Summarise the conversation so far, for yourself to go on from. Keep the task, every fact and result that you still need, and what is left to do. Call no tool.';

/** The steps to keep, if it is time to summarise the ones before them. `tokens` is the size of the `items`. */
export function compactionDue(
  { atTokens, keepSteps = 2 }: NonNullable<AgentOptions['compaction']>,
  { items, tokens, isJustCompacted }: { items: Item[]; tokens: number; isJustCompacted: boolean },
  { maxChars = Infinity }: Form,
): number | undefined {
  const isDue = isJustCompacted ? leastCharsOf(items) > maxChars : tokens >= atTokens || charsOf(items) > maxChars;
  if (!isDue) return undefined;
  const older = items.slice(0, startOfLastSteps(items, keepSteps));
  if (!older.some(isReply)) return undefined;
  // If the older steps do not fit the context either, they are summarised a part at a time.
  let chars = SUMMARISE.length;
  const overflow = older.findIndex((item) => (chars += leastCharsOf([item])) > maxChars);
  if (overflow < 0) return keepSteps;
  const summarised = Math.max(1, older.slice(0, overflow + 1).filter(isReply).length - 1);
  return Math.max(keepSteps, items.filter(isReply).length - summarised);
}

export function askForSummary(items: Item[], keepSteps: number): Item[] {
  return [...items.slice(0, startOfLastSteps(items, keepSteps)), noteAt(-1, SUMMARISE)];
}

/** Null for an empty or cut-off summary, which would lose the conversation. */
export function summaryEntry(
  { reply, finishReason, usage }: Answered,
  items: Item[],
  keepSteps: number,
  baseBytes: number,
): Omit<StepEntry, 'before'> | null {
  const summary = { text: textOfReply(reply).toWellFormed(), keepSteps };
  if (!summary.text.trim() || ['length', 'content-filter'].includes(finishReason)) return null;
  const kept = compacted(items, summary);
  const size =
    baseBytes + jsonBytes(kept.map(({ message }) => message)) + tokensOfFiles(kept.flatMap(({ files }) => files));
  return { summary, outcome: { kind: 'compacted', usage, size } };
}
