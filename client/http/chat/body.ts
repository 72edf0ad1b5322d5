// What a page has posted. Only one message of it is looked at, and of that only what a user can have said.
import type { UserContent } from 'ai';
import { z } from 'zod';
import { preview } from '../../../workflows/protocol/text.ts';
import { nestsTooDeeply } from '../../../workflows/protocol/verbs.ts';
import { HttpRefusal } from '../exchange.ts';

const MAX_PARTS = 100;
const DATA_URL = /^data:[^,]{0,200};base64,(?=.)/;

const isInline = (url: string): boolean => DATA_URL.test(url) && !/[^A-Za-z\d+/=]/.test(url.replace(DATA_URL, ''));

const id = z.string().min(1).max(128);
// Temporal and the store could not tell such an id from another, or would fail on it.
const chatId = id.refine((text) => text.isWellFormed() && !/\p{Cc}/u.test(text), 'expected printable text');
const json = z.unknown().refine((value) => !nestsTooDeeply(value), 'it is nested too deeply');
const answer = z.strictObject({
  id,
  ok: z.boolean(),
  reason: z.string().optional(),
  data: json.optional(),
  input: json.optional(),
});
const envelope = z.object({
  id,
  trigger: z.enum(['submit-message', 'regenerate-message']).default('submit-message'),
  messageId: z.string().nullish(),
  messages: z.array(z.unknown()).optional(),
  message: z.unknown().optional(),
  answer: answer.optional(),
});
const message = z.object({ id, role: z.enum(['user', 'assistant']), parts: z.array(z.unknown()) });
const userParts = z
  .array(
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('text'), text: z.string() }),
      z.object({
        type: z.literal('file'),
        mediaType: z.string().regex(/^[\w.+-]{1,100}\/[\w.+-]{1,100}$/, 'expected a media type, such as image/png'),
        filename: z.string().max(255).optional(),
        url: z.string().refine(isInline, 'expected a data: URL in base64; no other is fetched'),
      }),
    ]),
  )
  .refine((parts) => parts.some((part) => part.type === 'file' || part.text.trim()), 'expected some text or a file');
const toolPart = z.object({ toolCallId: z.string(), state: z.string() });
const respondedPart = z.object({
  toolCallId: z.string(),
  approval: z.object({ id, approved: z.boolean(), reason: z.string().optional() }),
});

export type PageAnswer = z.infer<typeof answer> & { toolCallId?: string };
export interface PagePrompt {
  pageId: string;
  content: UserContent;
}

export type Posted =
  | { kind: 'send' | 'edit'; prompt: PagePrompt }
  /** The conversation goes on after the message `lastId`. */
  | { kind: 'regenerate'; lastId: string; prompt?: PagePrompt }
  /** `replyId` and `calls` say what the page has. */
  | { kind: 'answer'; answers: PageAnswer[]; replyId?: string; calls: Set<string> };

function parsed<T>(schema: z.ZodType<T>, value: unknown, ...path: string[]): T {
  const { data, error } = schema.safeParse(value);
  const [issue] = error?.issues ?? [];
  if (!issue) return data as T;
  throw new HttpRefusal(400, preview(`${[...path, ...issue.path].join('.') || 'body'}: ${issue.message}`, 300));
}

export const chatIdOf = (body: unknown): string => parsed(z.object({ id: chatId }), body).id;
export const chatIdIn = (text: string): string => parsed(chatId, text, 'id');

function promptOf({ id: pageId, parts }: z.infer<typeof message>): PagePrompt {
  if (parts.length > MAX_PARTS) throw new HttpRefusal(400, `message.parts: expected at most ${MAX_PARTS}.`);
  const content = parsed(userParts, parts, 'message', 'parts').map((part) =>
    part.type === 'text'
      ? part
      : { type: part.type, data: part.url, mediaType: part.mediaType, filename: part.filename },
  );
  return { pageId, content };
}

function answersIn(parts: unknown[]): Pick<Extract<Posted, { kind: 'answer' }>, 'answers' | 'calls'> {
  const calls = parts.flatMap((part) => (toolPart.safeParse(part).success ? (part as z.infer<typeof toolPart>) : []));
  const answers = calls
    .filter(({ state }) => state === 'approval-responded')
    .map((part) => parsed(respondedPart, part, 'message', 'parts'))
    .map(({ toolCallId, approval }) => ({
      id: approval.id,
      ok: approval.approved,
      reason: approval.reason,
      toolCallId,
    }));
  return { answers, calls: new Set(calls.map(({ toolCallId }) => toolCallId)) };
}

export function postedIn(body: unknown): Posted {
  const { trigger, messageId, messages = [], message: only, answer: given } = parsed(envelope, body);
  const isRegenerate = trigger === 'regenerate-message';
  // An approval can be in an earlier message than the last.
  const named = messageId && !isRegenerate && messages.findLast((each) => (each as { id?: unknown })?.id === messageId);
  const found = only ?? (named || messages.at(-1));
  const last = given && found === undefined ? undefined : parsed(message, found, 'message');
  if (last && isRegenerate)
    return { kind: 'regenerate', lastId: last.id, prompt: last.role === 'user' ? promptOf(last) : undefined };
  if (last?.role === 'user' && !given) return { kind: messageId === last.id ? 'edit' : 'send', prompt: promptOf(last) };

  const { answers, calls } = answersIn(last?.role === 'assistant' ? last.parts : []);
  const others = answers.filter((each) => each.id !== given?.id);
  const all = given ? [{ ...answers.find((each) => each.id === given.id), ...given }, ...others] : answers;
  if (all.length === 0)
    throw new HttpRefusal(400, "message: expected a user's message, or one with an answered approval.");
  return { kind: 'answer', answers: all, replyId: last?.id, calls };
}
