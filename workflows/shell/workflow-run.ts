import { CancellationScope } from '@temporalio/workflow';
import { type Event, step, verb } from '../core/machine.ts';
import type { HandleRecord } from '../core/record/record.ts';
import type { EngineHost } from '../protocol/engine.ts';
import type { Reply } from '../protocol/types.ts';
import type { Verb } from '../protocol/verbs.ts';
import type { DeferredVerb } from './carry.ts';

/** A handle's record, and what one workflow run has in flight for it. None of the latter survives continue-as-new. */
export class WorkflowRun {
  /** The record has changed, or something in flight has ended, since the shell last looked. */
  changed = true;
  /** Signals and child starts: those in flight, and those that have ended. */
  sends = 0;
  sent = 0;
  /** The jobs that have just been cancelled. */
  readonly aborted: number[] = [];
  readonly jobs = new Map<number, CancellationScope>();
  /** Scopes whose jobs ended uncancelled, for the next jobs to use. */
  readonly spareScopes: CancellationScope[] = [];
  /** Children that this run started and whose workflows have not ended. */
  readonly children = new Set<number>();
  /** How many this run has taken; Temporal limits both. */
  updates = 0;
  signals = 0;
  readonly #shield = new CancellationScope({ cancellable: false });
  #unanswered: { record: { reply?: Reply }; resolve: (reply: Reply) => void }[] = [];

  /** Verbs that go to the successor with the record. */
  readonly deferred: DeferredVerb[] = [];

  constructor(
    readonly host: EngineHost,
    readonly h: HandleRecord,
    /** The first argument of the next run, which is what Temporal gives a retry of that run. */
    readonly retryInput: unknown,
  ) {}

  get mustMove(): boolean {
    return this.host.successor?.isDue() ?? false;
  }

  step(event: Event): void {
    if (event.type === 'order' || event.type === 'report') this.signals++;
    step(this.h, event, Date.now());
    this.notify();
  }

  verb(name: Verb, input: unknown, fallbackKey?: string): { reply?: Reply } {
    if (fallbackKey === undefined) this.signals++;
    const record = verb(this.h, name, input, Date.now(), fallbackKey);
    this.notify();
    return record;
  }

  replyOf(record: { reply?: Reply }): Promise<Reply> {
    this.updates++;
    return new Promise((resolve) => {
      this.#unanswered.push({ record, resolve });
      this.answerUpdates();
    });
  }

  get hasUnansweredUpdates(): boolean {
    return this.#unanswered.length > 0;
  }

  answerUpdates(): void {
    for (const { record, resolve } of this.#unanswered) if (record.reply) resolve(record.reply);
    this.#unanswered = this.#unanswered.filter(({ record }) => !record.reply);
  }

  /** Temporal's Cancel closes the handle in good order, so it must not cancel what is being sent. */
  send(work: () => Promise<void>): void {
    this.sends++;
    void this.#shield.run(work).then(() => {
      this.sends--;
      this.sent++;
      this.notify();
    });
  }

  notify(): void {
    this.changed = true;
    this.answerUpdates();
  }
}
