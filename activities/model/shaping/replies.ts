// Earlier replies as one model gets them. What a provider signed or named goes back to it, and to no other.
import { createHash, type Hash } from 'node:crypto';
import type { ToolCallPart, ToolSet } from 'ai';
import type { Part } from '../../../transcripts/files.ts';
import { isReply, type Item, type MessagePart, partsOfMessage } from '../../items.ts';
import { isPlainObject } from '../../../transcripts/values.ts';
import type { Target } from '../dialects.ts';
import { callInWords, resultInWords } from './plain.ts';

/** What the store keeps as it came. */
export const STORED_CALL_ID = /^[A-Za-z0-9_-]{1,40}$/;

export interface ReplyRules {
  target: Target;
  system: string | undefined;
  tools: ToolSet;
  /** OpenAI is to look nothing up. */
  isSelfContained: boolean;
}

export const isReasoning = ({ type }: MessagePart): boolean => type.startsWith('reasoning');
/** A provider's own marker, in version 7 of the SDK. Anthropic's package begins every reply with one. */
export const isMarker = ({ type }: MessagePart): boolean => (type as string) === 'custom';
/** Within a reply, every result is that of a tool which the provider ran. */
export const isProviders = (part: MessagePart): boolean =>
  part.type === 'tool-result' || (part.type === 'tool-call' && part.providerExecuted === true);

export function isOwn({ source }: Item, { maker, name }: Target): boolean {
  return source?.maker ? source.maker === maker : source?.model === name;
}

const digestOf = (prefix: Hash): string => prefix.copy().digest('base64url').slice(0, 12);

/** One pass over a request's messages, in order. */
export class ReplyShaper {
  /** All that came before, for a model whose reasoning is bound to that. */
  readonly #prefix?: Hash;
  /** The calls that the provider ran and is given back as such. */
  readonly #providerCalls = new Set<string>();
  /** The ids that the last reply's calls are sent with, where they are not the stored ones. */
  readonly #ids = new Map<string, string>();
  #calls = 0;
  droppedReasoning = false;

  constructor(
    private readonly rules: ReplyRules,
    private readonly items: Item[],
  ) {
    if (rules.target.dialect.bindsReasoning)
      this.#prefix = createHash('sha256').update(JSON.stringify([rules.system, rules.tools]));
  }

  /** The digest of all that has been shaped. */
  get prefix(): string | undefined {
    return this.#prefix && digestOf(this.#prefix);
  }

  shape(item: Item, index: number): Item | undefined {
    const given = item.message.content;
    let content = given;
    if (isReply(item)) content = this.#reply(item, index);
    else if (item.message.role === 'tool' && this.#ids.size > 0) content = this.#results(item);
    if (content.length === 0) return undefined;
    this.#prefix?.update(JSON.stringify([item.message.role, content]));
    return content === given ? item : ({ ...item, message: { ...item.message, content } } as Item);
  }

  #results({ message }: Item): never[] {
    return partsOfMessage(message).map((part) =>
      part.type === 'tool-result' ? { ...part, toolCallId: this.#ids.get(part.toolCallId) ?? part.toolCallId } : part,
    ) as never[];
  }

  #reply(item: Item, index: number): never[] {
    const parts = partsOfMessage(item.message);
    const isMaker = isOwn(item, this.rules.target);
    if (this.#ids.size > 0) this.#ids.clear();
    if (isMaker && item.isOrdinary && this.#keepsIds(item)) return parts as never[];
    const isIntact = isMaker && this.#canRead(item, parts) && this.#takesProviderCalls(parts, index);
    let callIndex = 0;
    const shaped: MessagePart[] = [];
    for (const part of parts) {
      const kept = isIntact ? this.#asItCame(part) : detached(part);
      if (kept?.type === 'tool-call' && !kept.providerExecuted)
        shaped.push(this.#call(kept, item, callIndex++, isMaker));
      else if (kept) shaped.push(kept);
    }
    // Providers refuse reasoning that leads to nothing.
    while (shaped.length > 0 && isReasoning(shaped.at(-1) as MessagePart)) shaped.pop();
    if (shaped.every(isMarker)) return [];
    const isSame = shaped.length === parts.length && shaped.every((part, at) => part === parts[at]);
    return (isSame ? parts : shaped) as never[];
  }

  #keepsIds({ callIds, source }: Item): boolean {
    const { namesCallIds, callId } = this.rules.target.dialect;
    return !namesCallIds && !source?.callIds && callIds.every((id) => callId.test(id));
  }

  /** Whether the provider can still check the reasoning of its own reply. */
  #canRead({ source }: Item, parts: MessagePart[]): boolean {
    if (!(this.#prefix || this.rules.isSelfContained) || !parts.some(isReasoning)) return true;
    const isValid = this.#prefix
      ? source?.prefix === this.prefix
      : JSON.stringify(parts.filter(isReasoning)).includes('"reasoningEncryptedContent":"');
    if (!isValid && this.#prefix) this.droppedReasoning = true;
    return isValid;
  }

  /** Each needs its tool and its result. Anthropic may give a result in a later reply, as long as no prompt comes first. */
  #takesProviderCalls(parts: MessagePart[], index: number): boolean {
    if (!parts.some(isProviders)) return true;
    const { target, tools } = this.rules;
    const rest = this.items.slice(index);
    const prompt = rest.findIndex((each) => each.message.role === 'user' || (isReply(each) && !isOwn(each, target)));
    const results = (prompt < 0 ? rest : rest.slice(0, prompt))
      .filter(isReply)
      .flatMap(({ message }) =>
        partsOfMessage(message).flatMap((part) => (part.type === 'tool-result' ? part.toolCallId : [])),
      );
    const mayWait = prompt < 0 && target.dialect.wire === 'anthropic';
    const calls = parts.filter((part) => part.type === 'tool-call').filter(isProviders);
    const ids = calls.map(({ toolCallId }) => toolCallId);
    const isOffered = Object.values(tools).some(({ type }) => type === 'provider');
    const isWhole =
      ids.every((id) => mayWait || results.includes(id)) &&
      parts.every(
        (part) =>
          part.type !== 'tool-result' || ids.includes(part.toolCallId) || this.#providerCalls.has(part.toolCallId),
      );
    // A tool that the provider was given through its options is not among ours.
    const isKnown = calls.every(({ toolName }) => tools[toolName]?.type === 'provider') || (isOffered && isWhole);
    if (isWhole && isKnown) for (const id of ids) this.#providerCalls.add(id);
    return isWhole && isKnown;
  }

  #asItCame(part: MessagePart): MessagePart | undefined {
    // Gemini may put its signature on a text that is blank.
    const isBlank = part.type === 'text' && !/\S/.test(part.text) && this.rules.target.dialect.wire !== 'google';
    return isBlank ? undefined : part;
  }

  #call(part: ToolCallPart, { source, position }: Item, index: number, isMaker: boolean): ToolCallPart {
    const { dialect } = this.rules.target;
    const number = this.#calls++;
    const given = source?.callIds?.[index];
    // An id that was replaced for being repeated stays replaced, but Kimi counts from zero in each reply.
    const own =
      given !== undefined && !STORED_CALL_ID.test(given) && ![...this.#ids.values()].includes(given)
        ? given
        : part.toolCallId;
    const named = `functions.${part.toolName}:`;
    let id = own;
    if (dialect.namesCallIds && !(isMaker && own.replace(/\d+$/, '') === named)) id = `${named}${number}`;
    // Nine letters and digits are all that Mistral takes, and every other provider takes them too.
    else if (!isMaker || !dialect.callId.test(own))
      id = `c${position.toString(36).padStart(6, '0')}${index.toString(36).padStart(2, '0')}`;
    // A provider's own tool can take plain text, and a function cannot.
    const isLegal = isPlainObject(part.input) || this.rules.tools[part.toolName]?.type === 'provider';
    if (id === part.toolCallId && isLegal) return part;
    this.#ids.set(part.toolCallId, id);
    return { ...part, toolCallId: id, input: isLegal ? part.input : { input: part.input } };
  }
}

/** The part without anything that only its provider can read. */
function detached(part: MessagePart): MessagePart | undefined {
  if (part.type === 'text')
    return /\S/.test(part.text) ? ({ type: 'text', text: part.text, file: (part as Part).file } as Part) : undefined;
  if (part.type === 'tool-result') return { type: 'text', text: `${resultInWords(part, true)}\n` };
  if (part.type !== 'tool-call') return undefined;
  const { type, toolCallId, toolName, input } = part;
  return part.providerExecuted
    ? { type: 'text', text: `\n${callInWords(part)} ` }
    : { type, toolCallId, toolName, input };
}
