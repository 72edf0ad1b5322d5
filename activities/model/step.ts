// Makes a finished reply the transcript's next step, unless it is one that has to be asked for again.
import type { ModelOutcome } from '../../workflows/protocol/jobs.ts';
import { jsonBytes } from '../../workflows/protocol/text.ts';
import { estimateTokens } from '../../workflows/protocol/usage.ts';
import { type Source, type StepEntry, textOfReply } from '../../transcripts/entries.ts';
import { callsOf } from '../../transcripts/messages.ts';
import { summaryEntry } from './compaction.ts';
import type { Fault } from './faults.ts';
import { afterFault, controlFor, moreWithheld, otherwise, type Setback } from './ladder.ts';
import { mend } from './mend.ts';
import { inputBoundOf, ladderOf, type Materials, type Plan, planOf } from './plan.ts';
import { describeReply, type ReplyContext } from './reply.ts';
import { warningOfWithheld } from './shaping/withhold.ts';
import type { Answered } from './stream.ts';

type Step = Omit<StepEntry, 'before'> & { outcome: ModelOutcome };

const NO_ANSWER: Fault = { kind: 'empty', message: 'the model gave no answer', refused: false, mayBeContent: true };

/** No context is this small, so a lower count is a stand-in's. Nor is our estimate of a short request good for much. */
const LEAST_REAL_TOKENS = 100;
const LEAST_JUDGED_TOKENS = 1000;

/** The tokens that were sent, if the server counted under half of them. Ollama drops what does not fit, and says nothing. */
function uncounted({ system, chars, fileTokens }: Plan, { inputTokens }: Answered): number | undefined {
  const sent = estimateTokens((system?.length ?? 0) + chars) - fileTokens;
  return inputTokens >= LEAST_REAL_TOKENS && sent >= LEAST_JUDGED_TOKENS && inputTokens < sent / 2 ? sent : undefined;
}

async function replyStep(
  ctx: ReplyContext,
  materials: Materials,
  plan: Plan,
  answered: Answered,
): Promise<Step | Setback> {
  const { definition, asked, job } = materials;
  const { usage, finishReason } = answered;
  const warnings: string[] = [];
  const { reply, flaws, callIds } = await mend(ctx, answered, materials, plan, warnings);
  // With tools off the turn has been stopped already, and an output schema has its own way to ask again.
  const mustSpeak =
    (job.isLast ?? (!plan.toolsOff && !definition.output)) && !['length', 'content-filter'].includes(finishReason);
  if (mustSpeak && reply.content.length === 0 && callsOf(answered.reply).length === 0)
    return afterFault(materials, planOf(materials, job.attempt), NO_ANSWER, usage);

  const sent = uncounted(plan, answered);
  if (sent)
    warnings.push(
      `${plan.target.name} counted far fewer input tokens than it was sent, so its server may drop what does not fit; raise its context, or set the agent's compaction option below it`,
    );
  const wasEstimated = Object.values(usage.byModel).some(({ estimated }) => estimated > 0);
  const counted =
    wasEstimated && !definition.agent.compaction ? inputBoundOf(materials, plan) + jsonBytes(reply) : usage.tokens;
  const size = counted + (sent ? sent - answered.inputTokens : 0);
  const source: Source = { ...sourceOf(plan), ...(callIds && { callIds }) };
  const outcome = {
    ...(await describeReply(ctx, plan, answered, reply)),
    usage,
    size,
    ...(warnings.length > 0 && { warnings }),
  };
  const hasNoSummary = ladderOf(job.attempt).noSummary ?? asked.last?.noSummaryIn === job.turn;
  return { reply, flaws, source, outcome, ...(hasNoSummary && { noSummaryIn: job.turn }) };
}

function sourceOf({ target, prefix, wasCut }: Plan): Source {
  return { model: target.name, maker: target.maker, prefix, ...(wasCut && { wasCut }) };
}

function summaryStep({ job, baseBytes }: Materials, plan: Plan, answered: Answered): Step | Setback {
  const entry = summaryEntry(answered, plan.items, plan.keepSteps ?? 0, baseBytes);
  if (entry?.outcome) return { ...entry, outcome: entry.outcome, source: sourceOf(plan), summaryIn: job.turn };
  const error = `compaction was put off until the next turn: the summary was empty or cut off (${answered.finishReason})`;
  return { ...otherwise(job.attempt, { noSummary: true }, error, answered.usage), warnings: [error] };
}

export async function stepOf(
  ctx: ReplyContext,
  materials: Materials,
  plan: Plan,
  answered: Answered,
): Promise<Step | Setback> {
  const { job, asked } = materials;
  const { form, withheld } = ladderOf(job.attempt);
  const isFiltered = answered.finishReason === 'content-filter';
  const less = isFiltered && asked.unanswered && moreWithheld(materials, withheld);
  if (less && plan.keepSteps === undefined) {
    const error = `${plan.target.name}: the content filter stopped the reply, perhaps for an earlier message`;
    return otherwise(job.attempt, { withheld: less }, error, answered.usage);
  }
  const { cap } = ctx;
  if (answered.finishReason === 'length' && cap && !cap.stop && !job.isLast && plan.keepSteps === undefined) {
    const error = `the reply was cut off at the ${cap.output} tokens that could be afforded`;
    const text = await ctx.store.keep(textOfReply(answered.reply), `${ctx.attemptId}:cut`, job.inlineBytes);
    return { ...otherwise(job.attempt, { cutAt: cap.output }, error, answered.usage), text };
  }
  const step =
    plan.keepSteps === undefined
      ? await replyStep(ctx, materials, plan, answered)
      : summaryStep(materials, plan, answered);
  if ('kind' in step || isFiltered) return step;
  const control = controlFor(job.attempt, answered.usage);
  if (control) return control;

  // Only what has worked is remembered. The request's own size has worked, even if it is over what was aimed for.
  const maxChars = form?.maxChars === undefined ? undefined : Math.max(form.maxChars, plan.chars);
  const warnings = [
    ...(withheld ? [warningOfWithheld(withheld)] : []),
    ...plan.warnings,
    ...(step.outcome.warnings ?? []),
    ...answered.warnings,
  ];
  return {
    ...step,
    ...(form && { learned: { form: { ...form, maxChars }, at: Date.now() } }),
    ...(withheld && { withheld }),
    outcome: { ...step.outcome, ...(warnings.length > 0 && { warnings }) },
  };
}
