// Makes the request for a last answer fit its reserve, giving up as little as it can.
import { costAt } from '../../workflows/protocol/money.ts';
import type { Form } from '../../transcripts/entries.ts';
import { type CallSize, LEAST_REPLY_TOKENS, outputWithin, sizeOf } from './call-size.ts';
import { inputBoundOf, type Materials, type Plan, planOf } from './plan.ts';
import type { Tariff } from './prices.ts';
import { withoutThinkingBudget } from './shaping/settings.ts';
import { LEAST_CHARS } from './shaping/shorten.ts';

/** The input is shortened to leave the answer this much, or half of its reserve if that is less. */
const ANSWER_TOKENS = 1024;
/** Framing does not shrink with the text, so one cut may not be enough. */
const SHORTENINGS = 6;

const UNTHINKING = 'the last answer was given no thinking budget, so that it fits its reserve';
const SHORTENED = 'tool results were shortened so that the last answer fits its reserve';
const ABRIDGED = 'the conversation was shortened so that the last answer fits its reserve';

export type Room = Partial<Record<'tokens' | 'nanoUsd', number>>;

interface Sized {
  plan: Plan;
  size: CallSize;
}

/** The output that the call should have, and the input that fits beside it. */
function sharesOf(room: Room, size: CallSize): { output: number; input: number } {
  const { tokens = Infinity, nanoUsd = Infinity } = room;
  const { thinking, rates } = size;
  const half = outputWithin({ tokens: tokens / 2, nanoUsd: nanoUsd / 2 }, { ...size, input: 0 }) - thinking;
  const reply = Math.max(LEAST_REPLY_TOKENS, Math.min(ANSWER_TOKENS, half));
  const output = Math.min(size.output, thinking + Math.floor(reply));
  const affordable = rates.input > 0 ? (nanoUsd - costAt(rates, 0, output)) / rates.input : Infinity;
  return { output, input: Math.min(tokens - output, affordable) };
}

/** The greatest whole number from `low` to `high` that fits, to within a sixteenth, or else `low`. */
function greatest(low: number, high: number, fits: (value: number) => boolean): number {
  while (high > low + Math.max(1, low / 16)) {
    const middle = Math.ceil(Math.sqrt(low * high));
    if (fits(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The answer is to see every result, so each is made shorter. Prompts and calls are too, if they would crowd them out. */
function shortened(room: Room, materials: Materials, whole: Sized, tariff: Tariff | undefined): Sized {
  const { job, baseBytes } = materials;
  const { input, output } = sharesOf(room, whole.size);
  const fits = ({ size }: Sized): boolean => outputWithin(room, size) >= output;
  const inForm = (changes: Form, warning: string): Sized => {
    const form = { ...whole.plan.form, ...changes };
    const { settings, warnings } = whole.plan;
    const shaped = planOf(materials, { ...job.attempt, ladder: { ...job.attempt.ladder, form } });
    const plan = { ...shaped, settings, wasCut: true, warnings: [...warnings, warning] };
    return { plan, size: sizeOf(materials, plan, tariff) };
  };
  const bytesOf = ({ plan }: Sized): number => inputBoundOf(materials, plan) - baseBytes;
  const cutFrom = (first: Sized, changes: Form, warning: string): Sized => {
    let last = first;
    for (let round = 0; round < SHORTENINGS && !fits(last); round++) {
      const share = (0.95 * (input - baseBytes)) / bytesOf(last);
      last = inForm({ ...changes, maxChars: Math.max(0, Math.floor(last.plan.chars * share)) }, warning);
    }
    return last;
  };

  if (bytesOf(inForm({ maxChars: 0 }, SHORTENED)) <= (input - baseBytes) / 2) {
    const best = cutFrom(whole, {}, SHORTENED);
    if (fits(best)) return best;
  }
  const abridged = (partChars: number): Sized => inForm({ plain: true, partChars }, ABRIDGED);
  const partChars = greatest(LEAST_CHARS, whole.plan.chars, (chars) => fits(abridged(chars)));
  const best = cutFrom(abridged(partChars), { plain: true, partChars, dropsOldest: true }, ABRIDGED);
  return best.size.input < whole.size.input ? best : whole;
}

export function lastAnswerFor(room: Room, materials: Materials, whole: Sized, tariff: Tariff | undefined): Sized {
  const fits = ({ size }: Sized): boolean => outputWithin(room, size) >= sharesOf(room, size).output;
  let best = whole;
  if (!fits(best) && best.size.thinking > 0) {
    const { settings, warnings } = best.plan;
    const plan = { ...best.plan, settings: withoutThinkingBudget(settings), warnings: [...warnings, UNTHINKING] };
    best = { plan, size: sizeOf(materials, plan, tariff) };
  }
  return fits(best) ? best : shortened(room, materials, best, tariff);
}
