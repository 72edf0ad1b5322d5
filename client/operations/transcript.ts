// A handle's conversation, whole or a page at a time.
import type { ModelMessage } from 'ai';
import { noSuchMessage, readPlaced, type TranscriptMessage } from '../../transcripts/pages.ts';
import type { Queries } from '../../workflows/protocol/queries.ts';
import { refusal } from '../errors.ts';
import { query } from '../transport/query.ts';
import type { Target } from '../transport/target.ts';
import { fromStore, requireStore } from './from-store.ts';
import { storedPositionOf, storedRunOf } from './in-store.ts';
import { checkOptions } from './input.ts';
import { readMessages } from './read.ts';
import { explained, inspect } from './survey.ts';

const DEFAULT_PAGE = 30;
export const LARGEST_PAGE = 1_000;

export interface MessagesOptions {
  /** The id of a message. The page ends just before it. Default: the end of the conversation. */
  before?: string;
  /** The most messages in the page, up to 1,000. Default: 30. */
  limit?: number;
}

/** Null if the handle ended before it had a state. */
export async function positionOf(target: Target): Promise<Queries['coppice.transcript'][1] | null> {
  const run = await storedRunOf(target);
  const stored = run && (await storedPositionOf({ ...target, run }));
  if (stored) return { ...stored, run };
  const asked = inspect(target, (signal) => query(target, 'coppice.transcript', undefined, signal));
  return (await explained(target, asked)).answer;
}

export async function transcript(target: Target): Promise<ModelMessage[]> {
  const end = await positionOf(target);
  return end ? readMessages({ ...target, run: end.run }, end, null) : [];
}

export async function messages(target: Target, options: MessagesOptions): Promise<TranscriptMessage[]> {
  checkOptions('messages', options, ['before', 'limit']);
  const { before, limit = DEFAULT_PAGE } = options;
  if (!Number.isInteger(limit) || limit < 1 || limit > LARGEST_PAGE)
    throw refusal({ error: `messages: limit: expected a whole number from 1 to ${LARGEST_PAGE}` });
  if (before !== undefined && typeof before !== 'string')
    throw refusal({ error: "messages: before: expected a message's id, as text" });
  requireStore(target.link, 'messages');
  const end = await positionOf(target);
  if (!end) return [];
  const page = await fromStore({ ...target, run: end.run }, (store) =>
    readPlaced(store, target.handle, end, { before, limit, withFiles: true }),
  );
  if (page) return page.map(({ placeId, pageId, isOwn, stretch, ...message }) => message);
  throw refusal({ error: `messages: before: ${noSuchMessage(target.handle, before ?? '')}` });
}
