// The most that one attempt can use, and how much output a given room leaves it.
import type { Amounts } from '../../store/allowances.ts';
import type { Stop } from '../../workflows/protocol/messages.ts';
import { costAt, type Rates } from '../../workflows/protocol/money.ts';
import { jsonBytes } from '../../workflows/protocol/text.ts';
import { isReply } from '../items.ts';
import { inputBoundOf, ladderOf, type Materials, type Plan } from './plan.ts';
import type { Tariff } from './prices.ts';
import { DEFAULT_OUTPUT_CAP, thinkingTokensOf } from './shaping/settings.ts';

/** A reply that has less room than this is not worth its input. */
export const LEAST_REPLY_TOKENS = 64;
/** Covers the words that ask for a summary. */
const SUMMARY_PROMPT_TOKENS = 256;

/** In tokens. Both figures for the output include `thinking`, which comes on top of the cap that is sent. */
export interface CallSize {
  input: number;
  output: number;
  leastOutput: number;
  thinking: number;
  /** Nothing for a model that has no price. */
  rates: Rates;
}

/** An output cap that is lower than the request's own, since no more can be afforded. */
export interface LoweredCap {
  output: number;
  /** What a reply that this cuts off ends its turn with. Without one, it is asked for again when there is more room. */
  stop?: Stop;
}

/** The last reply's usage is the best measure of the transcript, if this model counted it and was sent all of it. */
function inputTokensOf(materials: Materials, plan: Plan): number {
  const { job, past, baseBytes } = materials;
  const last = past.items.findLast(isReply)?.source;
  const inBytes = (): number => inputBoundOf(materials, plan);
  const isMeasured = last?.maker === plan.target.maker && !last.wasCut && !plan.wasCut && !plan.form.plain;
  if (!job.bound || !isMeasured) return inBytes();
  const summary = plan.keepSteps === undefined ? 0 : SUMMARY_PROMPT_TOKENS;
  // Quoting can make a notice longer than its handle allowed for.
  const hasNotices = job.unsaved.some((item) => 'notices' in item);
  const fresh = hasNotices ? materials.asked.items.slice(past.items.length).map(({ message }) => message) : [];
  const bound = Math.max(job.bound.inputTokens, hasNotices ? past.size + jsonBytes(fresh) : 0);
  return bound + Math.max(0, baseBytes - job.bound.baseBytes) + summary;
}

export function sizeOf(materials: Materials, plan: Plan, tariff: Tariff | undefined): CallSize {
  const { job } = materials;
  const input = inputTokensOf(materials, plan);
  const thinking = thinkingTokensOf(plan.settings, plan.target.model);
  const cap = plan.settings.maxOutputTokens ?? DEFAULT_OUTPUT_CAP;
  const { cutAt = 0 } = job.isLast ? {} : ladderOf(job.attempt);
  const leastOutput = thinking + Math.min(cap, Math.max(LEAST_REPLY_TOKENS, 2 * cutAt));
  const rates = tariff?.dearest(input) ?? { input: 0, output: 0 };
  return { input, output: thinking + cap, leastOutput, thinking, rates };
}

export function amountsOf({ input, rates }: CallSize, output: number): Amounts {
  return { tokens: input + output, nanoUsd: costAt(rates, input, output), requests: 1 };
}

/** Up to the call's own output, and negative if not even its input fits. */
export function outputWithin(room: Partial<Amounts>, { input, output, rates }: CallSize): number {
  const { tokens = Infinity, nanoUsd = Infinity, requests = Infinity } = room;
  const forOutput = nanoUsd - costAt(rates, input, 0);
  if (requests < 1 || forOutput < 0) return -1;
  return Math.min(output, tokens - input, rates.output > 0 ? Math.floor(forOutput / rates.output) : Infinity);
}
