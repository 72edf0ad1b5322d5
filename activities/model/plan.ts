// One attempt's request: which messages it has, whether it asks for a reply or a summary, and its shape.
import type { Attempt, ModelJob } from '../../workflows/protocol/jobs.ts';
import { jsonBytes } from '../../workflows/protocol/text.ts';
import { estimateTokens } from '../../workflows/protocol/usage.ts';
import type { Model } from '../agent.ts';
import type { Allowance } from '../allowances.ts';
import type { Conversation } from '../conversations.ts';
import type { Definition, Toolbox } from '../definitions.ts';
import type { Form, Withheld } from '../../transcripts/entries.ts';
import { charsOf, type Item } from '../items.ts';
import { askForSummary, compactionDue } from './compaction.ts';
import { type Target, targetOf } from './dialects.ts';
import type { Awaiting } from './hold.ts';
import { type Shaped, shapeRequest } from './shaping/request.ts';
import { capped } from './shaping/settings.ts';
import { withhold } from './shaping/withhold.ts';

/** A provider mends its faults and a server gets a larger context, so the usual form is tried again after this long. */
const FORM_LIFETIME_MS = 86_400_000;

/** What the attempts at one model call have found out. It travels in the `Attempt`, through Temporal's history. */
export interface Ladder {
  /** For the attempt's model, in place of the form that is remembered for it. */
  form?: Form;
  /** How often that model has been sent another form. */
  forms?: number;
  /** How long its throttle has been waited for. */
  waitedMs?: number;
  /** A reply was empty, so the request ends by asking for one. */
  isNudged?: true;
  noSummary?: true;
  /** The first model that refused every form, and the last form that was considered for it. */
  refusal?: { model: number; isForSize: boolean; form: Form };
  /** The first model that failed, in a second turn running, in a way that something in the request can cause. */
  suspect?: number;
  /** No model is left, so that one is asked again with less. */
  isLastResort?: true;
  withheld?: Withheld;
  /** A reply was cut off at this lowered cap, so the next one needs more room. */
  cutAt?: number;
  /** How often in a row the attempt has been put off for an allowance. */
  waits?: { for: Awaiting; count: number };
  /** The suspect answered without this, and is being tried with it once more, or has been. */
  control?: Withheld;
}

export const ladderOf = (attempt: Attempt): Ladder => attempt.ladder ?? {};

/** What all the attempts at a call could be made from. */
export interface Materials {
  definition: Definition;
  job: ModelJob;
  past: Conversation;
  /** `past` with what is not stored yet. */
  asked: Conversation;
  system: string | undefined;
  toolbox: Toolbox;
  /** The size of those two. */
  baseBytes: number;
  models: [Model, ...Model[]];
  /** Those of the job's own attempt. */
  allowances: Allowance[];
}

export interface Plan extends Shaped {
  target: Target;
  form: Form;
  /** All the messages that a model may get, before they are shaped. */
  items: Item[];
  /** Set if it asks for a summary. */
  keepSteps?: number;
}

export function planOf(materials: Materials, attempt: Attempt): Plan {
  const { definition, job, past, asked, system, toolbox, models, allowances } = materials;
  const { compaction, settings = {} } = definition.agent;
  const ladder = ladderOf(attempt);
  const target = targetOf(models[attempt.model] ?? models[0]);
  const learned = asked.learned[target.maker];
  const form = ladder.form ?? (learned && Date.now() - learned.at < FORM_LIFETIME_MS ? learned.form : {});
  const items = withhold(asked.items, ladder.withheld ? [...asked.withheld, ladder.withheld] : asked.withheld);

  let keepSteps: number | undefined;
  if (compaction && !job.isLast && !ladder.noSummary && past.last?.noSummaryIn !== job.turn) {
    const tokens = past.size + estimateTokens(charsOf(items.filter(({ position }) => position >= past.end)));
    keepSteps = compactionDue(compaction, { items, tokens, isJustCompacted: !!past.last?.summary }, form);
  }
  const isCapped = job.reserved ?? allowances.some(({ maxUsd, maxTokens }) => (maxUsd ?? maxTokens) !== undefined);
  const draft = {
    system,
    items: keepSteps === undefined ? items : askForSummary(items, keepSteps),
    offers: toolbox.offers,
    toolsOff: job.toolsOff || keepSteps !== undefined,
    settings: isCapped ? capped(settings) : settings,
  };
  return { ...shapeRequest(draft, target, form), target, form, items, keepSteps };
}

export function isUnderMoneyLimit({ job, allowances }: Materials): boolean {
  return job.granted?.nanoUsd !== undefined || allowances.some(({ maxUsd }) => maxUsd !== undefined);
}

/** An upper bound on a request's input tokens, since a token is at least a byte. */
export function inputBoundOf({ baseBytes }: Materials, { messages, fileTokens }: Plan): number {
  return baseBytes + jsonBytes(messages) + fileTokens;
}

export function inputEstimateOf({ baseBytes }: Materials, { messages, fileTokens }: Plan): number {
  return estimateTokens(baseBytes + jsonBytes(messages)) + fileTokens;
}
