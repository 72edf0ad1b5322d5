// What follows an attempt that gave no reply: the same again, another form, the next model, less of the conversation,
// and only then an error. docs/models.md has this as a table.
import type { Attempt, ModelOutcome } from '../../workflows/protocol/jobs.ts';
import type { Usage } from '../../workflows/protocol/usage.ts';
import type { Form, Range, Withheld } from '../../transcripts/entries.ts';
import { charsOf, isReply } from '../items.ts';
import { backoffMs, DEFAULT_RETRIES } from './backoff.ts';
import { modelNameOf } from './dialects.ts';
import type { Fault } from './faults.ts';
import { LEAST_OUTPUT_CAP, smallerForm } from './overflow.ts';
import { type Ladder, ladderOf, type Materials, type Plan, planOf } from './plan.ts';
import { isOwn } from './shaping/replies.ts';
import { DEFAULT_OUTPUT_CAP } from './shaping/settings.ts';

/** Twice a per-minute window, since other callers share the one that opens. */
const THROTTLE_PATIENCE_MS = 120_000;
const EMPTY_RETRIES = 2;
/** Each form is smaller or plainer than the last, so this is only a backstop. */
const MAX_FORMS = 30;
/** Bounds the attempts that are lost with their workers, which no model is blamed for. */
const MAX_ATTEMPTS = 50;

export type Setback = Extract<ModelOutcome, { error: string }>;

function next(attempt: Attempt, changes: Partial<Attempt>, ladder: Ladder): Attempt {
  return { ...attempt, ...changes, number: attempt.number + 1, ladder: { ...attempt.ladder, ...ladder } };
}

/** The same request after a wait, if the fault may pass and the retries are not spent. */
export function again(
  attempt: Attempt,
  maxRetries: number | undefined,
  { kind, retryAfterMs }: Pick<Fault, 'kind' | 'retryAfterMs'>,
): { attempt: Attempt; afterMs: number } | undefined {
  const { failures } = attempt;
  const { waitedMs = 0 } = ladderOf(attempt);
  const retried = (afterMs: number, ladder: Ladder): ReturnType<typeof again> => ({
    attempt: next(attempt, { failures: failures + 1 }, ladder),
    afterMs,
  });
  const hasRetries = failures < (maxRetries ?? DEFAULT_RETRIES);
  if (kind === 'empty') return hasRetries && failures < EMPTY_RETRIES ? retried(0, { isNudged: true }) : undefined;
  if (kind !== 'throttle' && kind !== 'transient') return undefined;
  const isPatient = kind === 'throttle' && maxRetries === undefined && waitedMs < THROTTLE_PATIENCE_MS;
  if (!hasRetries && !isPatient) return undefined;
  // A provider that keeps asking for short waits is given longer ones.
  const afterMs = hasRetries ? (retryAfterMs ?? backoffMs(failures)) : Math.max(retryAfterMs ?? 0, backoffMs(failures));
  return retried(afterMs, { waitedMs: waitedMs + afterMs });
}

const hull = (a: Range | undefined, b: Range): Range => ({ from: Math.min(a?.from ?? b.from, b.from), to: b.to });

/** The forms to consider after a refusal, from the one that gives up least. */
function formsAfter({ kind, sizes = {} }: Fault, plan: Plan, { asked, baseBytes }: Materials): Form[] {
  const { form, chars, settings, items, withFiles, target } = plan;
  const outputCap = settings.maxOutputTokens;
  if (kind === 'overflow') return [smallerForm(form, { chars, baseChars: baseBytes, outputCap }, sizes)];
  // With none of ours, the cap was one that the provider's package chose.
  if (kind === 'outputCap' && !outputCap) return [{ ...form, outputCap: DEFAULT_OUTPUT_CAP }];
  if (kind === 'outputCap')
    return outputCap && outputCap > LEAST_OUTPUT_CAP ? [{ ...form, outputCap: Math.floor(outputCap / 2) }] : [];
  // The files that this model has not had before are the likeliest cause, and the cheapest to do without.
  const accepted = items.findLast((item) => isReply(item) && isOwn(item, target))?.position ?? -1;
  const withoutFilesFrom = (from: number | undefined): Form =>
    from === undefined ? form : { ...form, withoutFiles: hull(form.withoutFiles, { from, to: asked.end }) };
  return [
    withoutFilesFrom(withFiles.find(({ position }) => position > accepted)?.position),
    { ...withoutFilesFrom(withFiles[0]?.position), plain: true },
  ];
}

function isWorthSending(candidate: Plan, refused: Plan, isForSize: boolean): boolean {
  const said = ({ messages, tools }: Plan): string => JSON.stringify([messages, tools]);
  if (candidate.settings.maxOutputTokens !== refused.settings.maxOutputTokens) return true;
  return isForSize
    ? candidate.chars < 0.97 * refused.chars || candidate.keepSteps !== refused.keepSteps
    : said(candidate) !== said(refused);
}

/**
 * The next thing to do without. A failure ends its own turn as an error, so this is only what an earlier turn left
 * unanswered, and then all that came before it.
 */
export function moreWithheld({ asked, job }: Materials, withheld: Withheld | undefined): Withheld | undefined {
  if (withheld?.whole) return undefined;
  const { unanswered } = asked;
  if (unanswered && (withheld?.from !== unanswered.from || withheld.to !== unanswered.to)) return unanswered;
  // A wake with nothing new leaves nothing unanswered, and has nothing else to blame.
  const to = unanswered?.to ?? (job.unsaved.length === 0 && !asked.last?.summary ? asked.end - 1 : undefined);
  return to ? { from: 0, to, whole: true } : undefined;
}

/** What is left when every model has refused every form, from what gives up least. */
function lastResorts(materials: Materials, { items, keepSteps }: Plan, { refusal, withheld }: Ladder): Ladder[] {
  if (!refusal) return [];
  // No message is given up for good for the sake of a summary.
  const more = keepSteps === undefined && moreWithheld(materials, withheld);
  const forGood = more ? [{ withheld: more, form: undefined }] : [];
  if (!refusal.isForSize) return forGood;
  const { unanswered } = materials.asked;
  const { form } = refusal;
  const large = items.filter(
    (item) =>
      item.message.role === 'user' &&
      item.position >= (unanswered?.from ?? Infinity) &&
      item.position < (unanswered?.to ?? 0) &&
      item.chars > charsOf(items) / 20,
  );
  const [first, last] = [large[0], large.at(-1)];
  return [
    ...(first && last && !withheld
      ? [{ withheld: { from: first.position, to: last.position + 1 }, form: undefined }]
      : []),
    ...(form.dropsOldest ? [] : [{ form: { ...form, dropsOldest: true as const } }]),
    ...forGood,
  ];
}

/** What to leave out of the next request to a model that is only suspected of failing on the messages. */
function suspected(materials: Materials, { withheld, control }: Ladder): Withheld | undefined {
  if (control) return withheld ? undefined : control;
  return moreWithheld(materials, withheld);
}

export function afterFault(materials: Materials, plan: Plan, fault: Fault, usage: Usage): Setback {
  const { job, definition, models, asked } = materials;
  const { attempt } = job;
  const ladder = ladderOf(attempt);
  const error = `${plan.target.name}: ${fault.message}`;
  const retry = (to: Attempt, warnings?: string[]): Setback => ({
    kind: 'retry',
    attempt: to,
    afterMs: 0,
    error,
    usage,
    warnings,
  });

  // A server that fails in this way in two turns running may be tripping over something in the request.
  const isSuspect = fault.mayBeContent && asked.unanswered !== undefined;
  const isLastTry = ladder.isLastResort && !ladder.refusal;
  const waited = !isLastTry && again(attempt, definition.agent.settings?.maxRetries, fault);
  if (waited) return { kind: 'retry', ...waited, error, usage };

  const isForSize = fault.kind === 'overflow';
  const isRefusal = isForSize || fault.kind === 'content';
  // These two nearly always mean what they say, so the fallback does not wait for another form.
  const mayBeForm = isSuspect && fault.kind !== 'quota' && fault.kind !== 'noModel';
  const forms = isRefusal || mayBeForm || fault.kind === 'outputCap' ? formsAfter(fault, plan, materials) : [];
  const isNew = (to: Attempt, forSize: boolean): boolean => isWorthSending(planOf(materials, to), plan, forSize);
  const count = (ladder.forms ?? 0) + 1;
  const reshaped = forms.map((form) => next(attempt, {}, { form, forms: count })).find((to) => isNew(to, isForSize));
  if (reshaped && count <= MAX_FORMS) return retry(reshaped);

  const own = isRefusal ? { model: attempt.model, isForSize, form: forms.at(-1) ?? plan.form } : undefined;
  const refusal = ladder.isLastResort ? own : (ladder.refusal ?? own);
  const suspect = ladder.suspect ?? (isSuspect ? attempt.model : undefined);
  const fresh = { form: undefined, forms: undefined, waitedMs: undefined, refusal, suspect };
  const fallback = models[attempt.model + 1];
  if (fallback && !ladder.isLastResort && fault.kind !== 'final' && fault.kind !== 'key')
    return retry(next(attempt, { model: attempt.model + 1, failures: 0 }, fresh), [
      `fell back to ${modelNameOf(fallback)}, after ${error}`,
    ]);

  const resort = lastResorts(materials, plan, { ...ladder, refusal })
    .map((less) =>
      next(attempt, { model: refusal?.model ?? 0, failures: 0 }, { ...fresh, ...less, isLastResort: true }),
    )
    .find((to) => ladderOf(to).withheld !== ladder.withheld || isNew(to, true));
  if (resort) return retry(resort);
  if (plan.keepSteps !== undefined && (refusal ?? fault.mayBeContent))
    return retry({ ...next(attempt, { model: 0, failures: 0 }, {}), ladder: { noSummary: true } }, [
      `compaction was put off until the next turn, after ${error}`,
    ]);
  // The cause is likelier an outage, so these requests get no retries.
  const less = suspect !== undefined && suspected(materials, ladder);
  if (less) return retry(next(attempt, { model: suspect }, { ...fresh, withheld: less, isLastResort: true }));
  const attempts = attempt.failures > 0 ? ` (after ${attempt.failures + 1} attempts)` : '';
  return {
    kind: 'failed',
    error: error + attempts,
    usage,
    ...((refusal ?? ladder.refusal ?? suspect !== undefined) && { refused: true }),
  };
}

/** The same call in another way, after a reply that was paid for and cannot be used. */
export function otherwise(attempt: Attempt, ladder: Ladder, error: string, usage: Usage): Setback {
  return { kind: 'retry', attempt: next(attempt, { failures: 0 }, ladder), afterMs: 0, error, usage };
}

/** An outage may just have ended, so before anything is left out on suspicion, the request with it must fail again. */
export function controlFor(attempt: Attempt, usage: Usage): Setback | undefined {
  const { isLastResort, refusal, withheld, control } = ladderOf(attempt);
  if (!isLastResort || refusal || !withheld || control) return undefined;
  const error = 'a request with fewer messages was answered, so the one with all of them gets another try';
  return otherwise(attempt, { withheld: undefined, control: withheld }, error, usage);
}

/** The lost attempt is charged, and the handle reserves afresh for the next one. */
export function afterLoss(attempt: Attempt, usage: Usage): Setback {
  const error = 'the call was lost with its worker';
  if (attempt.number >= MAX_ATTEMPTS)
    return { kind: 'failed', error: `${error}, after ${MAX_ATTEMPTS} attempts`, usage };
  return { kind: 'retry', attempt: next(attempt, {}, {}), afterMs: 0, error, usage };
}
