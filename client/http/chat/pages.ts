// A conversation as `UIMessage`s, a page at a time.
import type { ModelMessage } from 'ai';
import { resultDetails } from '../../../transcripts/events/public.ts';
import type { StoredEvent } from '../../../transcripts/events/rows.ts';
import { type PlacedMessage, readPlaced } from '../../../transcripts/pages.ts';
import { EVENT_KEY } from '../../../workflows/protocol/events.ts';
import { preview } from '../../../workflows/protocol/text.ts';
import type { ChatAgent, ChatMessage, ChatPage } from '../../browser/messages.ts';
import { filterOf, findEvents, lastRow, rowOfCursor } from '../../operations/events.ts';
import { fromStore } from '../../operations/from-store.ts';
import { LogReader } from '../../operations/log-reader.ts';
import { mapBounded } from '../../transport/async.ts';
import { HttpRefusal } from '../exchange.ts';
import { type AwayResults, awayResults } from './away-results.ts';
import { type Chat, latestReply, mayAnswer, openRequests, type Standing, standingOf } from './conversation.ts';
import { errorTextOf, isDeclined, metadataOf, replyIdOf, requestData, standInCall, tailOf } from './parts.ts';

const PAGE = { usual: 30, largest: 100 };
const READ_AT_ONCE = 64;
/** Under the idle timeout of most proxies. */
const LONG_POLL_MS = 25_000;

type Part = ChatMessage['parts'][number];

/** The messages of the transcript that a page shows as one. */
export interface Group {
  id: string;
  role: 'user' | 'assistant';
  members: [PlacedMessage, ...PlacedMessage[]];
}

function grouped(messages: PlacedMessage[]): Group[] {
  const groups: Group[] = [];
  for (const placed of messages.filter(({ isOwn }) => !isOwn)) {
    const { message, stretch, pageId, placeId } = placed;
    const last = groups.at(-1);
    const id = message.role === 'user' ? (pageId ?? placeId) : stretch && replyIdOf(stretch);
    const goesOn = last?.role === 'assistant' && (message.role === 'tool' || id === undefined || id === last.id);
    if (goesOn) last.members.push(placed);
    else groups.push({ id: id ?? placeId, role: message.role === 'user' ? 'user' : 'assistant', members: [placed] });
  }
  return groups;
}

/** The conversation's groups, newest first. */
export async function* groupsBackwards(
  { source, position }: Standing,
  { before, withFiles }: { before?: string; withFiles: boolean },
): AsyncGenerator<Group> {
  for (let unfinished: PlacedMessage[] = []; ;) {
    const options = { before, limit: READ_AT_ONCE, withFiles };
    const read = await fromStore(source, (store) => readPlaced(store, source.handle, position, options));
    if (!read) throw new HttpRefusal(400, `before: this chat has no message "${preview(before ?? '', 80)}".`);
    const groups = grouped([...read, ...unfinished]);
    const isStart = read.length < READ_AT_ONCE;
    unfinished = (!isStart && groups.shift()?.members) || [];
    yield* groups.toReversed();
    if (isStart) return;
    before = read[0]?.id;
  }
}

/** The output of a call that goes on in the `background` is preliminary. */
function withResult(parts: Part[], { id, output, isError, background }: ReturnType<typeof resultDetails>): void {
  const part = parts.findLast((each) => 'toolCallId' in each && each.toolCallId === id);
  if (!part) return;
  const errorText = errorTextOf(output);
  if (!isError) Object.assign(part, { state: 'output-available', output, ...(background && { preliminary: true }) });
  else if (!isDeclined({ isError, output })) Object.assign(part, { state: 'output-error', errorText });
  else Object.assign(part, { state: 'output-denied', approval: { id, approved: false } });
  const agent = parts.findLast((each) => each.type === 'data-agent' && each.id === id);
  const ended: Partial<ChatAgent> = { status: isError ? 'error' : 'done', text: tailOf(errorText) };
  if (agent?.type === 'data-agent' && !background) Object.assign(agent.data, ended);
}

function addParts(parts: Part[], { role, content }: ModelMessage, away: AwayResults): void {
  if (role === 'assistant') parts.push({ type: 'step-start' });
  for (const part of typeof content === 'string' ? [{ type: 'text', text: content } as const] : content) {
    if (part.type === 'text' || part.type === 'reasoning') {
      if (part.text) parts.push({ type: part.type, text: part.text, ...(role === 'assistant' && { state: 'done' }) });
    } else if (part.type === 'file' && typeof part.data === 'string') {
      const { mediaType, filename, data } = part;
      parts.push({ type: 'file', mediaType, filename, url: `data:${mediaType};base64,${data}` });
    } else if (part.type === 'tool-call') {
      const { toolCallId, toolName, input } = part;
      parts.push({ type: `tool-${toolName}`, toolCallId, state: 'input-available', input });
      const agent = toolName === 'task' && (input as { agent?: unknown } | null)?.agent;
      if (typeof agent === 'string')
        parts.push({ type: 'data-agent', id: toolCallId, data: { agent, toolCallId, status: 'running', text: '' } });
    } else if (part.type === 'tool-result') withResult(parts, away.get(part.toolCallId) ?? resultDetails(part));
  }
}

async function messageOf({ source }: Standing, { id, role, members }: Group): Promise<ChatMessage> {
  const parts: Part[] = [];
  const away = await awayResults(source, members);
  for (const { message } of members) addParts(parts, message, away);
  const turn = role === 'assistant' ? members[0].stretch?.turn : undefined;
  return { id, role, parts, ...(turn && { metadata: { turn } }) };
}

/** The Result of a turn goes on its last reply. */
async function addResults({ source }: Standing, messages: ChatMessage[], groups: Group[]): Promise<void> {
  const lastOfTurn = new Map(messages.flatMap((each) => (each.metadata?.turn ? [[each.metadata.turn, each]] : [])));
  const keys = [...lastOfTurn.keys()].map((turn) => EVENT_KEY.result(source.handle, turn));
  // A steer can have begun a reply that is on a later page.
  const last = groups.findLast(({ role }) => role === 'assistant')?.members[0].stretch;
  if (last) keys.push(EVENT_KEY.turn(source.handle, last.turn, last.steers + 1));
  for (const event of await findEvents(source, keys)) {
    if (event.type === 'steer') lastOfTurn.delete(event.turn);
    const message = lastOfTurn.get(event.turn);
    if (message && event.type === 'result') message.metadata = metadataOf(event.result);
  }
}

async function addRequests(chat: Chat, { source, position }: Standing, messages: ChatMessage[]): Promise<void> {
  const standIns: Part[] = [];
  for (const { request, toolCallId, handle } of await openRequests(source)) {
    if (messages.at(-1)?.role !== 'assistant')
      messages.push({ id: replyIdOf(position), role: 'assistant', parts: [], metadata: { turn: position.turn } });
    const parts = messages.at(-1)?.parts ?? [];
    const own = parts.findLast(
      (part) =>
        handle === source.handle &&
        'toolCallId' in part &&
        part.toolCallId === toolCallId &&
        part.state === 'input-available',
    );
    const data = requestData(request, await mayAnswer(chat, request), own && toolCallId);
    const asking = { state: 'approval-requested', approval: { id: request.id } } as const;
    const { toolName, ...call } = standInCall(request);
    if (data.toolCallId && own) Object.assign(own, asking, request.tool && { input: request.tool.input });
    else if (data.toolCallId) standIns.push({ type: `tool-${toolName}`, ...call, ...asking });
    (standIns.length > 0 ? standIns : parts).push({ type: 'data-request', id: request.id, data });
  }
  if (standIns.length > 0) messages.at(-1)?.parts.push({ type: 'step-start' }, ...standIns);
}

/** Resolves to whether something has happened that a page shows. */
async function untilChanged({ target }: Chat, after: number, signal: AbortSignal): Promise<boolean> {
  const isShown = ({ type, handle }: StoredEvent): boolean =>
    type.startsWith('request') || (handle === target.handle && ['turn', 'steer', 'result'].includes(type));
  const reader = new LogReader(target.link, filterOf(target), after, signal);
  const giveUpAt = Date.now() + LONG_POLL_MS;
  try {
    do if ((await reader.read()).some(isShown)) return true;
    while (Date.now() < giveUpAt && (await reader.waitForMore(giveUpAt - Date.now())));
    return false;
  } finally {
    reader.close();
  }
}

export async function pageOf(chat: Chat, request: Request): Promise<ChatPage> {
  const { link } = chat.target;
  const { before, after, limit: given = `${PAGE.usual}` } = Object.fromEntries(new URL(request.url).searchParams);
  const limit = /^\d+$/.test(given) ? Number(given) : 0;
  if (limit < 1 || limit > PAGE.largest)
    throw new HttpRefusal(400, `limit: expected a whole number from 1 to ${PAGE.largest}.`);
  // PostgreSQL would fail on it, which is no fault of the store's.
  if (before?.includes('\0')) throw new HttpRefusal(400, 'before: expected the `before` of a page.');
  const hasChanged =
    after === undefined || (await untilChanged(chat, await rowOfCursor(link, 'messages', after), request.signal));
  // Taken first, so that what happens while the page is read counts as a change.
  const cursor = hasChanged ? `${await lastRow(link)}` : after;
  const standing = await standingOf(chat);
  if (!standing && before !== undefined) throw new HttpRefusal(400, 'before: this chat has no messages.');
  if (!standing) return { messages: [], before: null, cursor, isBusy: false };

  const groups: Group[] = [];
  let hasMore = false;
  for await (const group of groupsBackwards(standing, { before, withFiles: true })) {
    if ((hasMore = groups.length === limit)) break;
    groups.unshift(group);
  }
  const messages = await mapBounded(groups, (group) => messageOf(standing, group));
  await addResults(standing, messages, groups);
  if (before === undefined && standing.isLive) await addRequests(chat, standing, messages);
  const isBusy = (await latestReply(standing))?.isBusy ?? false;
  return { messages, before: (hasMore && groups[0]?.members[0].id) || null, cursor, isBusy };
}
