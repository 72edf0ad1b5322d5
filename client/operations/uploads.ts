// What a client puts in the store itself, so that it never reaches Temporal: prompts with parts, and histories.
import { randomUUID } from 'node:crypto';
import type { ModelMessage, UserContent } from 'ai';
import { copyTranscript, importMessages } from '../../transcripts/history.ts';
import { cutBefore } from '../../transcripts/pages.ts';
import { storePrompt, UnfitContent } from '../../transcripts/prompts.ts';
import type { TreeStore } from '../../transcripts/tree-store.ts';
import type { Head } from '../../workflows/protocol/jobs.ts';
import { HANDLE_ID } from '../../workflows/protocol/names.ts';
import { preview } from '../../workflows/protocol/text.ts';
import { parseTreeId, type VerbInputs } from '../../workflows/protocol/verbs.ts';
import { accepted, refusal } from '../errors.ts';
import type { Target } from '../transport/target.ts';
import type { Source } from './errands.ts';
import { fromStore, requireStore, treeStoreOf } from './from-store.ts';
import { checkOptions } from './input.ts';
import { positionOf } from './transcript.ts';

/** A prompt's text, or the AI SDK's text, image and file parts. Parts need the client's `store` option. */
export type Prompt = UserContent;

/** Another handle's conversation, to start from. */
export interface ForkOf {
  /** Default: the tree of the new handle. */
  tree?: string;
  handle: string;
  /** The id of the first message to leave out. Default: none is. */
  before?: string;
}

/** What a new handle's conversation starts with. It needs the client's `store` option. */
export type History = ModelMessage[] | ForkOf;

async function checkMessages(what: string, messages: unknown[]): Promise<void> {
  const { modelMessageSchema } = await import('ai');
  const index = messages.findIndex((message) => !modelMessageSchema.safeParse(message).success);
  if (index < 0) return;
  const expected =
    what === 'history'
      ? `item ${index} is not a ModelMessage; the AI SDK's convertToModelMessages makes those from a page's messages`
      : "expected text, or the AI SDK's text, image and file parts";
  throw refusal({ error: `${what}: ${expected}` });
}

async function withRun(target: Target): Promise<Source> {
  const end = await positionOf(target);
  if (!end) throw refusal({ error: `${target.handle} is closed` });
  return { ...target, run: end.run };
}

function upload<T>(what: string, source: Source, write: (store: TreeStore) => Promise<T>): Promise<T> {
  return fromStore(source, write).catch((error: Error) => {
    if (!(error.cause instanceof UnfitContent)) throw error;
    throw refusal({ error: `${what}: ${error.cause.message}`, limit: error.cause.limit });
  });
}

/** The fields of a wake that carry the prompt. */
type PromptFields = Pick<VerbInputs['wake'], 'prompt' | 'stored'>;

/** `name` is 36 hexadecimal digits or dashes. */
export async function uploadParts(source: Source, parts: Prompt, name: string, pageId?: string): Promise<PromptFields> {
  const ref = `~prompt:${name}`;
  const { text, bytes } = await upload('prompt', source, (store) => storePrompt(store, ref, parts, pageId));
  return { prompt: text || '(empty)', stored: { ref, bytes } };
}

export async function uploadPrompt(target: Target, prompt: Prompt | undefined): Promise<PromptFields> {
  if (!Array.isArray(prompt)) return { prompt };
  requireStore(target.link, 'a prompt with parts');
  await checkMessages('prompt', [{ role: 'user', content: prompt.length > 0 ? prompt : null }]);
  return uploadParts(await withRun(target), prompt, randomUUID());
}

async function uploadFork(parent: Target, fork: ForkOf): Promise<Head> {
  checkOptions('history', fork, ['tree', 'handle', 'before']);
  const { tree = parent.tree, handle, before } = fork;
  if (typeof handle !== 'string' || !HANDLE_ID.test(handle))
    throw refusal({ error: `history: handle: "${preview(String(handle), 80)}" is not an id such as root/support.1` });
  const source = { link: parent.link, tree: accepted(parseTreeId(tree)), handle };
  const end = await positionOf(source);
  if (!end) return { head: null, size: 0 };
  const from = treeStoreOf({ ...source, run: end.run });
  return upload('history', await withRun(parent), async (to) => {
    if (before === undefined) return copyTranscript(from, end, to);
    const cut = await cutBefore(from, handle, end, String(before));
    if ('error' in cut) throw new UnfitContent(`before: ${cut.error}`);
    return copyTranscript(from, { head: cut.prev, unsaved: cut.step.before }, to);
  });
}

/** Stores the start of the transcript of a child of `parent`. */
export async function uploadHistory(parent: Target, history: History | undefined): Promise<Head | undefined> {
  if (history === undefined) return undefined;
  requireStore(parent.link, 'history');
  if (!Array.isArray(history)) return uploadFork(parent, history);
  await checkMessages('history', history);
  return upload('history', await withRun(parent), (store) => importMessages(store, history));
}
