import { activityInfo } from '@temporalio/activity';
import type { ModelMessage } from 'ai';
import { LRUCache } from 'lru-cache';
import type { Store } from '../store/store.ts';
import type { Unsaved } from '../workflows/protocol/jobs.ts';
import type { Address } from '../workflows/protocol/messages.ts';
import {
  FILTERED,
  type Learned,
  type Range,
  type Source,
  type StepEntry,
  type Withheld,
} from '../transcripts/entries.ts';
import { compacted, type Item, itemOf, upToDate } from './items.ts';
import { tokenBoundOf } from '../transcripts/file-data.ts';
import { messagesOf } from '../transcripts/messages.ts';
import { scopeOf, TreeStore } from '../transcripts/tree-store.ts';

const CACHE_BYTES = 128 * 1024 * 1024;
const CACHE_ENTRIES = 10_000;

/** A transcript as its models get it, before it is shaped for one. It never changes, so attempts can share it. */
export interface Conversation {
  head: string | null;
  items: Item[];
  /** The position that the next message gets. */
  end: number;
  last?: StepEntry;
  /** The size in tokens that the last model call reported. */
  size: number;
  /** An upper bound on the tokens of the messages since. */
  unmeasured: number;
  bytes: number;
  /** Some message has had a file. */
  hasFiles?: true;
  /** The messages that earlier turns left without a model's answer. */
  unanswered?: Range;
  /** The messages that were stored with a summary, and still wait for the reply of its turn. */
  waiting?: Range & { turn?: number };
  /** The form that last worked for each model that needed one, by its `maker`. */
  learned: Record<string, Learned>;
  withheld: Withheld[];
}

const EMPTY: Conversation = {
  head: null,
  items: [],
  end: 0,
  size: 0,
  unmeasured: 0,
  bytes: 0,
  learned: {},
  withheld: [],
};

const keyOf = ({ run, handle }: Address): string => `${run} ${handle}`;
const draftOf = (past: Conversation): Conversation => ({ ...past, items: [...past.items] });

async function append(draft: Conversation, message: ModelMessage, source?: Source): Promise<void> {
  const item = itemOf(await upToDate(message), draft.end++, source);
  draft.items.push(item);
  if (item.files.length > 0) draft.hasFiles = true;
  const json = JSON.stringify(message);
  draft.bytes += json.length;
  draft.unmeasured += tokenBoundOf(message, json);
}

function markUnanswered(draft: Conversation, from: number, to: number): void {
  if (to > from) draft.unanswered = { from: draft.unanswered?.from ?? from, to };
}

/** Any turn but their own finds the waiting messages unanswered. */
function enterTurn(draft: Conversation, turn: number | undefined): void {
  const { waiting } = draft;
  if (!waiting || (turn !== undefined && waiting.turn === turn)) return;
  markUnanswered(draft, waiting.from, waiting.to);
  delete draft.waiting;
}

async function addBefore(draft: Conversation, store: TreeStore, before: Unsaved[]): Promise<void> {
  const start = draft.end;
  for (const message of await messagesOf(store, draft.items.at(-1)?.message, before)) await append(draft, message);
  markUnanswered(draft, start, start + before.findLastIndex((each) => 'refused' in each) + 1);
}

/** `start` is the position of the step's first message. */
async function addOutcome(draft: Conversation, step: StepEntry, start: number): Promise<void> {
  const { reply, summary, outcome, source, learned, withheld } = step;
  draft.last = step;
  if (summary) draft.waiting = { from: draft.waiting?.from ?? start, to: draft.end, turn: step.summaryIn };
  else enterTurn(draft, undefined);
  if (learned && source?.maker) draft.learned = { ...draft.learned, [source.maker]: learned };
  if (withheld) draft.withheld = [...draft.withheld, withheld];
  const isFiltered = outcome?.kind === 'reply' && outcome.fault?.error === FILTERED;
  // What the filter stopped may be what it stops the next reply for.
  if (isFiltered) markUnanswered(draft, start, draft.end + (reply?.content.length ? 1 : 0));
  else if (!outcome) markUnanswered(draft, start, draft.end);
  else if (reply) delete draft.unanswered;

  // Providers refuse an empty reply. Of its model, 0.1.0 kept only the name, with the usage.
  if (reply?.content.length)
    await append(draft, reply, source ?? { model: Object.keys(outcome?.usage.byModel ?? {})[0] });
  if (outcome && 'size' in outcome) Object.assign(draft, { size: outcome.size, unmeasured: 0 });
  if (!summary) return;
  draft.items = compacted(draft.items, summary);
  draft.withheld = draft.withheld.filter(({ to }) => to > (draft.items[1]?.position ?? Infinity));
  draft.bytes = JSON.stringify(draft.items.map(({ message }) => message)).length;
}

/** The conversation with the messages that are not stored yet. */
export async function withUnsaved(
  past: Conversation,
  store: TreeStore,
  before: Unsaved[],
  turn: number,
): Promise<Conversation> {
  const draft = draftOf(past);
  enterTurn(draft, turn);
  await addBefore(draft, store, before);
  return draft;
}

/** Reads transcripts, and keeps the recently used ones so that a step reads only what is new. */
export class Conversations {
  readonly #cache = new LRUCache<string, Conversation>({
    max: CACHE_ENTRIES,
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ bytes }) => bytes + 1,
  });

  constructor(readonly store: Store) {}

  storeOf(address: Pick<Address, 'tree' | 'run'>): TreeStore {
    return new TreeStore(this.store, scopeOf(activityInfo().namespace, address));
  }

  async load(address: Address, head: string | null): Promise<Conversation> {
    if (head === null) return EMPTY;
    const cached = this.#cache.get(keyOf(address)) ?? EMPTY;
    if (cached.head === head) return cached;

    const store = this.storeOf(address);
    const links = await store.links(head, cached.head);
    const draft = { ...draftOf(links[0]?.prev === null ? EMPTY : cached), head };
    for (const { step } of links) {
      const start = draft.end;
      enterTurn(draft, step.summaryIn);
      await addBefore(draft, store, step.before);
      await addOutcome(draft, step, start);
    }
    this.#cache.set(keyOf(address), draft);
    return draft;
  }

  /** Notes a step that was just stored, so that its calls need not read it back. `asked` is from `withUnsaved`. */
  async extend(
    address: Address,
    past: Conversation,
    asked: Conversation,
    head: string,
    step: StepEntry,
  ): Promise<void> {
    const draft = { ...draftOf(asked), head };
    await addOutcome(draft, step, past.end);
    this.#cache.set(keyOf(address), draft);
  }
}
