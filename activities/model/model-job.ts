// The model activity: one attempt at one model call, or at the summary that has to come before it.
import type { LiveText, ModelJob, ModelOutcome, Scope, Unsaved } from '../../workflows/protocol/jobs.ts';
import { INLINE } from '../../workflows/protocol/limits.ts';
import { textOrRef, jsonBytes, messageOf, preview, startOf, whole } from '../../workflows/protocol/text.ts';
import { noUsage } from '../../workflows/protocol/usage.ts';
import { withTimeout } from '../abort.ts';
import type { Definition, Toolbox } from '../definitions.ts';
import { type StepEntry, textOfReply } from '../entries.ts';
import { allToolsOf, definitionOf, hookContextOf, type Host } from '../host.ts';
import type { RunningActivity } from '../running-activity.ts';
import { messagesOf } from '../transcript.ts';
import { askForSummary, compactionDue, summaryEntry } from './compaction.ts';
import { describeReply, mend, type ReplyContext } from './reply.ts';
import { afterFault, afterLoss } from './retries.ts';
import { type Answered, type ModelRequest, streamModel } from './stream.ts';

const DEFAULT_IDLE_TIMEOUT_MS = 300_000;
const PREPARE_TIMEOUT_MS = 120_000;

async function prepare(
  host: Host,
  scope: Scope,
  definition: Definition,
  signal: AbortSignal,
): Promise<{ system?: string; toolbox: Toolbox; baseBytes: number }> {
  const { instructions } = definition.agent;
  const own = typeof instructions === 'function' ? await instructions(hookContextOf(scope, signal)) : instructions;
  const system = [own, definition.output?.instructions].filter(Boolean).join('\n\n').toWellFormed().trim() || undefined;
  const toolbox = await allToolsOf(host, definition, signal);
  return { system, toolbox, baseBytes: jsonBytes(system) + toolbox.bytes };
}

async function replyEntry(
  ctx: ReplyContext,
  answered: Answered,
  request: ModelRequest,
): Promise<Omit<StepEntry, 'before'>> {
  const { reply, flaws } = mend(answered, request.messages, ctx.job.entry);
  const { usage } = answered;
  const wasEstimated = Object.values(usage.byModel).some(({ estimated }) => estimated > 0);
  const size =
    wasEstimated && !ctx.definition.agent.compaction ? request.inputBytes() + jsonBytes(reply) : usage.tokens;
  return { reply, flaws, outcome: { ...(await describeReply(ctx, answered, reply)), usage, size } };
}

/** The entry holds the reply, so its copy of the outcome needs no more than a preview of the text. */
function stored(entry: StepEntry, id: string): StepEntry {
  const { outcome, reply } = entry;
  if (outcome?.kind !== 'reply' || !reply) return entry;
  return { ...entry, outcome: { ...outcome, text: textOrRef(textOfReply(reply), id, INLINE.previewBytes) } };
}

export async function runModel(
  host: Host,
  scope: Scope,
  job: ModelJob,
  activity: RunningActivity,
): Promise<ModelOutcome> {
  const store = host.conversations.storeOf(scope);
  const paidFor = await store.find<StepEntry>(job.entry);
  if (paidFor?.outcome) return paidFor.outcome;

  const definition = definitionOf(host, scope);
  const { agent, models, spec } = definition;
  const past = await host.conversations.load(scope, job.head);
  // A wake with no prompt and an empty inbox still needs something for the model to reply to.
  const isUnprompted = job.unsaved.length === 0 && (past.messages.at(-1)?.role ?? 'assistant') === 'assistant';
  const before: Unsaved[] = isUnprompted ? [{ user: whole('Go on.') }] : job.unsaved;
  const added = await messagesOf(store, past.messages.at(-1), before);
  const messages = past.messages.concat(added);

  const prepared = await withTimeout(activity.signal, PREPARE_TIMEOUT_MS, (signal) =>
    prepare(host, scope, definition, signal),
  ).catch(messageOf);
  activity.handOverIfEvicted();
  if (typeof prepared === 'string') return { kind: 'failed', error: preview(prepared, 1000), usage: noUsage() };
  const { system, toolbox, baseBytes } = prepared;
  if (job.reserved && (baseBytes > job.reserved.baseBytes || spec.outputCap > job.reserved.outputCap)) {
    return {
      kind: 'underReserved',
      baseBytes: Math.max(baseBytes, job.reserved.baseBytes),
      outputCap: spec.outputCap,
      usage: noUsage(),
    };
  }

  const keepSteps = compactionDue(definition, past, messages);
  const sent = keepSteps === undefined ? messages : askForSummary(messages, keepSteps);
  const live: LiveText = { turn: job.turn, entry: job.entry, attempt: job.attempt.number, text: '' };
  activity.details = () => ({ ...live, text: startOf(live.text, INLINE.resultBytes) });
  const request: ModelRequest = {
    model: models[job.attempt.model] ?? models[0],
    system,
    messages: sent,
    tools: toolbox.offered,
    toolsOff: job.toolsOff || keepSteps !== undefined,
    settings: { ...agent.settings, ...(job.reserved && { maxOutputTokens: spec.outputCap }) },
    telemetry: host.options.telemetry && { functionId: agent.name, ...host.options.telemetry },
    idleTimeoutMs: agent.idleTimeoutMs ?? DEFAULT_IDLE_TIMEOUT_MS,
    signal: activity.signal,
    inputBytes: () => baseBytes + jsonBytes(sent),
    onText: (text) => void (live.text += keepSteps === undefined ? text : ''),
  };

  const ctx: ReplyContext = { host, store, definition, job, attemptId: `${job.entry}~${job.attempt.number}` };
  const leave = await host.gate.enter(activity.signal);
  const streamed = await store
    .begin(ctx.attemptId)
    .then((isFirst) => (isFirst ? streamModel(request) : null))
    .finally(leave);
  if (!streamed) return afterLoss(job, request);
  if ('fault' in streamed) {
    activity.handOverIfEvicted();
    const outcome = afterFault(ctx, streamed.fault, streamed.usage);
    if (outcome.kind === 'retry' && !activity.signal.aborted) return outcome;
    const text = await store.keep(live.text, `${ctx.attemptId}:partial`, job.inlineBytes);
    return { kind: 'failed', error: outcome.error, usage: outcome.usage, text };
  }

  const made =
    keepSteps === undefined
      ? await replyEntry(ctx, streamed, request)
      : summaryEntry(streamed, messages, keepSteps, baseBytes);
  if (!made) {
    const error = `compaction failed: the summary was empty or cut off (${streamed.finishReason})`;
    return { kind: 'failed', error, usage: streamed.usage };
  }
  const entry: StepEntry = { before, ...made };
  const ours = stored(entry, job.entry);
  const standing = await store.put(job.entry, ours, job.head);
  if (standing !== ours) return standing.outcome as ModelOutcome;
  host.conversations.extend(scope, past, job.entry, ours, added);
  return entry.outcome as ModelOutcome;
}
