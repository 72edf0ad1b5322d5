// One handle's core, on any engine, with a tape of all that it is given.
import { migrate } from '../../workflows/core/migrate.ts';
import type { HandleRecord } from '../../workflows/core/record/record.ts';
import * as today from '../../workflows/core/index.ts';
import { RELEASED } from '../../workflows/released/index.ts';
import type { Core, Cue, Tape } from './tape.ts';

export const RELEASED_CORES = RELEASED.map(({ core }) => core as unknown as Core);

export class Machine {
  readonly tape: Tape = [];
  private core: Core;
  private record: any;
  private view?: HandleRecord;

  constructor(cue: Extract<Cue, ['createRoot' | 'createHandle', ...unknown[]]>, core: Core = today) {
    this.core = core;
    const [create, ...args] = JSON.parse(this.note(cue));
    this.record = core[create](...args);
  }

  /** The record as today's engine has it. So every check on an earlier engine's is a check of `migrate` too. */
  get h(): HandleRecord {
    return (this.view ??= migrate(this.record));
  }

  get isOnToday(): boolean {
    return this.core === today;
  }

  get isFinished(): boolean {
    return this.core.isFinished(this.record);
  }

  get nextTimer(): number | null {
    return this.core.nextTimer(this.record);
  }

  step(event: Parameters<Core['step']>[1], now: number): void {
    this.note(['step', event, now]);
    this.core.step(this.record, event, now);
  }

  verb(name: Parameters<Core['verb']>[1], input: unknown, now: number) {
    this.note(['verb', name, input, now]);
    return this.core.verb(this.record, name, input, now);
  }

  /** Performs effects until `perform` returns true, and returns whether it did. */
  take(perform: (effect: any) => boolean): boolean {
    let [count, stopped] = [0, false];
    for (const effect of this.core.effects(this.record)) {
      count++;
      this.view = undefined;
      if ((stopped = perform(effect))) break;
    }
    this.note(['take', stopped ? count : null]);
    return stopped;
  }

  /** Continues as new, which is always on today's engine. */
  carry(): void {
    this.note(['carry']);
    this.record = migrate(JSON.parse(JSON.stringify(this.record)));
    this.core = today;
  }

  private note(cue: Cue): string {
    this.view = undefined;
    const line = JSON.stringify(cue);
    this.tape.push(line);
    return line;
  }
}
