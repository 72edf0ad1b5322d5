// The hooks that run as activities of their own. A hook that this worker's definition lacks does nothing.
import { ApplicationFailure } from '@temporalio/activity';
import type { BudgetJob, JobInput, JobOutcome, Scope } from '../workflows/protocol/jobs.ts';
import type { WireRequest } from '../workflows/protocol/messages.ts';
import { messageOf, preview } from '../workflows/protocol/text.ts';
import type { Request } from '../workflows/protocol/types.ts';
import { shownUsage } from '../workflows/protocol/usage.ts';
import { type Parsed, parseExtension, parseVerb } from '../workflows/protocol/verbs.ts';
import { untilAborted, withTimeout } from './abort.ts';
import { type Host, hookContextOf } from './host.ts';
import type { RunningActivity } from './running-activity.ts';
import type { HookContext } from './tool.ts';

const HOOK_TIMEOUT_MS = 60_000;

function valueOf<T>(parsed: Parsed<T>): T {
  if (!parsed.ok) throw new TypeError(parsed.error);
  return parsed.value;
}

async function attempt<T>(
  scope: Scope,
  activity: RunningActivity,
  hook: (ctx: HookContext) => T,
): Promise<{ value?: Awaited<T>; error?: string }> {
  try {
    return {
      value: await withTimeout(activity.signal, HOOK_TIMEOUT_MS, (signal) => hook(hookContextOf(scope, signal))),
    };
  } catch (error) {
    activity.handOverIfEvicted();
    return { error: preview(messageOf(error), 300) };
  }
}

export async function runOnSpawn(host: Host, scope: Scope, activity: RunningActivity): Promise<JobOutcome<'onSpawn'>> {
  const { error } = await attempt(scope, activity, (ctx) => host.definitions.get(scope.agent)?.agent.onSpawn?.(ctx));
  return { error };
}

export async function runOnClose(
  host: Host,
  scope: Scope,
  job: JobInput<'onClose'>,
  activity: RunningActivity,
): Promise<JobOutcome<'onClose'>> {
  const { agent } = host.definitions.get(scope.agent) ?? {};
  const { error } = await attempt(scope, activity, (ctx) =>
    agent?.onClose?.({ ...ctx, reason: job?.reason ?? 'unknown' }),
  );
  return { error };
}

export async function runOnBudget(
  host: Host,
  scope: Scope,
  { usage, ...job }: BudgetJob,
  activity: RunningActivity,
): Promise<JobOutcome<'onBudget'>> {
  const info = { ...job, ...shownUsage(usage) };
  const { value, error } = await attempt(scope, activity, async (ctx) => {
    const verdict = (await host.definitions.get(scope.agent)?.agent.onBudget?.({ ...ctx, ...info })) ?? 'stop';
    return verdict === 'stop' || verdict === 'suspend' ? verdict : { extend: valueOf(parseExtension(verdict.extend)) };
  });
  return { verdict: value ?? 'stop', error };
}

/** It has no timeout, since it may wait for a person. A throw makes Temporal try it again. */
export async function runWaitFor(
  host: Host,
  scope: Scope,
  { stored, ...brief }: WireRequest,
  activity: RunningActivity,
): Promise<JobOutcome<'waitFor'>> {
  const details = stored && (JSON.parse(await host.conversations.storeOf(scope).text(stored.ref)) as Partial<Request>);
  const hook = host.definitions.get(scope.agent)?.agent.waitFor;
  try {
    const answer = await untilAborted(activity.signal, () =>
      hook?.({ ...brief, ...details }, hookContextOf(scope, activity.signal)),
    );
    return answer ? { answer: valueOf(parseVerb('answer', { by: scope.handle, ...answer, id: brief.id })) } : {};
  } catch (error) {
    activity.handOverIfEvicted();
    if (activity.signal.aborted) return {};
    // Only the message: an error from an HTTP client can hold the whole request.
    throw ApplicationFailure.retryable(preview(messageOf(error), 300));
  }
}
