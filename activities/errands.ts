// What clients need a worker for.
import { ApplicationFailure } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { READER_FILE_BYTES } from '../transcripts/file-data.ts';
import { readMessages } from '../transcripts/messages.ts';
import { readSettled } from '../transcripts/settlements.ts';
import type { Settled } from '../workflows/protocol/commissions.ts';
import type { Errand, Page } from '../workflows/protocol/jobs.ts';
import { jsonBytes } from '../workflows/protocol/text.ts';
import type { Host } from './host.ts';
import { salvage } from './salvage.ts';

/** Six bytes of JSON for each character still fit in a payload. */
const PAGE_CHARS = 250_000;
const SETTLED_BYTES = 1024 * 1024;

/** Texts that a client is part of the way through. To read the whole for each page would take quadratic time. */
const halfRead = new LRUCache<string, string>({
  maxSize: 256 * 1024 * 1024,
  sizeCalculation: ({ length }) => length,
  ttl: 60_000,
  ttlAutopurge: true,
});

async function pageOf({ offset, ...subject }: Errand & { offset: number }, read: () => Promise<string>): Promise<Page> {
  const key = JSON.stringify(subject);
  const text = halfRead.get(key) ?? (await read());
  const end = offset + PAGE_CHARS;
  const next = end < text.length ? end : null;
  if (next === null) halfRead.delete(key);
  else halfRead.set(key, text);
  return { text: text.slice(offset, end), next };
}

export async function runErrand({ conversations }: Host, errand: Errand): Promise<Page | Settled[] | boolean | null> {
  const store = conversations.storeOf(errand);
  switch (errand.kind) {
    case 'messages':
      return pageOf(errand, async () =>
        JSON.stringify(await readMessages(store, errand, errand.after, { maxBytes: READER_FILE_BYTES })),
      );
    case 'text':
      return pageOf(errand, () => store.text(errand.ref));
    case 'settled': {
      let bytes = 0;
      const all = await readSettled(store, errand.handle, errand.keys);
      return all.filter((settled) => (bytes += jsonBytes(settled)) <= SETTLED_BYTES);
    }
    case 'salvage':
      await salvage(errand);
      return null;
    case 'erase':
      halfRead.clear();
      return conversations.store.erase(store.scope.tree);
    default:
      throw ApplicationFailure.nonRetryable('This worker does not know that errand');
  }
}
