// Follows the log for one reply, from its start until its turn has a Result or a steer begins the next.
import type { UIMessageChunk } from 'ai';
import type { StoredEvent } from '../../../transcripts/events/rows.ts';
import { ROOT } from '../../../workflows/protocol/names.ts';
import type { Result } from '../../../workflows/protocol/types.ts';
import type { Source } from '../../operations/errands.ts';
import { filledEvent, filterOf } from '../../operations/events.ts';
import { LogReader } from '../../operations/log-reader.ts';
import { wholeRequest } from '../../operations/read.ts';
import { hasEnded, SILENCE_MS, unlessAway } from '../../operations/stream.ts';
import { progressOf } from '../../operations/wait.ts';
import type { PageAnswer } from './body.ts';
import { ReplyChunks } from './chunks.ts';
import { type Chat, openRequests, type RequestEvent } from './conversation.ts';
import { metadataOf, replyIdOf } from './parts.ts';

export interface Wanted {
  /** The number of a row before the reply's first. */
  after: number;
  /** The reply that follows this prompt, in this turn or the next. Default: the first. */
  prompt?: { turn: number; ref?: string };
  /** The page has the reply up to the row `through`, with these calls, and has just sent answers, of which those to `open` requests count. */
  answered?: { through: number; calls: Set<string>; open: RequestEvent[]; answers: PageAnswer[] };
}

type Start = Extract<StoredEvent, { type: 'turn' | 'steer' }>;

/** An error's own text can hold what is not for a browser. */
const FAILED: UIMessageChunk = { type: 'error', errorText: 'The reply failed.' };

function ending(result: Result | undefined, hasStarted: boolean): UIMessageChunk[] {
  const last: UIMessageChunk[] =
    result?.status === 'error' || (!hasStarted && result?.status === 'incomplete') ? [FAILED] : [];
  const finishReason = result?.status === 'done' ? 'stop' : result?.status === 'pending' ? 'tool-calls' : 'other';
  // Without a start, metadata would make an empty message.
  return [
    { type: 'finish', finishReason, messageMetadata: hasStarted && result ? metadataOf(result) : undefined },
    ...last,
  ];
}

function isWanted(event: Start, { prompt }: Wanted): boolean {
  if (!prompt) return true;
  return event.turn >= prompt.turn && (!prompt.ref || event.prompts.some(({ ref }) => ref === prompt.ref));
}

/** A steer that came too late for its turn opens the next, unless that was stopped. */
function isGivenUp({ turn, status }: Result, { prompt }: Wanted): boolean {
  if (!prompt || turn < prompt.turn) return false;
  return turn > prompt.turn || !prompt.ref || status === 'interrupted' || status === 'closed';
}

async function* follow(
  chat: Chat,
  source: Source,
  wanted: Wanted,
  reader: LogReader,
): AsyncGenerator<UIMessageChunk[], void, void> {
  const { link, handle, signal } = source;
  const chunks = new ReplyChunks(chat);
  let { answered } = wanted;
  let start: Start | undefined;
  /** The turn's last Result, until it has been seen to go on. After an answer it is doubted. */
  let [result, isDoubted] = [undefined as Result | undefined, false];
  let [isOver, hasAllRequests] = [false, !!(wanted.prompt ?? answered)];

  async function addOpenRequests(): Promise<void> {
    for (const event of hasAllRequests ? [] : await openRequests(source)) await chunks.open(event);
    hasAllRequests = true;
  }
  async function goOnFromAnswers(): Promise<void> {
    if (!answered) return;
    for (const event of answered.open) await chunks.open(event);
    chunks.skipTo(answered.calls);
    for (const { id, ok, input } of answered.answers) {
      if (answered.open.some(({ request }) => request.id === id)) chunks.close(id, ok ? 'answered' : 'declined', input);
      else chunks.retell(id);
    }
    [answered, isDoubted] = [undefined, true];
  }
  async function last(): Promise<UIMessageChunk[]> {
    await goOnFromAnswers();
    // A sub-agent logs its request by itself, which can take a moment longer.
    if (result?.pending) await chunks.open({ request: await wholeRequest(source, result.pending), handle: '' });
    return [...chunks.end(), ...ending(result, !!start)];
  }

  for (;;) {
    for (const stored of await reader.read()) {
      if (stored.seq > (answered?.through ?? Infinity)) await goOnFromAnswers();
      const isOwn = stored.handle === handle;
      if (isOwn && (stored.type === 'turn' || stored.type === 'steer')) {
        result = undefined;
        if (start) return yield await last();
        if (!isWanted(stored, wanted)) continue;
        start = stored;
        yield [{ type: 'start', messageId: replyIdOf(start), messageMetadata: { turn: start.turn } }];
      } else if (isOwn && stored.type === 'result') {
        if (start ? stored.turn !== start.turn : !isGivenUp(stored.result, wanted)) continue;
        [result, isDoubted] = [stored.result, false];
        if (result.status !== 'pending') return yield await last();
      } else if (start) {
        isDoubted ||= stored.type === 'request-closed';
        if (isOwn && (stored.type === 'model-call' || stored.type === 'text-delta')) result = undefined;
        const event = await filledEvent(link, stored, signal);
        if (event) await chunks.add(event);
        // A page of tools' results can be large.
        const batch = stored.type.startsWith('tool') ? chunks.take(false) : [];
        if (!answered && batch.length > 0) yield batch;
      }
    }
    if (!reader.isCaughtUp) continue;
    await goOnFromAnswers();
    if (start) await addOpenRequests();
    if (result && !isDoubted) return yield await last();
    if (isOver) return yield [...(await last()), FAILED];
    const news = chunks.take(true);
    if (news.length > 0) yield news;
    if (await reader.waitForMore(SILENCE_MS)) continue;

    yield [];
    // A handle outlives a root that was terminated.
    isOver = (await hasEnded(source)) || (await hasEnded({ ...source, handle: ROOT }));
    // The request that closed may not have been one that the turn waited on.
    const asked = result && (await unlessAway(progressOf(source, result.turn, signal)));
    if (asked) [result, isDoubted] = [asked.result?.status === 'pending' ? asked.result : undefined, false];
  }
}

export async function* replyBatches(
  chat: Chat,
  source: Source,
  wanted: Wanted,
): AsyncGenerator<UIMessageChunk[], void, void> {
  const reader = new LogReader(source.link, filterOf(source), wanted.after, source.signal);
  try {
    yield* follow(chat, source, wanted, reader);
  } finally {
    reader.close();
  }
}
