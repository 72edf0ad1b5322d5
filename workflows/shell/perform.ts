// Turns the core's effects into Temporal's commands, and their outcomes into the core's events.
import {
  type ActivityOptions,
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  isCancellation,
  type LocalActivityOptions,
  ParentClosePolicy,
  rootCause,
  scheduleActivity,
  scheduleLocalActivity,
  sleep,
  startChild,
} from '@temporalio/workflow';
import type { Effect } from '../core/effects.ts';
import type { Event } from '../core/machine.ts';
import type { HandleRecord, Job } from '../core/record/record.ts';
import { activityIdOf, activityNameOf, type JobName, type Scope } from '../protocol/jobs.ts';
import type { HandleInput } from '../protocol/messages.ts';
import { FAILURE, parentIdOf, SIGNAL, WORKFLOW, workflowIdOf } from '../protocol/names.ts';
import { messageOf, preview } from '../protocol/text.ts';
import { childSummary, jobSummary } from './details.ts';
import { guarded } from './guard.ts';
import type { WorkflowRun } from './workflow-run.ts';

const EVICTION_TRIES = 15;

/**
 * Model and tool jobs handle their own faults, so Temporal retries them only for a lost worker or store, for ever.
 * An interrupt or a close waits for `save`, so that is given about a minute.
 */
const MAX_ATTEMPTS: Partial<Record<JobName, number>> = {
  save: 10,
  onSpawn: 3,
  onClose: 3,
  onBudget: 3,
  waitFor: 5,
  salvage: 3,
};

/** It is local, since a fan-out has one for every few tasks. A store that is away gets about an hour. */
const SETTLE_OPTIONS: LocalActivityOptions = {
  startToCloseTimeout: '20s',
  localRetryThreshold: '5s',
  retry: { initialInterval: 500, maximumInterval: 30_000, maximumAttempts: 80 },
};

/** They are local, so that no worker of 0.1.0 gets them. A caller waits, so a store that stays away is given up on. */
const AWAITED_OPTIONS: LocalActivityOptions = {
  startToCloseTimeout: '20s',
  retry: { initialInterval: 500, maximumAttempts: 3 },
};

/** The core tries a `log` job again. An abort that is not written reaches its activity with the next heartbeat. */
const LOG_OPTIONS: LocalActivityOptions = { startToCloseTimeout: '5s', retry: { maximumAttempts: 1 } };

function causeOf(error: unknown): string {
  return preview(rootCause(error) ?? messageOf(error), 1000);
}

/** A worker of 0.1.0 would ignore a grant, and run the input that an approver replaced. */
function isUnsafeOnFirstRelease({ name, input }: Job): boolean {
  return name === 'model' ? Boolean(input.granted) : name === 'tool' && input.answer?.input !== undefined;
}

/**
 * A local activity runs before Temporal has recorded the workflow task that started it. If that task is done again, it
 * may decide otherwise, so what is not certain is written in a later one. Whatever is being sent brings one for free.
 */
async function writeLog(run: WorkflowRun, scope: Scope): Promise<unknown> {
  if (scope.log?.events?.some(({ isCertain }) => !isCertain)) {
    const { sent } = run;
    // The effects that follow this one are performed meanwhile.
    await Promise.resolve();
    await (run.sends > 0 ? condition(() => run.sent > sent) : sleep(1));
  }
  return scheduleLocalActivity(activityNameOf('log'), [scope, null], LOG_OPTIONS);
}

/** Tells the workers of the jobs that this workflow task cancels to ask Temporal now, and not at their next heartbeat. */
function hurryAbort(run: WorkflowRun, job: number): void {
  if (run.aborted.push(job) > 1) return;
  const { tree, run: id, id: handle } = run.h;
  void Promise.resolve()
    .then(() =>
      scheduleLocalActivity(activityNameOf('abort'), [{ tree, run: id, handle }, run.aborted.splice(0)], LOG_OPTIONS),
    )
    .catch(() => {});
}

function runJob(run: WorkflowRun, job: Job, scope: Scope): Promise<unknown> {
  const { h } = run;
  const name = activityNameOf(job.name);
  // A worker of 0.1.0 throws on the null, and Temporal tries another.
  const args = isUnsafeOnFirstRelease(job) ? [scope, null, job.input] : [scope, job.input];
  if (job.name === 'define') return scheduleLocalActivity(name, args, { startToCloseTimeout: '10s' });
  if (job.name === 'branch' || job.name === 'partial') return scheduleLocalActivity(name, args, AWAITED_OPTIONS);
  if (job.name === 'log') return writeLog(run, scope);
  if (job.name === 'settle') return scheduleLocalActivity(name, args, SETTLE_OPTIONS);
  const taskQueue = job.name === 'tool' ? job.input.taskQueue : undefined;
  const options: ActivityOptions = {
    ...(taskQueue && { taskQueue, activityId: activityIdOf(job.id) }),
    summary: jobSummary(h, job),
    // The activity enforces the user's timeouts; heartbeats find a dead worker.
    startToCloseTimeout: '3650 days',
    heartbeatTimeout: h.agent?.heartbeatTimeoutMs ?? '1m',
    // What a cancelled call used or did is known only once it has stopped.
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: {
      initialInterval: 500,
      maximumInterval: 10_000,
      maximumAttempts: MAX_ATTEMPTS[job.name],
      nonRetryableErrorTypes: job.name === 'save' ? [FAILURE.missingEntry] : [],
    },
  };
  return scheduleActivity(name, args, options);
}

/** The SDK takes a stack trace for each promise, a scope's included, so this hot path makes as few as it can. */
function startJob(run: WorkflowRun, job: Job, scope: Scope): void {
  const cancellation = run.spareScopes.pop() ?? new CancellationScope();
  run.jobs.set(job.id, cancellation);
  const end = (event: Event): void => {
    run.jobs.delete(job.id);
    if (!job.cancel) run.spareScopes.push(cancellation);
    run.step(event);
  };
  cancellation
    .run(() => runJob(run, job, scope))
    .then(
      (outcome) => end({ type: 'jobDone', job: job.id, outcome }),
      (error) => end({ type: 'jobFailed', job: job.id, error: causeOf(error), cancelled: isCancellation(error) }),
    );
}

async function signal(workflowId: string, name: string, message: unknown): Promise<'delivered' | 'gone' | 'lost'> {
  try {
    await getExternalWorkflowHandle(workflowId).signal(name, message);
    return 'delivered';
  } catch (error) {
    if ((error as { type?: string }).type === 'ExternalWorkflowExecutionNotFound') return 'gone';
    await sleep('1s');
    return 'lost';
  }
}

/** Tells a handle that the tree's id belongs to this run now. One of an earlier run closes itself. */
export async function evict(h: HandleRecord, handle: string): Promise<void> {
  await signal(workflowIdOf(h.tree, handle), SIGNAL.evict, { tree: h.tree, run: h.run });
}

async function launch(run: WorkflowRun, child: number, input: HandleInput): Promise<void> {
  const workflowId = workflowIdOf(input.tree, input.handle);
  for (let tries = 1; ; tries++) {
    try {
      // Any other policy would end the child when this workflow continues as new.
      const options = { workflowId, parentClosePolicy: ParentClosePolicy.ABANDON, staticSummary: childSummary(input) };
      const started = await startChild(WORKFLOW.handle, { ...options, args: [guarded(input)] });
      run.children.add(child);
      run.step({ type: 'childStarted', child });
      const onEnd = (): void => {
        run.children.delete(child);
        run.step({ type: 'childEnded', child });
      };
      void started.result().then(onEnd, onEnd);
      return;
    } catch (error) {
      if ((error as Error).name !== 'WorkflowExecutionAlreadyStartedError' || tries === EVICTION_TRIES) {
        return run.step({
          type: 'childNotStarted',
          child,
          error: `${workflowId} could not start: ${causeOf(error)}`,
        });
      }
      await evict(run.h, input.handle);
      await sleep(Math.min(50 * 2 ** tries, 5000));
    }
  }
}

export function perform(run: WorkflowRun, effect: Effect): void {
  const { h } = run;
  switch (effect.type) {
    case 'startJob':
      return startJob(run, effect.job, effect.scope);
    case 'cancelJob':
      hurryAbort(run, effect.job);
      return run.jobs.get(effect.job)?.cancel();
    case 'startChild':
      return run.send(() => launch(run, effect.child, effect.input));
    case 'order':
      return run.send(async () => {
        const fate = await signal(workflowIdOf(h.tree, effect.to), SIGNAL.order, effect.order);
        if (fate !== 'delivered') run.step({ type: fate === 'gone' ? 'childEnded' : 'orderLost', child: effect.child });
      });
    case 'report':
      return run.send(async () => {
        const fate = await signal(workflowIdOf(h.tree, parentIdOf(h.id) ?? h.id), SIGNAL.report, effect.report);
        if (fate === 'delivered') run.step({ type: 'reportDelivered', seq: effect.report.seq });
        else run.step({ type: fate === 'gone' ? 'parentGone' : 'reportLost' });
      });
    case 'settled':
      return run.send(async () => {
        while ((await signal(effect.to, effect.signal, effect.message)) === 'lost');
      });
    case 'result':
      return run.send(async () => void (await signal(effect.to, SIGNAL.result, effect.result)));
  }
}
