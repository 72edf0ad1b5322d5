import { createHash, randomUUID } from 'node:crypto';
import { ApplicationFailure } from '@temporalio/common';
import { INLINE } from '../workflows/protocol/limits.ts';
import { FAILURE } from '../workflows/protocol/names.ts';
import { type TextOrRef, textOrRef, textBytes, whole } from '../workflows/protocol/text.ts';
import { type StepEntry, type TextEntry, textOfReply } from './entries.ts';
import type { Entry, Store, StoreScope } from '../store/store.ts';

/** So that a long chain is never in memory twice, as text and parsed. */
const LINKS_AT_ONCE = 64;

function missingEntry(id: string): Error {
  const rule =
    "All the workers of a task queue must share one store, and a restored one must be as new as Temporal's data";
  return ApplicationFailure.retryable(`The store has no entry ${id}. ${rule}.`, FAILURE.missingEntry);
}

export function scopeOf(namespace: string, { tree, run }: { tree: string; run: string }): StoreScope {
  return { tree: `${namespace}/${tree}`, run };
}

/** A step, with its place in the chain. */
export interface ChainLink {
  id: string;
  prev: string | null;
  step: StepEntry;
}

const linkOf = ({ id, prev, body }: Entry): ChainLink => ({ id, prev, step: JSON.parse(body) as StepEntry });

/** One tree's part of the store, as JSON. */
export class TreeStore {
  constructor(
    private readonly store: Store,
    readonly scope: StoreScope,
  ) {}

  async find<T>(id: string): Promise<T | undefined> {
    return (await this.findAll<T>([id])).get(id);
  }

  async findAll<T>(ids: string[]): Promise<Map<string, T>> {
    const bodies = ids.length ? await this.store.get(this.scope, ids) : [];
    return new Map([...bodies].map(([id, body]) => [id, JSON.parse(body) as T]));
  }

  async get<T>(id: string): Promise<T> {
    return (await this.getAll([id]))(id) as T;
  }

  async getAll(ids: string[]): Promise<(id: string) => unknown> {
    const bodies = ids.length ? await this.store.get(this.scope, ids) : new Map<string, string>();
    return (id) => {
      const body = bodies.get(id);
      if (body === undefined) throw missingEntry(id);
      return JSON.parse(body) as unknown;
    };
  }

  /** Returns `body` itself, or the entry that stands if another attempt came first with a different one. */
  async put<T>(id: string, body: T, prev: string | null = null): Promise<T> {
    const json = JSON.stringify(body);
    // A write that is repeated because its acknowledgement was lost finds its own entry.
    const standing = (await this.store.put(this.scope, { id, prev, body: json })) ?? json;
    return standing === json ? body : (JSON.parse(standing) as T);
  }

  /** Marks that something is about to be done. False if an earlier attempt already got that far. */
  async begin(id: string, options?: { flush: boolean }): Promise<boolean> {
    // Random, so that a write that is repeated can tell its own marker from another attempt's.
    const body = `"${randomUUID().slice(-12)}"`;
    return ((await this.store.put(this.scope, { id: `${id}:began`, prev: null, body }, options)) ?? body) === body;
  }

  async hasBegun(id: string): Promise<boolean> {
    return (await this.find(`${id}:began`)) !== undefined;
  }

  /** Returns the file's id, which is its SHA-256 in hex, so that a tree stores the same bytes once. */
  async putFile(bytes: Uint8Array): Promise<string> {
    const id = createHash('sha256').update(bytes).digest('hex');
    await this.store.putFile(this.scope, id, bytes);
    return id;
  }

  file(id: string): Promise<Uint8Array | undefined> {
    return this.store.file(this.scope, id);
  }

  /** Stores `text` if it is too long to travel inline. */
  async putIfLong(text: string, id: string, inlineBytes: number): Promise<TextOrRef> {
    if (textBytes(text) <= inlineBytes) return whole(text);
    return textOrRef((await this.put<TextEntry>(id, { text })).text, id, inlineBytes);
  }

  /** Like `putIfLong`, for text that a handle keeps in its results. It can shorten an old one only if the whole is stored. */
  async keep(text: string, id: string, inlineBytes: number): Promise<TextOrRef> {
    if (textBytes(text) <= Math.min(inlineBytes, INLINE.previewBytes)) return whole(text);
    return textOrRef((await this.put<TextEntry>(id, { text })).text, id, inlineBytes);
  }

  async textEntry(id: string): Promise<TextEntry> {
    const entry = await this.get<TextEntry | StepEntry>(id);
    return 'text' in entry ? entry : { text: entry.reply ? textOfReply(entry.reply) : '' };
  }

  async text(id: string): Promise<string> {
    return (await this.textEntry(id)).text;
  }

  async fullText({ text, ref, cut }: TextOrRef): Promise<string> {
    return cut && ref ? this.text(ref) : text;
  }

  /** The chain up to `head`, oldest first: what comes after `after` if that is on it, and at most the last `limit`. */
  async links(head: string, after: string | null, limit = Infinity): Promise<ChainLink[]> {
    const slices: ChainLink[][] = [];
    for (let [last, left]: [string | null, number] = [head, limit]; last !== null && left > 0; left -= LINKS_AT_ONCE) {
      const slice: ChainLink[] = (await this.store.chain(this.scope, last, after, Math.min(left, LINKS_AT_ONCE))).map(
        linkOf,
      );
      if (!slice[0]) throw missingEntry(last);
      slices.push(slice);
      last = slice[0].prev === after ? null : slice[0].prev;
    }
    return slices.reverse().flat();
  }

  async link(id: string): Promise<ChainLink | undefined> {
    return (await this.store.chain(this.scope, id, null, 1)).map(linkOf)[0];
  }
}
