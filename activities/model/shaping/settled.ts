// Most requests begin with the whole of the one before. Where that needed no shaping, it is not gone through again.
import type { ModelMessage } from 'ai';
import type { Form } from '../../../transcripts/entries.ts';
import { charsOf, type Item } from '../../items.ts';
import type { Target } from '../dialects.ts';

/** The start of a conversation, which one model is sent just as it is stored. */
export interface Settled {
  messages: ModelMessage[];
  chars: number;
}

export const NOTHING_SETTLED: Settled = { messages: [], chars: 0 };

/** The last request that needed no shaping, by its first message, so that it goes when the conversation does. */
const known = new WeakMap<Item, Settled & { maker: string; items: Item[] }>();

/** In the other cases, what becomes of a message depends on all the rest. */
export const canSettle = ({ dialect }: Target, { maxChars }: Form, isInWords: boolean): boolean =>
  !isInWords && maxChars === undefined && !dialect.bindsReasoning && !dialect.namesCallIds;

export function settledStartOf(items: Item[], { maker }: Target): Settled {
  const last = items[0] && known.get(items[0]);
  return last?.maker === maker && last.items.every((item, index) => item === items[index]) ? last : NOTHING_SETTLED;
}

/** `items` and `messages` are those of the whole request, which began with `start`. */
export function settle(start: Settled, items: Item[], messages: ModelMessage[], { maker }: Target): void {
  const from = start.messages.length;
  const added = items.slice(from);
  const isUntouched = ({ message, isOrdinary, files }: Item, index: number): boolean =>
    isOrdinary && files.length === 0 && message === messages[from + index];
  if (!items[0] || messages.length !== items.length || !added.every(isUntouched)) return;
  // The last message is shaped again, since the order of roles is mended between it and the next.
  const chars = start.chars + charsOf(added.slice(0, -1));
  known.set(items[0], { maker, items: [...items], messages: messages.slice(0, -1), chars });
}
