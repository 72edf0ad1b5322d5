// Notes what has happened, for the event log. `core/log.ts` gets it there.
import { type CallRef, EVENT_KEY, type Keyed, type RequestOutcome, type WireEvent } from '../../protocol/events.ts';
import type { TextOrRef } from '../../protocol/text.ts';
import type { Answer } from '../../protocol/types.ts';
import { remove } from './lists.ts';
import type { HandleRecord } from './record.ts';

export type Attribution = Partial<Pick<WireEvent, 'handle' | 'turn' | 'isCertain'>>;

export function noteEvent(h: HandleRecord, event: Keyed, attribution?: Attribution): void {
  h.log.outbox.push({ at: h.now, handle: h.id, turn: h.log.turn, ...event, ...attribution });
}

/** Without the rest of the origin. */
export const callRefOf = ({ step, index }: CallRef): CallRef => ({ step, index });

export function closingOf(outcome: RequestOutcome, { ok, ...answer }: Answer): Keyed {
  return { type: 'request-closed', key: EVENT_KEY.closed(answer.id), outcome, ...answer };
}

/** A request of the handle's own that closes without this is taken to be withdrawn. */
export function noteClosed(h: HandleRecord, answer: Answer, outcome: RequestOutcome): void {
  if (!h.log.requests.includes(answer.id)) return;
  remove(h.log.requests, answer.id);
  noteEvent(h, closingOf(outcome, answer));
}

/** A turn has started, or steers have joined it for the time that `steers` says. */
export function notePrompts(h: HandleRecord, turn: number, steers: number, items: { text: TextOrRef }[]): void {
  Object.assign(h.log, { turn, steers });
  const prompts = items.map(({ text }) => text);
  noteEvent(h, { type: steers ? 'steer' : 'turn', key: EVENT_KEY.turn(h.id, turn, steers), prompts, steers });
}
