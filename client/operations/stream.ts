// One turn's events. They come from the event log if the client has the store and the turn is in it.
import type { TreeEvent } from '../../transcripts/events/public.ts';
import type { StoredEvent } from '../../transcripts/events/rows.ts';
import { failedResult } from '../../workflows/protocol/blanks.ts';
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
import { explained, inspect } from './survey.ts';
import { ID_TAKEN, progressOf, withTermination } from './wait.ts';

export interface StreamOptions {
  /** Default: the turn under way, else the last, else the first. */
  turn?: number;
  /** Ends the stream by throwing the signal's reason. The turn goes on. */
  signal?: AbortSignal;
}

/** A handle that is terminated logs nothing, so after this much silence the server is asked. */
export const SILENCE_MS = 2_000;

/**
 * When the handle itself is asked. A `pending` in the log may not be confirmed yet, or may have had its answer. And a
 * handle whose writes fail has its Result all the same.
 */
const ASK_MS = { pending: 25, silent: 30_000, longest: 120_000 };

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

async function feedOf(source: Source, turn: number): Promise<Pick<Feed, 'result' | 'requests'>> {
  const seen = await inspect(source, (signal) => query(source, 'coppice.feed', { turn }, signal), source.signal);
  const { run, result } = withTermination(source, turn, seen);
  if (run === source.run) return { result, requests: seen.answer?.requests ?? [] };
  return { result: failedResult(source, turn, 'error', ID_TAKEN), requests: [] };
}

async function restOf(reader: LogReader): Promise<StoredEvent[]> {
  const rest = await reader.read();
  return reader.isCaughtUp ? rest : [...rest, ...(await restOf(reader))];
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
  /** The last Result in the log, while nothing there says that the turn has gone on. */
  let pending: Feed['result'] = null;
  let mayHaveRequests = false;
  let [askAt, askAfterMs] = [Date.now() + ASK_MS.silent, ASK_MS.silent];
  const askIn = (ms: number): void => void ([askAt, askAfterMs] = [Date.now() + ms, ms]);
  for (;;) {
    for (const stored of await reader.read()) {
      signal?.throwIfAborted();
      mayHaveRequests ||= stored.type === 'request' || stored.type === 'turn';
      const isOwn = stored.handle === handle && stored.turn === turn;
      if (isOwn || (stored.type === 'request-closed' && stored.id === pending?.pending?.id)) pending = null;
      if (!pending) askIn(ASK_MS.silent);
      if (!isOwn || stored.type === 'turn') continue;
      if (stored.type !== 'result') {
        const event = await filledEvent(link, stored, signal);
        if (event) yield* narrow(event);
      } else if (stored.result.status === 'pending') {
        [pending, askAt, askAfterMs] = [stored.result, 0, ASK_MS.pending];
      } else return yield { type: 'result', result: await wholeResult(source, stored.result) };
    }
    if (!reader.isCaughtUp) continue;
    if (mayHaveRequests) {
      const open = await openRequestEvents(source);
      yield* tell(open.flatMap((event) => (event.type === 'request' ? event.request : [])));
    }
    mayHaveRequests = false;
    if (Date.now() >= askAt) {
      const asked = await unlessAway(explained(source, feedOf(source, turn)));
      const result: Feed['result'] = asked ? asked.result : pending;
      yield* tell(asked?.requests ?? []);
      if (result) {
        // What led to it may have reached the log meanwhile.
        for (const stored of await restOf(reader)) {
          const event = stored.handle === handle && stored.turn === turn && (await filledEvent(link, stored, signal));
          if (event) yield* narrow(event);
        }
        return yield { type: 'result', result: await wholeResult(source, result) };
      }
      askIn(Math.min(2 * askAfterMs, ASK_MS.longest));
    }
    const waitMs = Math.min(SILENCE_MS, askAt - Date.now());
    if (!(await reader.waitForMore(waitMs)) && (await hasEnded(source))) askAt = 0;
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
