// What clients need a worker for.
import { ApplicationFailure } from '@temporalio/activity';
import type { ModelMessage } from 'ai';
import type { Settled } from '../workflows/protocol/commissions.ts';
import type { Errand, Page } from '../workflows/protocol/jobs.ts';
import type { StepEntry } from './entries.ts';
import { READER_FILE_BYTES, withFileData } from './file-data.ts';
import type { Host } from './host.ts';
import { salvage } from './salvage.ts';
import { readSettled } from './settle.ts';
import type { TreeStore } from './tree-store.ts';
import { messagesOf, messagesOfStep } from './transcript.ts';

/** Six bytes of JSON for each character still fit in a payload. */
const PAGE_CHARS = 250_000;

function pageOf(text: string, offset: number): Page {
  const end = offset + PAGE_CHARS;
  return { text: text.slice(offset, end), next: end < text.length ? end : null };
}

/** Every message, also those that a summary stands in for. */
async function readMessages(
  store: TreeStore,
  { head, after, unsaved }: Extract<Errand, { kind: 'messages' }>,
): Promise<ModelMessage[]> {
  const earlier = after === null ? undefined : (await store.get<StepEntry>(after)).reply;
  const { steps } = head === null || head === after ? { steps: [] } : await store.steps(head, after);
  const messages: ModelMessage[] = [];
  for (const step of steps) messages.push(...(await messagesOfStep(store, messages.at(-1) ?? earlier, step)));
  messages.push(...(await messagesOf(store, messages.at(-1) ?? earlier, unsaved)));
  return withFileData(store, messages, { maxBytes: READER_FILE_BYTES });
}

export async function runErrand({ conversations }: Host, errand: Errand): Promise<Page | Settled[] | boolean | null> {
  const store = conversations.storeOf(errand);
  switch (errand.kind) {
    case 'messages':
      return pageOf(JSON.stringify(await readMessages(store, errand)), errand.offset);
    case 'text':
      return pageOf(await store.text(errand.ref), errand.offset);
    case 'settled':
      return readSettled(store, errand.handle, errand.keys);
    case 'salvage':
      await salvage(errand);
      return null;
    case 'erase':
      return conversations.store.erase(store.scope.tree);
    default:
      throw ApplicationFailure.nonRetryable('This worker does not know that errand');
  }
}
