// A user's message that has parts, such as images. It is stored whole, and travels as a reference.
import type { UserContent } from 'ai';
import { LIMITS } from '../workflows/protocol/limits.ts';
import { preview, type TextOrRef, utf8Bytes } from '../workflows/protocol/text.ts';
import type { TextEntry } from './entries.ts';
import { tokenBoundOf } from './file-data.ts';
import { type Part, toPart } from './files.ts';
import type { TreeStore } from './tree-store.ts';

/** What a caller gave cannot be stored as it is. */
export class UnfitContent extends Error {
  constructor(
    message: string,
    readonly limit?: string,
  ) {
    super(message);
  }
}

/** Base64 has no colon, so text that starts with a scheme is a URL. */
const OTHER_URL = /^(?!data:[^,]*;base64,)[a-z][a-z\d+.-]*:/i;
const NOT_BYTES = 'a file must be given as its bytes or as base64, and not as a URL';

/** A text, image or file part of the AI SDK, with the bytes of a file put in the store. */
export async function storePart(store: TreeStore, part: Exclude<UserContent, string>[number]): Promise<Part> {
  if (part.type === 'text') return { type: 'text', text: part.text.toWellFormed() };
  const given = part.type === 'image' ? part.image : part.data;
  const data = given instanceof URL ? given.href : given;
  if (typeof data === 'string' && OTHER_URL.test(data)) throw new UnfitContent(NOT_BYTES);
  const faults: Error[] = [];
  const stored = await toPart(
    { ...part, data },
    {
      async put(bytes) {
        return store.putFile(bytes).catch((error: Error) => {
          faults.push(error);
          throw error;
        });
      },
      warn: (warning) => faults.push(new UnfitContent(warning.replace('was left out', 'is too large'), 'fileBytes')),
    },
  );
  // A tool's result is paid for, so it goes on without such a file. A caller can be told.
  if (faults[0]) throw faults[0];
  // Version 7 of the AI SDK tags a URL.
  if (stored.file?.link) throw new UnfitContent(NOT_BYTES);
  return stored;
}

/** `bytes` is an upper bound on the message's tokens, which is what a handle reserves by. */
export async function putPrompt(
  store: TreeStore,
  ref: string,
  content: string | Part[],
  pageId?: string,
): Promise<TextOrRef> {
  const parts = typeof content === 'string' ? undefined : content;
  // A worker of 0.1.0 reads only the text, in which a line names each file.
  const text = parts ? parts.map((part) => part.text).join('\n') : (content as string);
  await store.put<TextEntry>(ref, { text, parts, pageId });
  return { text: preview(text), bytes: tokenBoundOf({ role: 'user', content }), ref, cut: true };
}

export async function storePrompt(
  store: TreeStore,
  ref: string,
  content: UserContent,
  pageId?: string,
): Promise<TextOrRef> {
  const parts: Part[] = [];
  for (const part of typeof content === 'string' ? [] : content) parts.push(await storePart(store, part));
  const bytes = utf8Bytes(typeof content === 'string' ? content : parts.map(({ text }) => text).join(''));
  if (bytes > LIMITS.promptBytes) {
    const problem = `its text has ${bytes} bytes, which is over the limit of ${LIMITS.promptBytes} (promptBytes)`;
    throw new UnfitContent(problem, 'promptBytes');
  }
  // Providers refuse a part of white space.
  return putPrompt(store, ref, typeof content === 'string' ? content : parts.filter(({ text }) => text.trim()), pageId);
}
