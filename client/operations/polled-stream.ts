// A turn's events without the event log, put together from the feed query, the transcript's new messages, and the
// text in the heartbeats of the model call in flight.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import type { ModelMessage } from 'ai';
import { callDetails, resultDetails } from '../../transcripts/events/public.ts';
import { activityNameOf, type LiveText } from '../../workflows/protocol/jobs.ts';
import type { Feed } from '../../workflows/protocol/queries.ts';
import type { Request, Result } from '../../workflows/protocol/types.ts';
import { sleep } from '../transport/async.ts';
import type { Source } from './errands.ts';
import { readMessages, wholeRequest, wholeResult } from './read.ts';
import type { Target } from '../transport/target.ts';
import { query } from '../transport/query.ts';
import { explained, inspect } from './survey.ts';
import { patiently, withTermination } from './wait.ts';

export type StreamEvent =
  | { type: 'text-delta'; text: string }
  /** The model call starts again: drop the text that came since the last `tool-call` or `tool-result`. */
  | { type: 'reset' }
  | { type: 'tool-call'; id: string; name: string; input: unknown }
  | { type: 'tool-result'; id: string; name: string; output: unknown; isError: boolean }
  | { type: 'request'; request: Request }
  | { type: 'result'; result: Result };

const POLL_MS = { busy: 100, quiet: 1_000 };

/** What the reader has been told, so that nothing is told twice. */
class EventTracker {
  /** The text of earlier replies since the last tool event, which a `reset` drops too. */
  #earlierText = '';
  #liveText = '';
  #attempt = '';
  readonly #openCalls = new Set<string>();

  *#restart(): Generator<StreamEvent> {
    if (!this.#liveText) return;
    this.#liveText = '';
    yield { type: 'reset' };
    if (this.#earlierText) yield { type: 'text-delta', text: this.#earlierText };
  }

  *#text(text: string): Generator<StreamEvent> {
    if (!text.startsWith(this.#liveText)) yield* this.#restart();
    const delta = text.slice(this.#liveText.length);
    this.#liveText = text;
    if (delta) yield { type: 'text-delta', text: delta };
  }

  *live({ entry, attempt }: NonNullable<Feed['live']>, beats: LiveText[]): Generator<StreamEvent> {
    if (this.#attempt !== `${entry} ${attempt}`) yield* this.#restart();
    this.#attempt = `${entry} ${attempt}`;
    const beat = beats.find((each) => each.entry === entry && each.attempt === attempt);
    if (beat && !this.#liveText.startsWith(beat.text)) yield* this.#text(beat.text);
  }

  *message({ role, content }: ModelMessage): Generator<StreamEvent> {
    const parts = typeof content === 'string' ? [{ type: 'text' as const, text: content }] : content;
    if (role === 'assistant') {
      yield* this.#text(parts.map((part) => (part.type === 'text' ? part.text : '')).join(''));
      this.#earlierText += this.#liveText;
      this.#liveText = '';
    }
    for (const part of parts) {
      if (part.type === 'tool-call') {
        this.#openCalls.add(part.toolCallId);
        this.#earlierText = '';
        yield callDetails(part);
      }
      if (part.type === 'tool-result' && this.#openCalls.delete(part.toolCallId)) yield resultDetails(part);
    }
  }
}

async function heartbeatsOf({ link }: Target, { raw }: WorkflowExecutionDescription): Promise<LiveText[]> {
  const { payloadCodecs, payloadConverter } = link.client.options.loadedDataConverter;
  let payloads = (raw.pendingActivities ?? [])
    .filter(({ activityType }) => activityType?.name === activityNameOf('model'))
    .flatMap(({ heartbeatDetails }) => heartbeatDetails?.payloads ?? []);
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloads.flatMap((payload) => payloadConverter.fromPayload<LiveText | null | undefined>(payload) ?? []);
}

export async function* polledStream(
  target: Target,
  options: { turn?: number; signal?: AbortSignal },
): AsyncGenerator<StreamEvent, void, undefined> {
  const tracker = new EventTracker();
  const toldRequests = new Set<string>();
  let { turn } = options;
  let begun = false;
  let read: { head: string | null; span: string } | undefined;

  /** Once it has begun, a stream outlasts restarts as a wait does. */
  const get = <T>(task: (signal: AbortSignal) => Promise<T>): Promise<T> =>
    target.link.race([(signal) => (begun ? patiently(() => task(signal), signal) : task(signal))], options.signal);

  for (let pauseMs = POLL_MS.busy; ; await get((signal) => sleep(pauseMs, signal))) {
    const seen = await get((signal) =>
      explained(
        target,
        inspect(target, (inner) => query(target, 'coppice.feed', { turn }, inner), signal),
      ),
    );
    const { run, result, turn: pinned } = withTermination(target, turn, seen);
    const { span, live, requests = [] } = seen.answer ?? {};
    const source = (signal: AbortSignal): Source => ({ ...target, run, signal });
    turn = pinned;
    begun = true;
    pauseMs = live ? POLL_MS.busy : Math.min(pauseMs * 1.2, POLL_MS.quiet);

    if (span && JSON.stringify(span) !== read?.span) {
      const after = read ? read.head : span.after;
      for (const message of await get((signal) => readMessages(source(signal), span, after))) {
        yield* tracker.message(message);
      }
      read = { head: span.head, span: JSON.stringify(span) };
      pauseMs = POLL_MS.busy;
    }
    if (live) yield* tracker.live(live, await heartbeatsOf(target, seen.description));
    for (const request of requests.filter(({ id }) => !toldRequests.has(id))) {
      toldRequests.add(request.id);
      yield { type: 'request', request: await get((signal) => wholeRequest(source(signal), request)) };
    }
    if (result) return yield { type: 'result', result: await get((signal) => wholeResult(source(signal), result)) };
  }
}
