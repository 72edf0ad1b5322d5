// What clients need a worker for, and the salvage of a terminated handle.
import { ApplicationFailure, getClient } from '@temporalio/activity';
import type { ModelMessage } from 'ai';
import type { Errand, Page } from '../workflows/protocol/jobs.ts';
import type { Address } from '../workflows/protocol/messages.ts';
import { workflowIdOf } from '../workflows/protocol/names.ts';
import type { Remains } from '../workflows/protocol/queries.ts';
import { addUsage, type Usage } from '../workflows/protocol/usage.ts';
import type { StepEntry } from './entries.ts';
import type { Host } from './host.ts';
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
  return [...messages, ...(await messagesOf(store, messages.at(-1) ?? earlier, unsaved))];
}

function ignoreNotFound(error: unknown): undefined {
  if ((error as Error).name !== 'WorkflowNotFoundError') throw error;
}

/** Closes whatever is left at and below a handle, and returns all that it used; null if there is no such handle. */
export async function salvage({ tree, run, handle }: Address): Promise<Usage | null> {
  const workflow = getClient().workflow.getHandle(workflowIdOf(tree, handle));
  const remainsNow = (): Promise<Remains | undefined> =>
    workflow.query<Remains>('coppice.remains').catch(ignoreNotFound);
  if ((await remainsNow())?.run !== run) return null;
  await workflow.signal('close', { force: true }).catch(ignoreNotFound);
  // It does not matter how the workflow ended.
  await workflow.result().catch(() => {});
  const remains = await remainsNow();
  if (remains?.run !== run) return null;
  const unreported = await Promise.all(
    remains.children.map(async ({ id, usage }) =>
      addUsage((await salvage({ tree, run, handle: id })) ?? usage, usage, -1),
    ),
  );
  return unreported.reduce((total, part) => addUsage(total, part), remains.usage);
}

export async function runErrand({ conversations }: Host, errand: Errand): Promise<Page | boolean | null> {
  const store = conversations.storeOf(errand);
  switch (errand.kind) {
    case 'messages':
      return pageOf(JSON.stringify(await readMessages(store, errand)), errand.offset);
    case 'text':
      return pageOf(await store.text(errand.ref), errand.offset);
    case 'salvage':
      await salvage(errand);
      return null;
    case 'erase':
      return conversations.store.erase(store.scope.tree);
    default:
      throw ApplicationFailure.nonRetryable('This worker does not know that errand');
  }
}
