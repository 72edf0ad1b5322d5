// A transcript in pages, from its end backwards. A page reads only the steps that it shows.
import type { ModelMessage } from 'ai';
import type { Stretch } from '../workflows/protocol/events.ts';
import type { Position, Unsaved } from '../workflows/protocol/jobs.ts';
import { preview } from '../workflows/protocol/text.ts';
import type { ModelUsage } from '../workflows/protocol/types.ts';
import { shownUsage } from '../workflows/protocol/usage.ts';
import type { StepEntry } from './entries.ts';
import { withFileData } from './file-data.ts';
import { messagesOf, promptMessage } from './messages.ts';
import type { TreeStore } from './tree-store.ts';

/** One message of a conversation, with what is known about it. */
export interface TranscriptMessage {
  /** For `before`. A message that is not stored yet gets its lasting id when it is. */
  id: string;
  /** An ISO 8601 time: when a reply was finished, or any other message went to the model. Null if it is not known. */
  at: string | null;
  message: ModelMessage;
  /** For a reply: the model that made it. */
  model?: string;
  /** For a reply: the tokens of the call that made it. Attempts that failed before it are not counted. */
  usage?: ModelUsage;
  /** For a reply: what that call cost, if its price is known. */
  usd?: number;
  /** The reply was interrupted, and this is the text that it had come to. */
  isPartial?: true;
}

/** With what a chat page needs besides. */
export interface PlacedMessage extends TranscriptMessage {
  /** The id that it had before it was stored. */
  placeId: string;
  /** What the page that sent it calls it. */
  pageId?: string;
  isOwn?: true;
  stretch?: Stretch;
}

/** A step of the chain, or with no `id`, what is not stored yet. */
interface Span {
  id?: string;
  prev: string | null;
  step: StepEntry;
}

interface Cut extends Span {
  isAtResults: boolean;
}

/** `root/a.1#7:2` is the third message of the entry `root/a.1#7`, and `root/a.1#7+2` the third to follow that entry. */
const MESSAGE_ID = /^((.*)#\d{1,15})([:+])(\d{1,9})$/;

/** Starts the ids of the entries that a handle began with. A random part follows, so only its readers know them. */
export const HISTORY_OWNER = '~history:';

/** Entries are numbered from 1. */
const startOf = (handle: string): string => `${handle}#0`;
const isMessage = (item: Unsaved): boolean => 'user' in item || item.results.some(Boolean);
const dateOf = (at: number | undefined): string | null => (at === undefined ? null : new Date(at).toISOString());

/** The places in a step that hold a message. The reply's is the one after `before`. */
function placesOf({ before, reply }: StepEntry): number[] {
  const places = before.flatMap((item, index) => (isMessage(item) ? index : []));
  return reply?.content.length ? [...places, before.length] : places;
}

async function spanAfter(store: TreeStore, { head, unsaved }: Position, prev: string | null): Promise<Span | null> {
  if (head === prev) return { prev, step: { before: unsaved } };
  const [first] = head === null ? [] : await store.links(head, prev);
  return first?.prev === prev ? first : null;
}

async function storedSpan(store: TreeStore, id: string): Promise<Span | null> {
  const link = await store.link(id);
  // Long prompts have entries with ids of the same shape.
  return link && 'before' in link.step ? link : null;
}

/** The part of its step that comes before a message, or null if the handle has no such message. */
async function spanBefore(store: TreeStore, handle: string, end: Position, id: string): Promise<Cut | null> {
  const [, entry = '', owner, relation, place] = MESSAGE_ID.exec(id) ?? [];
  if (owner !== handle && !owner?.startsWith(HISTORY_OWNER)) return null;
  const span = await (relation === ':'
    ? storedSpan(store, entry)
    : spanAfter(store, end, entry === startOf(handle) ? null : entry));
  if (!span || !placesOf(span.step).includes(Number(place))) return null;
  const { before, askedAt } = span.step;
  const isAtResults = 'results' in (before[Number(place)] ?? {});
  return { ...span, step: { before: before.slice(0, Number(place)), askedAt }, isAtResults };
}

export const noSuchMessage = (handle: string, id: string): string => `${handle} has no message "${preview(id, 80)}"`;

/** The part of its step that comes before a message, if a conversation can go on from there. */
export async function cutBefore(
  store: TreeStore,
  handle: string,
  end: Position,
  id: string,
): Promise<Span | { error: string }> {
  const cut = await spanBefore(store, handle, end, id);
  if (!cut) return { error: noSuchMessage(handle, id) };
  return cut.isAtResults ? { error: 'that would part calls from their results; name the reply that made them' } : cut;
}

function aboutReply({ outcome, source, isPartial }: StepEntry): Partial<TranscriptMessage> {
  if (!outcome) return isPartial ? { isPartial } : {};
  const { usageByModel, usdTotal: usd } = shownUsage(outcome.usage);
  const model = source?.model ?? Object.keys(usageByModel)[0];
  if (model === undefined) return {};
  return { model, usage: usageByModel[model], ...(usd !== undefined && { usd }) };
}

/** The last `limit` messages before the message `before`, oldest first, or null if the handle has no such message. */
export async function readPlaced(
  store: TreeStore,
  handle: string,
  end: Position,
  { before, limit, withFiles }: { before?: string; limit: number; withFiles: boolean },
): Promise<PlacedMessage[] | null> {
  const last =
    before === undefined
      ? { prev: end.head, step: { before: end.unsaved } }
      : await spanBefore(store, handle, end, before);
  if (!last) return null;

  const spans: Span[] = [last];
  // One message more than is shown, since results need the reply whose calls they answer.
  for (let missing = limit + 1 - placesOf(last.step).length; missing > 0 && spans[0]?.prev;) {
    const links = await store.links(spans[0].prev, null, Math.ceil(missing / 2));
    for (const { step } of links) missing -= placesOf(step).length;
    spans.unshift(...links);
  }

  const places = spans.flatMap((span) => placesOf(span.step).map((place) => ({ ...span, place })));
  const page: PlacedMessage[] = [];
  for (const [index, { id: entry, prev, step, place }] of places.entries()) {
    if (index < places.length - limit) continue;
    const placeId = `${prev ?? startOf(handle)}+${place}`;
    const item = step.before[place];
    const prompt = item && 'user' in item ? item : undefined;
    const stored = prompt?.user.cut && prompt.user.ref ? await store.textEntry(prompt.user.ref) : undefined;
    const messages = stored
      ? [promptMessage(stored)]
      : item
        ? await messagesOf(store, places[index - 1]?.step.reply, [item])
        : [step.reply as ModelMessage];
    const [message] = (withFiles ? await withFileData(store, messages, {}) : messages) as [ModelMessage];
    const about = item
      ? { pageId: stored?.pageId, isOwn: prompt?.isOwn }
      : { ...aboutReply(step), stretch: step.stretch };
    const at = dateOf(item ? step.askedAt : step.repliedAt);
    page.push({ id: entry === undefined ? placeId : `${entry}:${place}`, at, message, placeId, ...about });
  }
  return page;
}
