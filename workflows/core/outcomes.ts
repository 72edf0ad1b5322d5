// Hands each job's outcome to the part of the core that wanted it.
import type { JobName, JobOutcome, ToolOutcome } from '../protocol/jobs.ts';
import { noUsage } from '../protocol/usage.ts';
import { childOf, remove, trace } from './basics.ts';
import { applyVerdict } from './budget.ts';
import { failCall, hearTool } from './calls.ts';
import { hearNotStarted, hearSalvage } from './children.ts';
import { endTurn, hearSaved } from './ending.ts';
import { estimateOfAttempt, hearModel } from './model-call.ts';
import type { Handle, Job } from './record.ts';
import { hearWaitFor } from './requests.ts';
import { hearDefinition } from './spawn.ts';

/** `cancelled` means that no attempt was running when the cancellation came. */
export interface JobFailure {
  error: string;
  cancelled: boolean;
}

/** `outcome` is null if the job failed. */
type Hearer<Name extends JobName> = (
  h: Handle,
  job: Extract<Job, { name: Name }>,
  outcome: JobOutcome<Name> | null,
  failure: JobFailure,
) => void;

function hearCall(h: Handle, job: Job, outcome: ToolOutcome | null, { error }: JobFailure): void {
  if (h.turn && outcome) return hearTool(h, h.turn, job.owner, outcome);
  const cause = h.turn?.ending?.error ?? error;
  failCall(h, job.owner, job.started ? `Stopped, with its outcome unknown: ${cause}.` : `Not run: ${cause}.`);
}

const HEARERS: { [Name in JobName]: Hearer<Name> } = {
  define(h, job, outcome, { error }) {
    const found = outcome ?? { error };
    const call = h.turn?.calls[0];
    if (!job.input.prompt) return hearDefinition(h, job.owner, found);
    if (!h.oneShot || !h.turn || !call) return;
    if ('error' in found) {
      h.oneShot.refusal = found.error;
      return failCall(h, 0, found.error);
    }
    const task = { agent: found.spec.name, prompt: job.input.prompt };
    hearTool(h, h.turn, 0, { kind: 'delegated', task, spec: found.spec });
  },

  model(h, _, outcome, { error, cancelled }) {
    if (!h.turn?.model) return;
    const usage = cancelled || outcome ? noUsage() : estimateOfAttempt(h);
    const ending = hearModel(h, h.turn, h.turn.model, outcome ?? { kind: 'failed', error, usage }) ?? h.turn.ending;
    if (ending) endTurn(h, ending);
  },

  tool: hearCall,
  review: hearCall,

  stash() {},

  save(h, job, outcome) {
    if (h.turn) hearSaved(h, h.turn, job.input.entry, outcome);
  },

  onSpawn(h, job, outcome, failure) {
    const child = childOf(h, job.owner);
    const { error } = outcome ?? failure;
    if (child && error !== undefined) hearNotStarted(h, child, `the onSpawn hook of ${child.agent} refused: ${error}`);
    else if (child) child.stage = 'due';
  },

  onClose(h, _, outcome, failure) {
    const { error } = outcome ?? failure;
    if (error !== undefined) trace(h, `onClose failed: ${error}`);
    if (h.closing) h.closing.hook = 'done';
  },

  onBudget(h, job, outcome, failure) {
    if (job.cancel) return;
    const { error } = outcome ?? failure;
    if (error !== undefined) trace(h, `onBudget failed, so the limit stands: ${error}`);
    applyVerdict(h, job.input.limit, outcome?.verdict ?? 'stop');
  },

  waitFor(h, job, outcome, { error }) {
    if (job.cancel) return;
    if (!outcome) trace(h, `waitFor failed, so ${job.input.id} is passed up: ${error}`);
    hearWaitFor(h, job.input.id, outcome?.answer);
  },

  salvage(h, job, outcome) {
    const child = childOf(h, job.owner);
    if (child) hearSalvage(h, child, outcome?.usage ?? null);
  },
};

export function hearJob(
  h: Handle,
  job: Job,
  outcome: unknown,
  failure: JobFailure = { error: '', cancelled: false },
): void {
  remove(h.jobs, job);
  (HEARERS[job.name] as Hearer<JobName>)(h, job, outcome as JobOutcome<JobName> | null, failure);
}

/** A job that is cancelled before it starts needs no activity to say so. */
export function dropUnstartedJobs(h: Handle): boolean {
  const dropped = h.jobs.filter((job) => job.cancel && !job.started);
  for (const job of dropped) hearJob(h, job, null, { error: 'cancelled', cancelled: true });
  return dropped.length > 0;
}
