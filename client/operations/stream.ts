// One turn's events. They come from the event log if the client has the store and the turn is in it.
import type { TreeEvent } from '../../transcripts/events/public.ts';
import { EVENT_KEY } from '../../workflows/protocol/events.ts';
import type { Feed } from '../../workflows/protocol/queries.ts';
import { hasCode } from '../errors.ts';
import { isOpen } from '../transport/history.ts';
import { query } from '../transport/query.ts';
import { type Target, workflowOf } from '../transport/target.ts';
import type { Source } from './errands.ts';
import { filledEvent, filterOf, findEvents } from './events.ts';
import { fromLog } from './from-store.ts';
import { openRequestEvents, storedPositionOf, storedRunOf } from './in-store.ts';
import { checkOptions, checkTurn } from './input.ts';
import { LogReader } from './log-reader.ts';
import { polledStream, type StreamEvent } from './polled-stream.ts';
import { wholeRequest, wholeResult } from './read.ts';
import { explained } from './survey.ts';
import { progressOf } from './wait.ts';

export interface StreamOptions {
  /** Default: the turn under way, else the last, else the first. */
  turn?: number;
  /** Ends the stream by throwing the signal's reason. The turn goes on. */
  signal?: AbortSignal;
}

/** A handle that is terminated logs nothing, so after this much silence the server is asked. */
export const SILENCE_MS = 2_000;

/** Null while the server or the workers are away. */
export function unlessAway<T>(asking: Promise<T>): Promise<T | null> {
  return asking.catch((error: unknown) => {
    if (hasCode(error, 'noServer', 'noWorker')) return null;
    throw error;
  });
}

export async function hasEnded(source: Source): Promise<boolean> {
  const description = await unlessAway(source.link.describe(workflowOf(source), source.signal));
  return !!description && !isOpen(description);
}

/** Where the turn starts in the log, or will. Undefined if it may not be there whole. */
async function startOf(
  source: Source,
  asked: number | undefined,
): Promise<{ turn: number; after: number } | undefined> {
  const { handle } = source;
  const end = await fromLog(source, (log) => log.last());
  const [position, [born]] = await Promise.all([
    storedPositionOf(source),
    findEvents(source, [EVENT_KEY.child(handle)]),
  ]);
  if (end === undefined || (!position && !born)) return undefined;
  // Only the handle knows of a turn that has yet to start.
  const current = async (): Promise<number> =>
    (await unlessAway(explained(source, progressOf(source, undefined, source.signal))))?.turn ?? (position?.turn || 1);
  const turn = asked ?? (await current());
  const [first] = await findEvents(source, [EVENT_KEY.turn(handle, turn), EVENT_KEY.result(handle, turn)]);
  const isWhole = born || first?.type === 'turn' || turn > (position?.turn ?? Infinity);
  return isWhole ? { turn, after: first ? first.seq - 1 : end } : undefined;
}

/** Gives the handle's own events the stream's six types. */
function narrower(): (event: TreeEvent) => StreamEvent[] {
  // A stream's `reset` also drops the text of earlier replies since the last tool event.
  let [earlier, live] = ['', ''];
  const openCalls = new Set<string>();
  return (event) => {
    const { cursor, at, tree, run, handle, turn, ...own } = event;
    switch (own.type) {
      case 'text-delta':
        live += own.text;
        return [own];
      case 'model-call':
        if (own.error === undefined) [earlier, live] = [earlier + live, ''];
        return [];
      case 'reset':
        if (!live) return [];
        live = '';
        return earlier ? [own, { type: 'text-delta', text: earlier }] : [own];
      case 'tool-call':
        earlier = '';
        openCalls.add(own.id);
        return [own];
      case 'tool-result': {
        const { background, ...result } = own;
        return openCalls.delete(own.id) ? [result] : [];
      }
      default:
        return [];
    }
  };
}

async function* loggedStream(
  source: Source,
  turn: number,
  reader: LogReader,
): AsyncGenerator<StreamEvent, void, undefined> {
  const { link, handle, signal } = source;
  const narrow = narrower();
  const told = new Set<string>();
  async function* tell(requests: Feed['requests']): AsyncGenerator<StreamEvent> {
    for (const request of requests.filter(({ id }) => !told.has(id))) {
      told.add(request.id);
      yield { type: 'request', request: await wholeRequest(source, request) };
    }
  }
  let pending: Feed['result'] = null;
  let [mayHaveRequests, isOver] = [false, false];
  for (;;) {
    for (const stored of await reader.read()) {
      signal?.throwIfAborted();
      mayHaveRequests ||= stored.type === 'request';
      if (stored.handle !== handle || stored.turn !== turn) continue;
      mayHaveRequests ||= stored.type === 'turn';
      if (stored.type === 'result') {
        if (stored.result.status !== 'pending')
          return yield { type: 'result', result: await wholeResult(source, stored.result) };
        pending = stored.result;
      } else if (stored.type !== 'turn') {
        const event = await filledEvent(link, stored, signal);
        if (event) yield* narrow(event);
      }
    }
    if (!reader.isCaughtUp) continue;
    if (mayHaveRequests)
      yield* tell(
        (await openRequestEvents(source)).flatMap((event) => (event.type === 'request' ? event.request : [])),
      );
    mayHaveRequests = false;
    if (pending) {
      // An answer may have been taken that is not in the log yet.
      const feed = await unlessAway(query(source, 'coppice.feed', { turn }, signal));
      const result = feed ? feed.result : pending;
      pending = null;
      yield* tell(feed?.requests ?? []);
      isOver = await hasEnded(source);
      if (result?.status === 'pending' && !isOver)
        return yield { type: 'result', result: await wholeResult(source, result) };
      if (isOver) continue;
    }
    const last = isOver && (await unlessAway(progressOf(source, turn, signal)))?.result;
    if (last) return yield { type: 'result', result: await wholeResult(source, last) };
    if (!(await reader.waitForMore(SILENCE_MS))) isOver = await hasEnded(source);
  }
}

export async function* stream(target: Target, options: StreamOptions): AsyncGenerator<StreamEvent, void, undefined> {
  checkOptions('stream', options, ['turn', 'signal']);
  checkTurn('stream', options.turn);
  const { signal } = options;
  const run = await storedRunOf(target, signal);
  const source = run === undefined ? undefined : { ...target, run, signal };
  const start = source && (await startOf(source, options.turn));
  if (!source || !start) return yield* polledStream(target, options);
  const reader = new LogReader(target.link, filterOf(source), start.after, signal);
  try {
    yield* loggedStream(source, start.turn, reader);
  } finally {
    reader.close();
  }
}
