// The model activity: one attempt at one model call, or at the summary that has to come before it.
import type { ModelMessage } from 'ai';
import type { LiveText, ModelJob, ModelOutcome, Scope, Unsaved } from '../../workflows/protocol/jobs.ts';
import { INLINE } from '../../workflows/protocol/limits.ts';
import { clip, jsonBytes, messageOf, preview, startOf, whole } from '../../workflows/protocol/text.ts';
import { estimatedUsage, estimateTokens, noUsage, type Usage } from '../../workflows/protocol/usage.ts';
import type { Conversation } from '../conversations.ts';
import { type Definition, modelNameOf, type Toolbox } from '../definitions.ts';
import { type StepEntry, textOfReply } from '../entries.ts';
import { allToolsOf, definitionOf, hookContextOf, type Host } from '../host.ts';
import { type Life, withTimeout } from '../lifetime.ts';
import { compacted, messagesOf, startOfLastSteps } from '../transcript.ts';
import type { Fault } from './faults.ts';
import { describeReply, mend, type ReplyContext } from './reply.ts';
import { type Answered, type ModelRequest, streamModel } from './stream.ts';

const DEFAULT_RETRIES = 4;
const DEFAULT_IDLE_TIMEOUT_MS = 300_000;
const PREPARE_TIMEOUT_MS = 120_000;
/** Bounds the attempts that are lost with their workers, which no model is blamed for. */
const MAX_ATTEMPTS = 50;

const SUMMARISE: ModelMessage = {
  role: 'user',
  content:
    'Summarise the conversation so far, for yourself to go on from. Keep the task, every fact and result that you still need, and what is left to do. Call no tool.',
};

function afterFault(
  { job, definition }: ReplyContext,
  fault: Fault,
  usage: Usage,
): Extract<ModelOutcome, { error: string }> {
  const { number, model, failures } = job.attempt;
  const { models, agent } = definition;
  const error = `${modelNameOf(models[model] ?? models[0])}: ${fault.message}`;
  if (fault.kind === 'transient' && failures < (agent.settings?.maxRetries ?? DEFAULT_RETRIES)) {
    const backoffMs = Math.round(Math.min(1000 * 2 ** failures, 60_000) * (0.75 + Math.random() / 4));
    const attempt = { number: number + 1, model, failures: failures + 1 };
    return { kind: 'retry', attempt, afterMs: fault.retryAfterMs ?? backoffMs, error, usage };
  }
  if (fault.kind !== 'final' && models[model + 1]) {
    return { kind: 'retry', attempt: { number: number + 1, model: model + 1, failures: 0 }, afterMs: 0, error, usage };
  }
  return { kind: 'failed', error: failures > 0 ? `${error} (after ${failures + 1} attempts)` : error, usage };
}

/** The lost attempt is charged, and the handle reserves afresh for the next one. */
function afterLoss({ attempt }: ModelJob, request: ModelRequest): ModelOutcome {
  const usage = estimatedUsage(modelNameOf(request.model), estimateTokens(request.inputBytes()));
  const error = 'the call was lost with its worker';
  if (attempt.number >= MAX_ATTEMPTS)
    return { kind: 'failed', error: `${error}, after ${MAX_ATTEMPTS} attempts`, usage };
  return { kind: 'retry', attempt: { ...attempt, number: attempt.number + 1 }, afterMs: 0, error, usage };
}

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

/** The steps to keep, if it is time to summarise the ones before them. */
function compactionDue({ agent }: Definition, past: Conversation, messages: ModelMessage[]): number | undefined {
  if (!agent.compaction || past.last?.summary) return undefined;
  const { atTokens, keepSteps = 2 } = agent.compaction;
  if (past.size + estimateTokens(jsonBytes(messages.slice(past.messages.length))) < atTokens) return undefined;
  const older = messages.slice(0, startOfLastSteps(messages, keepSteps));
  return older.some(({ role }) => role === 'assistant') ? keepSteps : undefined;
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
  return { ...entry, outcome: { ...outcome, text: clip(textOfReply(reply), id, INLINE.previewBytes) } };
}

export async function runModel(host: Host, scope: Scope, job: ModelJob, life: Life): Promise<ModelOutcome> {
  const shelf = host.conversations.shelfOf(scope);
  const paidFor = await shelf.find<StepEntry>(job.entry);
  if (paidFor?.outcome) return paidFor.outcome;

  const definition = definitionOf(host, scope);
  const { agent, models, spec } = definition;
  const past = await host.conversations.load(scope, job.head);
  // A wake with no prompt and an empty inbox still needs something for the model to reply to.
  const isUnprompted = job.unsaved.length === 0 && (past.messages.at(-1)?.role ?? 'assistant') === 'assistant';
  const before: Unsaved[] = isUnprompted ? [{ user: whole('Go on.') }] : job.unsaved;
  const added = await messagesOf(shelf, past.messages.at(-1), before);
  const messages = past.messages.concat(added);

  const prepared = await withTimeout(life.signal, PREPARE_TIMEOUT_MS, (signal) =>
    prepare(host, scope, definition, signal),
  ).catch(messageOf);
  life.handOverIfEvicted();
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
  const sent =
    keepSteps === undefined ? messages : [...messages.slice(0, startOfLastSteps(messages, keepSteps)), SUMMARISE];
  const live: LiveText = { turn: job.turn, entry: job.entry, attempt: job.attempt.number, text: '' };
  life.details = () => ({ ...live, text: startOf(live.text, INLINE.resultBytes) });
  const request: ModelRequest = {
    model: models[job.attempt.model] ?? models[0],
    system,
    messages: sent,
    tools: toolbox.offered,
    toolsOff: job.toolsOff || keepSteps !== undefined,
    settings: { ...agent.settings, ...(job.reserved && { maxOutputTokens: spec.outputCap }) },
    telemetry: host.options.telemetry && { functionId: agent.name, ...host.options.telemetry },
    idleTimeoutMs: agent.idleTimeoutMs ?? DEFAULT_IDLE_TIMEOUT_MS,
    signal: life.signal,
    inputBytes: () => baseBytes + jsonBytes(sent),
    onText: (text) => void (live.text += keepSteps === undefined ? text : ''),
  };

  const ctx: ReplyContext = { host, shelf, definition, job, attemptId: `${job.entry}~${job.attempt.number}` };
  const leave = await host.gate.enter(life.signal);
  const streamed = await shelf
    .begin(ctx.attemptId)
    .then((isFirst) => (isFirst ? streamModel(request) : null))
    .finally(leave);
  if (!streamed) return afterLoss(job, request);
  if ('fault' in streamed) {
    life.handOverIfEvicted();
    const outcome = afterFault(ctx, streamed.fault, streamed.usage);
    if (outcome.kind === 'retry' && !life.signal.aborted) return outcome;
    const text = await shelf.keep(live.text, `${ctx.attemptId}:partial`, job.inlineBytes);
    return { kind: 'failed', error: outcome.error, usage: outcome.usage, text };
  }

  let entry: StepEntry;
  if (keepSteps === undefined) {
    entry = { before, ...(await replyEntry(ctx, streamed, request)) };
  } else {
    const summary = { text: textOfReply(streamed.reply).toWellFormed(), keepSteps };
    // An empty or cut-off summary would lose the conversation.
    if (!summary.text.trim() || ['length', 'content-filter'].includes(streamed.finishReason)) {
      return {
        kind: 'failed',
        error: `compaction failed: the summary was empty or cut off (${streamed.finishReason})`,
        usage: streamed.usage,
      };
    }
    const size = baseBytes + jsonBytes(compacted(messages, summary));
    entry = { before, summary, outcome: { kind: 'compacted', usage: streamed.usage, size } };
  }
  const ours = stored(entry, job.entry);
  const standing = await shelf.put(job.entry, ours, job.head);
  if (standing !== ours) return standing.outcome as ModelOutcome;
  host.conversations.extend(scope, past, job.entry, ours, added);
  return entry.outcome as ModelOutcome;
}
