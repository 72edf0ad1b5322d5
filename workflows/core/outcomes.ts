// Hands each job's outcome to the part of the core that wanted it.
import { failedResult } from '../protocol/blanks.ts';
import { EVENT_KEY, eventsOfAttempt, type Logged } from '../protocol/events.ts';
import type { JobName, JobOutcome, ToolOutcome } from '../protocol/jobs.ts';
import type { Outcome } from '../protocol/messages.ts';
import type { Result } from '../protocol/types.ts';
import { addUsage, noUsage } from '../protocol/usage.ts';
import { applyDecision } from './budget/appeals.ts';
import { releaseReservations } from './turn/reservation.ts';
import { hearNotStarted, hearSalvage } from './children/children.ts';
import { hearDefinition } from './children/spawn.ts';
import { finishTask, hearSettle } from './commissions/commissions.ts';
import { hearCarrier } from './log.ts';
import { childOfJob, idOf, trace } from './record/access.ts';
import { noteEvent } from './record/events.ts';
import { remove } from './record/lists.ts';
import { endingOf } from './record/phase.ts';
import type { Child, HandleRecord, Job } from './record/record.ts';
import { noteRefusal } from './record/replies.ts';
import { hearWaitFor } from './requests/answers.ts';
import { hearModel } from './turn/agent-loop.ts';
import { endingOfCall, failCall, hearTask, hearTool } from './turn/calls.ts';
import { hearAgentDefinition } from './turn/one-shot.ts';
import { noteResult, toResult } from './turn/results.ts';
import { endTurn } from './turn/stop.ts';
import { estimateOfAttempt, hearNotSaved, hearPartial, hearSaved, keepPartial } from './turn/transcript.ts';
import { warn } from './turn/warnings.ts';
import { hearBranch } from './verbs/rewind.ts';
import { scheduleWake } from './verbs/wakes.ts';

/** `cancelled` means that no attempt was running when the cancellation came. */
export interface JobFailure {
  error: string;
  cancelled: boolean;
}

/** `outcome` is null if the job failed. */
type Hearer<Name extends JobName> = (
  h: HandleRecord,
  job: Extract<Job, { name: Name }>,
  outcome: JobOutcome<Name> | null,
  failure: JobFailure,
) => void;

function hearCall(
  h: HandleRecord,
  { owner, started, cancel, input }: Extract<Job, { name: 'tool' | 'review' }>,
  outcome: ToolOutcome | null,
  { error }: JobFailure,
): void {
  if (!owner) return;
  if (!outcome) {
    const cause = (endingOfCall(h, owner.id) ?? (cancel && h.turn?.plannedEnding))?.error ?? error;
    return failCall(h, owner.id, started ? `Stopped, with its outcome unknown: ${cause}.` : `Not run: ${cause}.`);
  }
  if (outcome.usage) h.usage = addUsage(h.usage, outcome.usage);
  if (outcome.uncounted && h.turn && owner.id >= 0)
    h.turn.plannedEnding = { status: 'error', error: outcome.uncounted };
  else if (outcome.uncounted) trace(h, outcome.uncounted);
  for (const wake of cancel ? [] : (outcome.wakes ?? [])) {
    const reply = scheduleWake(h, wake);
    if (!reply.ok) noteRefusal(h, 'wake', reply);
    if (!reply.ok && h.turn) warn(h, h.turn, [`a tool's wake was not set: ${reply.error}`]);
  }
  hearTool(h, owner.id, input, outcome);
}

/** A child has ended, with its last report's outcome or for the given reason. */
export function hearChildEnd(h: HandleRecord, child: Child, end: Outcome | string): void {
  if (child.kept && !child.kept.inTurn && child.kept.sends.length === 0) return;
  const address = { tree: h.tree, handle: idOf(h, child) };
  const result = (): Result =>
    typeof end === 'string' ? failedResult(address, 1, 'error', end) : toResult(h.tree, end);
  const logged = { handle: address.handle, turn: 1, isCertain: true } as const;
  if (child.mode !== 'spawned' && !child.kept && !child.launch) {
    if (typeof end !== 'string') noteResult(h, end, logged);
    else noteEvent(h, { type: 'result', key: EVENT_KEY.result(address.handle, 1), result: result() }, logged);
  }
  if (!finishTask(h, child.number, result)) hearTask(h, child, end);
}

/** The child's workflow never ran. */
export function failChild(h: HandleRecord, child: Child, error: string): void {
  hearNotStarted(h, child, error);
  hearChildEnd(h, child, error);
}

const HEARERS: { [Name in JobName]: Hearer<Name> } = {
  define(h, { owner, input }, outcome, { error }) {
    if (owner?.kind === 'verb') hearDefinition(h, owner.id, outcome ?? { error });
    else if (h.turn && input.prompt) hearAgentDefinition(h, input.prompt, outcome ?? { error });
  },

  model(h, job, heard, { error, cancelled }) {
    if (!h.turn) return;
    const outcome = heard ?? { kind: 'failed', error, usage: cancelled ? noUsage() : estimateOfAttempt(h) };
    h.usage = addUsage(h.usage, outcome.usage);
    releaseReservations(h);
    for (const event of outcome.isLogged ? [] : eventsOfAttempt(job.input, outcome, false, h.now))
      noteEvent(h, event, { isCertain: job.started || undefined });
    if (endingOf(h.turn) && job.started && outcome.kind === 'failed' && outcome.text?.bytes !== 0)
      keepPartial(h, h.turn, job.input, outcome.text);
    // A turn that is stopping has to stop the calls of a reply that still came.
    const ending = hearModel(h, h.turn, job.input, outcome) ?? endingOf(h.turn);
    if (ending) endTurn(h, ending);
  },

  tool: hearCall,
  review: hearCall,

  partial(h, job, outcome) {
    if (h.turn && outcome?.text) hearPartial(h, h.turn, job.input, outcome.text);
  },

  stash() {},
  log() {},

  branch: (h, { owner }, outcome, { error }) => hearBranch(h, owner?.id ?? 0, outcome ?? { error }),

  settle: (h, job, outcome, { error }) => hearSettle(h, job.input, outcome, error),

  save(h, job, outcome, { error }) {
    if (!h.turn) return;
    if (outcome) hearSaved(h, h.turn, job.input.entry, outcome);
    else hearNotSaved(h, h.turn, error);
  },

  onSpawn(h, job, outcome, failure) {
    const child = childOfJob(h, job);
    const { error } = outcome ?? failure;
    if (child && error !== undefined) failChild(h, child, `the onSpawn hook of ${child.agent} refused: ${error}`);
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
    applyDecision(h, job.input.limit, outcome?.verdict ?? 'stop');
  },

  waitFor(h, job, outcome, { error }) {
    if (job.cancel) return;
    if (!outcome) trace(h, `waitFor failed, so ${job.input.id} is passed up: ${error}`);
    hearWaitFor(h, job.input.id, outcome?.answer);
  },

  salvage(h, job, outcome) {
    const child = childOfJob(h, job);
    if (!child) return;
    hearSalvage(h, child, outcome?.usage ?? null);
    hearChildEnd(h, child, `${idOf(h, child)} was terminated by an operator`);
  },
};

export function hearJob(
  h: HandleRecord,
  job: Job,
  outcome: unknown,
  failure: JobFailure = { error: '', cancelled: false },
): void {
  remove(h.jobs, job);
  hearCarrier(h, job, outcome as Logged | null, failure.error);
  (HEARERS[job.name] as Hearer<JobName>)(h, job, outcome as JobOutcome<JobName> | null, failure);
}

/** A job that is cancelled before it starts needs no activity to say so. */
export function dropUnstartedJobs(h: HandleRecord): boolean {
  const dropped = h.jobs.filter((job) => job.cancel && !job.started);
  for (const job of dropped) hearJob(h, job, null, { error: 'cancelled', cancelled: true });
  return dropped.length > 0;
}
