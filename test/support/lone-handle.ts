// One handle's state machine, with the test in the place of its activities and its children.
import { createHandle, createRoot } from '../../workflows/core/create.ts';
import { type Effect, effects } from '../../workflows/core/effects.ts';
import { type Event, step, verb } from '../../workflows/core/machine.ts';
import type { HandleRecord, Job } from '../../workflows/core/record/record.ts';
import type { AgentSpec, Report } from '../../workflows/protocol/messages.ts';
import { whole } from '../../workflows/protocol/text.ts';
import { modelUsage } from '../../workflows/protocol/usage.ts';
import type { Verb } from '../../workflows/protocol/verbs.ts';

export const NOW = Date.UTC(2030, 0, 1);
export const RUN = '0198c0de-0000-7000-8000-0123456789ab';

export function specOf(name: string, fields: Partial<AgentSpec> = {}): AgentSpec {
  return { name, budget: {}, hooks: [], model: 'model', baseBytes: 9, outputCap: 9, heartbeatTimeoutMs: 9, ...fields };
}

export function replyOf(fields: object = {}) {
  const usage = modelUsage('a-model-with-a-long-name-2030', { input: 12_345, output: 678 }, 47_205_000);
  return { kind: 'reply', usage, size: 9, text: whole('done'), calls: [], ...fields };
}

export class LoneHandle {
  readonly h: HandleRecord;
  readonly parent: LoneHandle | undefined;
  now = NOW;
  /** Whether `settle` finishes the jobs that only write to the log. A spawned handle does as its parent. */
  writesLog = true;

  constructor(h: HandleRecord, parent?: LoneHandle) {
    this.h = h;
    this.parent = parent;
  }

  static root(input: object = {}, tree = 'tree'): LoneHandle {
    return new LoneHandle(createRoot(tree, RUN, input, NOW));
  }

  hear(event: Event): void {
    step(this.h, event, this.now);
  }

  verb(name: Verb, input: unknown, key?: string) {
    return verb(this.h, name, input, this.now, key);
  }

  jobs(name: Job['name']): Job[] {
    return this.h.jobs.filter((job) => job.name === name);
  }

  finish(job: Job, outcome: unknown): void {
    this.hear({ type: 'jobDone', job: job.id, outcome });
  }

  /** Takes the effects. Messages to and from its parent are delivered until there are no more; the rest are returned. */
  settle(): Effect[] {
    const taken = [...effects(this.h)];
    for (let log; this.writesLog && ([log] = this.jobs('log')).length > 0;) {
      this.finish(log, { isLogged: true });
      taken.push(...effects(this.h));
    }
    const reports = taken.flatMap((effect): Report[] => (effect.type === 'report' ? [effect.report] : []));
    if (!this.parent || reports.length === 0) return taken;
    for (const report of reports) {
      this.parent.hear({ type: 'report', report });
      this.hear({ type: 'reportDelivered', seq: report.seq });
    }
    for (const effect of this.parent.settle()) if (effect.type === 'order') this.hear(effect);
    return [...taken, ...this.settle()];
  }

  spawn(spec: AgentSpec): LoneHandle {
    this.verb('spawn', { agent: spec.name });
    this.finish(this.jobs('define')[0], { spec });
    const start = this.settle().find((effect) => effect.type === 'startChild')!;
    this.hear({ type: 'childStarted', child: start.child });
    return Object.assign(new LoneHandle(createHandle(start.input, NOW), this), { writesLog: this.writesLog });
  }
}
