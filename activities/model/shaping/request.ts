// The store keeps what happened. This decides what one model is sent of it, and changes nothing that is stored.
import type { ModelMessage, ToolSet } from 'ai';
import type { ModelSettings } from '../../agent.ts';
import type { Form } from '../../../transcripts/entries.ts';
import { charsOf, type Item, tokensOfFiles } from '../../items.ts';
import type { Target } from '../dialects.ts';
import { chooseFiles, placeResults } from './media.ts';
import { inWords } from './plain.ts';
import { ReplyShaper } from './replies.ts';
import { inOrder, OPENING } from './roles.ts';
import { isSelfContained, settingsFor } from './settings.ts';
import { canSettle, NOTHING_SETTLED, settle, settledStartOf } from './settled.ts';
import { abridge, shorten } from './shorten.ts';
import { type Offer, toolsFor } from './tools.ts';

/** A request that is for no model yet. */
export interface Draft {
  system: string | undefined;
  items: Item[];
  offers: Offer[];
  toolsOff: boolean;
  settings: ModelSettings;
}

export interface Shaped extends Pick<Draft, 'system' | 'toolsOff' | 'settings'> {
  /** Their files are still references. */
  messages: ModelMessage[];
  tools: ToolSet;
  /** The size of the messages, in the measure of `Form.maxChars`. */
  chars: number;
  fileTokens: number;
  /** The messages whose files are sent, oldest first. */
  withFiles: Item[];
  /** Another model, or another form, may be sent more. */
  wasCut: boolean;
  /** Set if the reply's reasoning will be bound to this request. */
  prefix?: string;
  warnings: string[];
}

export function shapeRequest({ system, toolsOff, ...draft }: Draft, target: Target, form: Form): Shaped {
  const { dialect, name } = target;
  const warnings: string[] = [];
  const tools = toolsFor(target, draft.offers, form.plain === true, warnings);
  // Bedrock has no way to turn tools off, and without tools its package drops every call and result.
  const isInWords = form.plain ?? (dialect.wire === 'bedrock' && (toolsOff || Object.keys(tools).length === 0));
  const settles = canSettle(target, form, isInWords);
  const start = settles ? settledStartOf(draft.items, target) : NOTHING_SETTLED;
  const rest = draft.items.slice(start.messages.length);
  const fitted = shorten(abridge(chooseFiles(rest, target, form, warnings), form.partChars), form, name, warnings);
  const withFiles = fitted.filter(({ files }) => files.length > 0);
  const chars = start.chars + charsOf(fitted);

  let items: Item[];
  let prefix: string | undefined;
  if (isInWords) {
    items = inWords(fitted);
  } else {
    // These loops can see every message at every step, and flatMap costs several times as much.
    const placed: Item[] = [];
    for (const item of fitted) {
      if (item.isOrdinary || item.message.role !== 'tool') placed.push(item);
      else placed.push(...placeResults(item, dialect));
    }
    const rules = { target, system, tools, isSelfContained: isSelfContained(target, draft.settings) };
    const shaper = new ReplyShaper(rules, placed);
    items = placed.map((item, index) => shaper.shape(item, index)).filter((item) => item !== undefined);
    prefix = shaper.prefix;
    if (shaper.droppedReasoning)
      warnings.push(
        `${name} was not sent its earlier reasoning, which is bound to instructions, tools or messages that have changed`,
      );
  }
  if (form.plain) warnings.push(`${name} is sent the conversation in plain form, since it refused the usual one`);
  if (form.outputCap)
    warnings.push(`${name} is given an output cap of ${form.outputCap} tokens, since it refused a larger one`);

  const messages = start.messages.concat(inOrder(items, dialect, isInWords));
  // An imported conversation can begin with a greeting, and several providers want the user first.
  if (messages[0]?.role === 'assistant') messages.unshift(OPENING);
  if (settles) settle(start, draft.items, messages, target);
  const maxOutputTokens = Math.min(form.outputCap ?? Infinity, draft.settings.maxOutputTokens ?? Infinity);
  const settings = form.outputCap ? { ...draft.settings, maxOutputTokens } : draft.settings;
  return {
    system,
    messages,
    tools,
    toolsOff,
    settings: settingsFor(target, settings, messages, warnings),
    chars,
    fileTokens: tokensOfFiles(withFiles.flatMap(({ files }) => files)),
    withFiles,
    wasCut: chars < start.chars + charsOf(rest),
    prefix,
    warnings,
  };
}
