// What one activity writes to the event log: first the events that its handle sent along, and then its own.
import { log } from '@temporalio/activity';
import { NoEventLog } from '../../store/events.ts';
import type { StoreScope } from '../../store/store.ts';
import { foldDeltas, isDelta, rowOf } from '../../transcripts/events/rows.ts';
import { EVENT_KEY, type Keyed, type StoredPosition, type WireEvent } from '../../workflows/protocol/events.ts';
import type { Position, Scope } from '../../workflows/protocol/jobs.ts';
import type { EventWriter, Source, Urgency } from './writer.ts';

const DELTA_CHARS = 16 * 1024;

const warned = new WeakSet<EventWriter>();

/** After a write has failed it writes no more, so the log has no gap. The handle then says what is missing. */
export class JobLog implements Source {
  #events: WireEvent[] = [];
  #position: ReturnType<Source['take']>['position'];
  #deltas = 0;
  #fault: Error | undefined;
  #isWriting = false;
  #onIdle: (() => void) | undefined;
  readonly #toFold = new Set<string>();

  constructor(
    private readonly writer: EventWriter,
    private readonly where: StoreScope,
    private readonly scope: Scope,
  ) {
    const { events, position } = scope.log ?? {};
    if (position) this.moveTo(position, 'before');
    if (!events) return;
    this.#events = [...events];
    this.#request('soon');
  }

  add(...events: Keyed[]): void {
    const { log: rider, handle } = this.scope;
    if (!rider || this.#fault) return;
    for (const event of events) this.#events.push({ at: Date.now(), handle, turn: rider.turn, ...event });
    this.#request('soon');
  }

  addDelta(attemptId: string, type: 'text-delta' | 'reasoning-delta', text: string): void {
    const last = this.#events.at(-1);
    if (last && isDelta(last) && last.type === type && last.text.length < DELTA_CHARS) last.text += text;
    else if (text) {
      this.add({
        type,
        text,
        key: EVENT_KEY.deltas(attemptId) + ++this.#deltas,
        unless: EVENT_KEY.attemptEnd(attemptId),
      });
      if (this.#deltas === 2) this.foldAfterwards(attemptId);
    }
  }

  foldAfterwards(attemptId: string): void {
    this.#toFold.add(attemptId);
  }

  /** Where the transcript ends before this job has stored its entry, or after. */
  moveTo({ head, unsaved }: Position, when: 'before' | 'after'): void {
    const { log: rider, handle } = this.scope;
    if (!rider || this.#fault) return;
    const body = JSON.stringify({ head, unsaved, turn: rider.turn, steers: rider.steers } satisfies StoredPosition);
    this.#position = { ...this.where, handle, version: 2 * rider.job + Number(when === 'after'), body };
    this.#request('later');
  }

  /** Throws unless all has been written, or the store has no log to write to. */
  async finish(): Promise<void> {
    while (this.#isWriting || this.#hasUnwritten) {
      if (this.#hasUnwritten) this.#request('now');
      await new Promise<void>((resolve) => (this.#onIdle = resolve));
    }
    if (this.#fault instanceof NoEventLog) return this.#warn(this.#fault);
    if (this.#fault) throw this.#fault;
    for (const id of this.scope.log ? this.#toFold : [])
      this.writer.meanwhile(foldDeltas(this.writer.store, this.where, id));
  }

  take(): ReturnType<Source['take']> {
    const taken = { events: this.#events.splice(0).map((event) => rowOf(this.where, event)), position: this.#position };
    [this.#position, this.#isWriting] = [undefined, true];
    return taken;
  }

  written(fault?: Error): void {
    this.#isWriting = false;
    if (fault) [this.#fault, this.#events, this.#position] = [fault, [], undefined];
    this.#onIdle?.();
  }

  get #hasUnwritten(): boolean {
    return this.#events.length > 0 || this.#position !== undefined;
  }

  #request(urgency: Urgency): void {
    this.writer.request(this, urgency);
  }

  #warn({ message }: Error): void {
    if (!warned.has(this.writer)) log.warn(`No events are being logged. ${message}`);
    warned.add(this.writer);
  }
}
