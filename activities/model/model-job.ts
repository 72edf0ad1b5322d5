// The model activity: one attempt at one model call, or at the summary that has to come before it.
import { attemptIdOf, eventsOfAttempt, type Keyed } from '../../workflows/protocol/events.ts';
import type { LiveText, ModelJob, ModelOutcome, Scope, Unsaved } from '../../workflows/protocol/jobs.ts';
import { INLINE } from '../../workflows/protocol/limits.ts';
import { jsonBytes, messageOf, preview, startOf, textOrRef, whole } from '../../workflows/protocol/text.ts';
import { noUsage } from '../../workflows/protocol/usage.ts';
import { withTimeout } from '../abort.ts';
import { type Conversation, withUnsaved } from '../conversations.ts';
import type { Definition } from '../definitions.ts';
import { type StepEntry, textOfReply } from '../../transcripts/entries.ts';
import { definitionOf, hookContextOf, type Host } from '../host.ts';
import { partsOfMessage } from '../items.ts';
import { allowancesOf, mayPass, modelsOf, ownToolsOf, systemOf, withMcpTools } from '../resolve.ts';
import type { RunningJob } from '../running-activity.ts';
import type { HookContext } from '../tool.ts';
import { reported } from '../warnings.ts';
import { modelNameOf } from './dialects.ts';
import { fitToGrants } from './grants.ts';
import { afterFault, again, type Setback } from './ladder.ts';
import { isUnderMoneyLimit, ladderOf, type Materials, planOf } from './plan.ts';
import { unpriced } from './prices.ts';
import type { ReplyContext } from './reply.ts';
import { send } from './send.ts';
import { isProviders } from './shaping/replies.ts';
import { GO_ON } from './shaping/roles.ts';
import { stepOf } from './step.ts';

const PREPARE_TIMEOUT_MS = 120_000;
const NUDGE = 'Your last reply was empty. Give your answer now, or call a tool.';
const LAST_NUDGE = 'The budget is spent, so no tool can be called. Give your answer now, from what you have.';

type Prepared = Pick<Materials, 'system' | 'toolbox' | 'baseBytes' | 'models' | 'allowances'> & { warnings: string[] };

async function prepare(host: Host, definition: Definition, job: ModelJob, ctx: HookContext): Promise<Prepared> {
  const system = await systemOf(definition, ctx);
  const models = await modelsOf(definition, ctx);
  const allowances = await allowancesOf(host, ctx, modelNameOf(models[job.attempt.model] ?? models[0]));
  const { toolbox, leftOut } = await withMcpTools(host, definition, await ownToolsOf(definition, ctx), ctx);
  const warnings = leftOut.map(({ server, cause }) => `the optional MCP server "${server}" was left out: ${cause}`);
  return { system, models, allowances, toolbox, baseBytes: jsonBytes(system) + toolbox.bytes, warnings };
}

/** No fallback is tried: it would need the same instructions and tools. */
function afterUnprepared({ agent }: Definition, { attempt }: ModelJob, cause: unknown): Setback {
  const failure = { error: preview(messageOf(cause), 1000), usage: noUsage() };
  const waited = mayPass(cause) ? again(attempt, agent.settings?.maxRetries, { kind: 'transient' }) : undefined;
  return waited ? { kind: 'retry', ...waited, ...failure } : { kind: 'failed', ...failure };
}

function beforeOf({ unsaved, attempt, isLast }: ModelJob, { items, last }: Conversation): Unsaved[] {
  if (ladderOf(attempt).isNudged) return [...unsaved, { user: whole(isLast ? LAST_NUDGE : NUDGE), isOwn: true }];
  const isPaused = last?.outcome?.kind === 'reply' && last.outcome.paused;
  // A wake with no prompt and an empty inbox still needs something for the model to reply to.
  const isUnprompted = unsaved.length === 0 && (items.at(-1)?.message.role ?? 'assistant') === 'assistant';
  return isUnprompted && !isPaused ? [{ user: whole(GO_ON), isOwn: true }] : unsaved;
}

/** The entry holds the reply, so its copy of the outcome needs no more than a preview of the text. */
function stored(entry: StepEntry, id: string): StepEntry {
  const { outcome, reply } = entry;
  if (outcome?.kind !== 'reply' || !reply) return entry;
  return { ...entry, outcome: { ...outcome, text: textOrRef(textOfReply(reply), id, INLINE.previewBytes) } };
}

/** `entry` is set once the reply is stored. */
type Attempted = ModelOutcome | { entry: StepEntry; outcome: ModelOutcome };

async function attempt(
  host: Host,
  scope: Scope,
  job: ModelJob,
  activity: RunningJob,
  live: LiveText,
): Promise<Attempted> {
  const store = host.conversations.storeOf(scope);
  const paidFor = await store.find<StepEntry>(job.entry);
  if (paidFor?.outcome) return { entry: paidFor, outcome: paidFor.outcome };

  const askedAt = Date.now();
  const definition = definitionOf(host, scope);
  const past = await host.conversations.load(scope, job.head);
  const before = beforeOf(job, past);
  const asked = await withUnsaved(past, store, before, job.turn);
  const prepared = await withTimeout(activity.signal, PREPARE_TIMEOUT_MS, (signal) =>
    prepare(host, definition, job, hookContextOf(scope, signal)),
  ).catch((error: unknown) => afterUnprepared(definition, job, error));
  activity.handOverIfEvicted();
  if ('kind' in prepared) return prepared;
  const materials: Materials = { ...prepared, definition, job, past, asked };
  const plan = planOf(materials, job.attempt);
  const tariff = host.prices.tariffOf(plan.target, definition.agent.settings);
  if (!tariff && isUnderMoneyLimit(materials))
    return { kind: 'failed', error: unpriced(plan.target.name), usage: noUsage() };
  const fit = fitToGrants(materials, plan, tariff);
  if ('kind' in fit) return fit;

  activity.details = () => ({ ...live, text: startOf(live.text, INLINE.resultBytes) });
  const ctx: ReplyContext = {
    host,
    store,
    definition,
    toolbox: materials.toolbox,
    job,
    attemptId: attemptIdOf(job),
  };
  const leave = await host.gate.enter(activity.signal);
  const streamed = await send(ctx, { ...fit, materials, tariff, live, activity }).finally(leave);
  if ('kind' in streamed) return streamed;
  const step =
    'fault' in streamed
      ? afterFault(materials, plan, streamed.fault, streamed.usage)
      : await stepOf({ ...ctx, cap: streamed.cap }, materials, fit.plan, streamed);
  if ('kind' in step) {
    const { error, usage, warnings = [] } = step;
    if (step.kind === 'retry' && !activity.signal.aborted) return { ...step, ...reported(scope, warnings) };
    const text = await store.keep(live.text, `${ctx.attemptId}:partial`, job.inlineBytes);
    return { ...(step.kind === 'failed' && step), kind: 'failed', error, usage, text };
  }

  const outcome = { ...step.outcome, ...reported(scope, [...prepared.warnings, ...(step.outcome.warnings ?? [])]) };
  const stretch = scope.log && { turn: scope.log.turn, steers: scope.log.steers };
  const ours = stored({ before, askedAt, repliedAt: Date.now(), stretch, ...step, outcome }, job.entry);
  const entry = await store.put(job.entry, ours, job.head);
  if (entry !== ours) return { entry, outcome: entry.outcome as ModelOutcome };
  await host.conversations.extend(scope, past, asked, job.entry, ours);
  return { entry, outcome };
}

function providerEvents(step: string, { reply }: StepEntry): Keyed[] {
  return (reply ? partsOfMessage(reply) : []).flatMap((each, part) =>
    isProviders(each) ? { type: 'provider-part', key: `${step} part ${part}`, step, part } : [],
  );
}

export async function runModel(host: Host, scope: Scope, job: ModelJob, activity: RunningJob): Promise<ModelOutcome> {
  const { log } = activity;
  const live: LiveText = { turn: job.turn, entry: job.entry, attempt: job.attempt.number, text: '' };
  log.moveTo(job, 'before');
  const attempted = await attempt(host, scope, job, activity, live);
  const { entry, outcome } = 'kind' in attempted ? { entry: undefined, outcome: attempted } : attempted;
  // An earlier try of this activity may have left deltas.
  const isRetried = activity.attempt > 1;
  const isAsStored = !entry?.reply || textOfReply(entry.reply).trim() === live.text.trim();
  const isStreamed = isAsStored && !(isRetried && !live.text);
  if (isRetried) log.foldAfterwards(attemptIdOf(job));
  log.add(
    ...eventsOfAttempt(job, outcome, isStreamed, activity.now()),
    ...(entry ? providerEvents(job.entry, entry) : []),
  );
  if (entry) log.moveTo({ head: job.entry, unsaved: [] }, 'after');
  return outcome;
}
