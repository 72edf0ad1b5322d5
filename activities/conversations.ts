import { activityInfo } from '@temporalio/activity';
import type { ModelMessage } from 'ai';
import { LRUCache } from 'lru-cache';
import type { Store } from '../store/store.ts';
import type { Address } from '../workflows/protocol/messages.ts';
import type { StepEntry } from './entries.ts';
import { compacted, messagesOfStep, withReply } from './transcript.ts';
import { TreeStore } from './tree-store.ts';

const CACHE_BYTES = 128 * 1024 * 1024;
const CACHE_ENTRIES = 10_000;

/** A transcript as its model sees it. It never changes once it is made, so attempts can share it. */
export interface Conversation {
  head: string | null;
  messages: ModelMessage[];
  last?: StepEntry;
  /** The size in tokens that the last model call reported. */
  size: number;
  bytes: number;
}

const EMPTY: Conversation = { head: null, messages: [], size: 0, bytes: 0 };

const keyOf = ({ run, handle }: Address): string => `${run} ${handle}`;
const draftOf = (past: Conversation, head: string): Conversation => ({ ...past, head, messages: [...past.messages] });

function addStep(draft: Conversation, step: StepEntry, messages: ModelMessage[]): void {
  draft.last = step;
  draft.messages.push(...messages);
  draft.bytes += JSON.stringify(messages).length;
  if (step.outcome && 'size' in step.outcome) draft.size = step.outcome.size;
  if (!step.summary) return;
  draft.messages = compacted(draft.messages, step.summary);
  draft.bytes = JSON.stringify(draft.messages).length;
}

/** Reads transcripts, and keeps the recently used ones so that a step reads only what is new. */
export class Conversations {
  readonly #cache = new LRUCache<string, Conversation>({
    max: CACHE_ENTRIES,
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ bytes }) => bytes,
  });

  constructor(readonly store: Store) {}

  storeOf({ tree, run }: Pick<Address, 'tree' | 'run'>): TreeStore {
    return new TreeStore(this.store, { tree: `${activityInfo().namespace}/${tree}`, run });
  }

  async load(address: Address, head: string | null): Promise<Conversation> {
    if (head === null) return EMPTY;
    const cached = this.#cache.get(keyOf(address)) ?? EMPTY;
    if (cached.head === head) return cached;

    const store = this.storeOf(address);
    const { steps, fromStart } = await store.steps(head, cached.head);
    const draft = draftOf(fromStart ? EMPTY : cached, head);
    for (const step of steps) addStep(draft, step, await messagesOfStep(store, draft.messages.at(-1), step));
    this.#cache.set(keyOf(address), draft);
    return draft;
  }

  /** Notes a step that was just stored, so that its calls need not read it back. `before` are its first messages. */
  extend(address: Address, past: Conversation, head: string, step: StepEntry, before: ModelMessage[]): void {
    const draft = draftOf(past, head);
    addStep(draft, step, withReply(before, step));
    this.#cache.set(keyOf(address), draft);
  }
}
