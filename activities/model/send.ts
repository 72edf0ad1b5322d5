// Sends one attempt at most once, within its allowances, and says what it used.
import type { LiveText } from '../../workflows/protocol/jobs.ts';
import { estimatedUsage, modelUsage, type Usage } from '../../workflows/protocol/usage.ts';
import { withFileData } from '../../transcripts/file-data.ts';
import type { RunningJob } from '../running-activity.ts';
import { amountsOf, type LoweredCap } from './call-size.ts';
import type { Fit } from './grants.ts';
import { hold } from './hold.ts';
import { afterLoss, type Setback } from './ladder.ts';
import { inputEstimateOf, isUnderMoneyLimit, type Materials } from './plan.ts';
import type { Tariff } from './prices.ts';
import type { ReplyContext } from './reply.ts';
import { type ModelRequest, type Streamed, streamModel } from './stream.ts';

const DEFAULT_IDLE_TIMEOUT_MS = 300_000;

export interface Sending extends Fit {
  materials: Materials;
  tariff: Tariff | undefined;
  live: LiveText;
  activity: RunningJob;
}

async function requestOf(ctx: ReplyContext, sending: Sending, cap: LoweredCap | undefined): Promise<ModelRequest> {
  const { materials, plan, size, tariff, live, activity } = sending;
  const { agent } = ctx.definition;
  const { telemetry } = ctx.host.options;
  const { model, dialect } = plan.target;
  const fileData = {
    isTagged: (model.specificationVersion as string) === 'v4',
    isNameless: dialect.wire === 'bedrock',
  };
  return {
    ...plan,
    model,
    tariff,
    settings: cap ? { ...plan.settings, maxOutputTokens: cap.output - size.thinking } : plan.settings,
    messages: plan.withFiles.length > 0 ? await withFileData(ctx.store, plan.messages, fileData) : plan.messages,
    telemetry: telemetry && { functionId: agent.name, ...telemetry },
    idleTimeoutMs: agent.idleTimeoutMs ?? DEFAULT_IDLE_TIMEOUT_MS,
    signal: activity.signal,
    inputTokens: () => inputEstimateOf(materials, plan),
    onDelta(type, text) {
      // A summary is no part of the conversation.
      if (plan.keepSteps !== undefined || activity.signal.aborted) return;
      if (type === 'text-delta') live.text += text;
      activity.log.addDelta(ctx.attemptId, type, text);
    },
  };
}

/** Nobody knows how far a lost call came, so under a money limit it costs all that it had reserved. */
function lost({ job }: ReplyContext, { materials, plan, tariff }: Sending): Setback {
  const input = inputEstimateOf(materials, plan);
  const nanoUsd = job.granted?.nanoUsd?.amount ?? tariff?.costOf({ input });
  return afterLoss(job.attempt, estimatedUsage(plan.target.name, input, 0, nanoUsd));
}

/** The same goes for a reply that broke off. Or each retry could be billed in full, and counted as next to nothing. */
function paidInFull({ materials, plan, size }: Sending, output: number, usage: Usage): Usage {
  if (!isUnderMoneyLimit(materials)) return usage;
  const { name } = plan.target;
  return modelUsage(name, usage.byModel[name] ?? {}, Math.max(usage.nanoUsd, amountsOf(size, output).nanoUsd));
}

export async function send(ctx: ReplyContext, sending: Sending): Promise<(Streamed & { cap?: LoweredCap }) | Setback> {
  const { host, store, job, attemptId } = ctx;
  const { allowances } = sending.materials;
  const { activity, size } = sending;
  const id = `${store.scope.run} ${store.scope.tree} ${attemptId}`;
  if (allowances.length > 0 && (await store.hasBegun(attemptId))) {
    await host.allowanceStore.renew(id, activity.now());
    return lost(ctx, sending);
  }
  const withinGrants = { ...size, output: sending.cap?.output ?? size.output };
  const inputEstimate = (): number => inputEstimateOf(sending.materials, sending.plan);
  const held =
    allowances.length > 0
      ? await hold({
          store: host.allowanceStore,
          id,
          allowances,
          attempt: job.attempt,
          size: withinGrants,
          inputEstimate,
          activity,
        })
      : undefined;
  if (held && 'kind' in held) return held;
  try {
    const cap = held?.cap ?? sending.cap;
    const request = await requestOf(ctx, sending, cap);
    if (!(await store.begin(attemptId))) return lost(ctx, sending);
    const streamed = await streamModel(request);
    // A call that the worker gave up is lost like any other, and its hold counts in full.
    if ('fault' in streamed) activity.handOverIfEvicted();
    if ('fault' in streamed && streamed.fault.brokeOff)
      streamed.usage = paidInFull(sending, cap?.output ?? size.output, streamed.usage);
    await held?.settle(streamed.usage);
    return { ...streamed, cap: cap && { ...cap, output: cap.output - size.thinking } };
  } finally {
    held?.letGo();
  }
}
