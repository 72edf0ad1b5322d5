import { activityInfo } from '@temporalio/activity';
import type { ModelMessage } from 'ai';
import type { Address } from '../workflows/protocol/messages.ts';
import type { StepEntry } from './entries.ts';
import { Shelf } from './shelf.ts';
import type { Store } from './store/store.ts';
import { compacted, messagesOfStep } from './transcript.ts';

const CACHE_BYTES = 128 * 1024 * 1024;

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

/** Reads transcripts, and keeps the recently used ones so that a step reads only what is new. */
export class Conversations {
  readonly #cache = new Map<string, Conversation>();
  #bytes = 0;

  constructor(readonly store: Store) {}

  shelfOf({ tree, run }: Pick<Address, 'tree' | 'run'>): Shelf {
    return new Shelf(this.store, { tree: `${activityInfo().namespace}/${tree}`, run });
  }

  async load(address: Address, head: string | null): Promise<Conversation> {
    if (head === null) return EMPTY;
    const key = `${address.run} ${address.handle}`;
    const cached = this.#cache.get(key) ?? EMPTY;
    if (cached.head === head) return cached;

    const shelf = this.shelfOf(address);
    const { steps, fromStart } = await shelf.steps(head, cached.head);
    let { messages, size, bytes } = fromStart ? EMPTY : cached;
    messages = [...messages];
    for (const step of steps) {
      const added = await messagesOfStep(shelf, messages.at(-1), step);
      messages.push(...added);
      bytes += JSON.stringify(added).length;
      if (step.outcome && 'size' in step.outcome) size = step.outcome.size;
      if (!step.summary) continue;
      messages = compacted(messages, step.summary);
      bytes = JSON.stringify(messages).length;
    }
    return this.#remember(key, { head, messages, last: steps.at(-1), size, bytes });
  }

  #forget(key: string): void {
    this.#bytes -= this.#cache.get(key)?.bytes ?? 0;
    this.#cache.delete(key);
  }

  #remember(key: string, conversation: Conversation): Conversation {
    this.#forget(key);
    this.#cache.set(key, conversation);
    this.#bytes += conversation.bytes;
    for (const oldest of this.#cache.keys()) {
      if (this.#bytes <= CACHE_BYTES && this.#cache.size <= 10_000) break;
      this.#forget(oldest);
    }
    return conversation;
  }
}
