// What a page can do: send, edit, regenerate and answer.
import { createHash } from 'node:crypto';
import type { UIMessageChunk } from 'ai';
import { EVENT_KEY } from '../../../workflows/protocol/events.ts';
import { preview } from '../../../workflows/protocol/text.ts';
import type { Request } from '../../../workflows/protocol/types.ts';
import type { Refused } from '../../../workflows/protocol/verbs.ts';
import type { CoppiceError } from '../../errors.ts';
import { openConversation } from '../../operations/conversation.ts';
import type { Source } from '../../operations/errands.ts';
import { findEvents, lastRow } from '../../operations/events.ts';
import { uploadParts } from '../../operations/uploads.ts';
import { send } from '../../operations/verbs.ts';
import { rootOf } from '../../transport/target.ts';
import { HttpRefusal } from '../exchange.ts';
import type { PageAnswer, PagePrompt, Posted } from './body.ts';
import { closingChunk } from './chunks.ts';
import { type Chat, latestReply, mayAnswer, openRequests, type Standing, standingOf } from './conversation.ts';
import { groupsBackwards } from './pages.ts';
import { replyIdOf } from './parts.ts';
import type { Wanted } from './replies.ts';

/** The reply to stream, or all that there is to say. */
export type Streamed = { source: Source; wanted: Wanted } | UIMessageChunk[];

export function refused(cause: Refused | CoppiceError, status = 409): HttpRefusal {
  return new HttpRefusal(cause.limit?.endsWith('Bytes') ? 413 : status, 'error' in cause ? cause.error : cause.message);
}

async function opened(chat: Chat): Promise<Standing> {
  const { target, agent, access } = chat;
  const { mayAnswer, by, ...options } = access;
  await openConversation(target.link, agent, { ...options, id: target.tree });
  const standing = await standingOf(chat);
  if (!standing) throw new HttpRefusal(409, 'The chat has been deleted.');
  return standing;
}

async function wake(
  { source }: Standing,
  prompt: PagePrompt | undefined,
  edit?: { before?: string },
): Promise<Streamed> {
  // A request that is repeated names the same entry and has the same key, so its message is said once.
  const digest = createHash('sha256')
    .update(JSON.stringify(prompt ?? ''))
    .digest('hex')
    .slice(0, 36);
  const [fields, end] = await Promise.all([
    prompt && uploadParts(source, prompt.content, digest, prompt.pageId),
    lastRow(source.link),
  ]);
  const how = edit ? { ...edit, ifBusy: 'interrupt' } : { key: digest, ifBusy: 'steer' };
  const reply = await send(source, 'wake', { ...fields, ...how });
  if (!reply.ok) throw refused(reply);
  const turn = reply.turn ?? 1;
  const [begun] = await findEvents(source, [
    EVENT_KEY.turn(source.handle, turn),
    EVENT_KEY.result(source.handle, turn),
  ]);
  return { source, wanted: { after: begun ? begun.seq - 1 : end, prompt: { turn, ref: fields?.stored?.ref } } };
}

/** The transcript's ids of the page's message, and of the one that follows it. */
async function findMessage(standing: Standing | null, id: string): Promise<{ own: string; next?: string } | undefined> {
  let next: string | undefined;
  for await (const group of standing?.isLive ? groupsBackwards(standing, { withFiles: false }) : []) {
    if (group.id === id) return { own: group.members[0].id, next };
    next = group.members[0].id;
  }
  return undefined;
}

/** An interrupt can store messages, so the place to go back to is looked up again after it. */
async function goBack(chat: Chat, id: string, to: 'own' | 'next', prompt?: PagePrompt): Promise<Streamed> {
  await send(chat.target, 'interrupt', {});
  const standing = await standingOf(chat);
  const found = await findMessage(standing, id);
  if (!standing || !found) throw new HttpRefusal(409, 'The chat has changed meanwhile. Load it again.');
  return wake(standing, prompt, { before: found[to] });
}

async function checkAnswer(chat: Chat, request: Request, { id, input, data }: PageAnswer): Promise<void> {
  const edited = input !== undefined && request.tool && { ...request, tool: { ...request.tool, input } };
  if (!(await mayAnswer(chat, request)) || (edited && !(await mayAnswer(chat, edited))))
    throw new HttpRefusal(403, `You may not give this answer to ${id}.`);
  if (data !== undefined && request.kind === 'budget')
    throw new HttpRefusal(403, 'answer.data: a page cannot choose by how much a budget is raised.');
}

async function answer(
  chat: Chat,
  standing: Standing | null,
  posted: Extract<Posted, { kind: 'answer' }>,
): Promise<Streamed> {
  const through = await lastRow(chat.target.link);
  const open = standing?.isLive ? await openRequests(standing.source) : [];
  const due = open.flatMap(({ request }) => {
    const given = posted.answers.find(({ id }) => id === request.id);
    return given ? { request, given } : [];
  });
  if (!standing || due.length === 0)
    throw new HttpRefusal(409, `No request ${preview(posted.answers[0]?.id ?? '', 80)} is open in this chat.`);
  for (const { request, given } of due) await checkAnswer(chat, request, given);
  const reply = await latestReply(standing);
  for (const { given } of due) {
    const { toolCallId, ...fields } = given;
    const told = await send(rootOf(chat.target), 'answer', { ...fields, by: chat.access.by });
    if (!told.ok) throw refused(told);
  }
  const { answers } = posted;
  if (reply && posted.replyId === replyIdOf(standing.position))
    return {
      source: standing.source,
      wanted: { after: reply.seq - 1, answered: { through, calls: posted.calls, answers, open } },
    };
  const closings = answers.flatMap(({ toolCallId, ok }) => (toolCallId ? closingChunk(toolCallId, ok) : []));
  return [...closings, { type: 'finish', finishReason: 'other' }];
}

export async function act(chat: Chat, posted: Posted): Promise<Streamed> {
  const standing = await standingOf(chat);
  if (posted.kind === 'answer') return answer(chat, standing, posted);
  const id = posted.kind === 'regenerate' ? posted.lastId : posted.prompt.pageId;
  if (posted.kind !== 'send' && (await findMessage(standing, id)))
    return posted.kind === 'edit' ? goBack(chat, id, 'own', posted.prompt) : goBack(chat, id, 'next');
  // A page tries a message that could not be sent again by regenerating.
  if (posted.kind === 'edit' || !posted.prompt)
    throw new HttpRefusal(404, `This chat has no message "${preview(id, 80)}".`);
  return wake(standing?.isLive ? standing : await opened(chat), posted.prompt);
}
