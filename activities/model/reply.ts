// Makes a reply safe to send back to any provider, and tells the handle what is in it.
import type { AssistantModelMessage, ModelMessage, ToolCallPart } from 'ai';
import type { ModelJob, ModelReply, PlannedCall } from '../../workflows/protocol/jobs.ts';
import { INLINE, inlineBytesPerCall, LIMITS } from '../../workflows/protocol/limits.ts';
import { textOrRef, preview } from '../../workflows/protocol/text.ts';
import { nestsTooDeeply } from '../../workflows/protocol/verbs.ts';
import type { Definition } from '../definitions.ts';
import { type StepEntry, textOfReply } from '../entries.ts';
import type { Host } from '../host.ts';
import type { TreeStore } from '../tree-store.ts';
import { validated, wellFormed } from '../tools/values.ts';
import { callsOf } from '../transcript.ts';
import { TOOL_NAME } from '../validate.ts';
import type { Answered } from './stream.ts';

const CALL_ID = /^[A-Za-z0-9_-]{1,40}$/;

function flawOf({ input }: ToolCallPart): string | undefined {
  const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
  return isObject ? undefined : 'The arguments must be a JSON object.';
}

function isUsed(messages: ModelMessage[], id: string): boolean {
  return messages.some(
    ({ content }) =>
      typeof content !== 'string' && content.some((part) => part.type === 'tool-call' && part.toolCallId === id),
  );
}

/** Reasoning and its signature stay exactly as they came. Ids, names and arguments that a provider would refuse do not. */
export function mend(
  { reply, flaws: unread }: Answered,
  earlier: ModelMessage[],
  entry: string,
): Pick<StepEntry, 'flaws'> & { reply: AssistantModelMessage } {
  if (typeof reply.content === 'string') return { reply };
  const flaws: Record<number, string> = {};
  const ids = new Set<string>();
  const content = reply.content.flatMap((part): Exclude<AssistantModelMessage['content'], string> => {
    if (part.type === 'text')
      return part.text.trim() || part.providerOptions ? [{ ...part, text: part.text.toWellFormed() }] : [];
    if (part.type === 'reasoning') return [{ ...part, text: part.text.toWellFormed() }];
    if (part.type !== 'tool-call' || part.providerExecuted) return [part];
    const index = ids.size;
    let id = part.toolCallId;
    for (let n = index; !CALL_ID.test(id) || ids.has(id) || isUsed(earlier, id); n++)
      id = `call_${entry.split('#').at(-1)}_${n}`;
    ids.add(id);
    // Provider packages look names up in plain objects, where `constructor` finds something.
    const legal = TOOL_NAME.test(part.toolName) && !(part.toolName in Object.prototype);
    const flaw = legal
      ? (unread.get(index) ?? flawOf(part))
      : `There is no tool ${JSON.stringify(preview(part.toolName, 80))}.`;
    if (flaw) flaws[index] = flaw;
    return [
      {
        ...part,
        toolCallId: id,
        toolName: legal ? part.toolName : 'invalid_name',
        input: flaw ? {} : wellFormed(part.input),
      },
    ];
  });
  const kept = ids.size > LIMITS.callsPerReply ? content.filter((part) => part.type !== 'tool-call') : content;
  // Providers refuse reasoning that leads to nothing.
  if (kept.every((part) => part.type === 'reasoning')) return { reply: { ...reply, content: [] } };
  if (kept !== content) return { reply: { ...reply, content: kept } };
  return { reply: { ...reply, content }, ...(Object.keys(flaws).length > 0 && { flaws }) };
}

export interface ReplyContext {
  host: Host;
  store: TreeStore;
  definition: Definition;
  job: ModelJob;
  /** Names the entries of this attempt, so that a lost attempt's are never taken for them. */
  attemptId: string;
}

async function planCall(
  { host, store, definition, attemptId }: ReplyContext,
  { toolName: name, input }: ToolCallPart,
  index: number,
  inlineBytes: number,
): Promise<PlannedCall> {
  const builtIn = definition.agent.beforeTool || host.options.beforeTool ? undefined : definition.builtIns.get(name);
  const task = builtIn?.shortcut?.(definition, input, (prompt) =>
    store.putIfLong(prompt, `${attemptId}.${index}:prompt`, inlineBytes),
  );
  if (task) return { name, preview: '', task: await task };
  return { name, preview: preview(JSON.stringify(input), Math.min(inlineBytes, 100)) };
}

/** Models often fence their JSON or lead into it, whatever they are told. */
function parseOutput(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // A JSON string can hold a fence, but not at the start of a line.
    return JSON.parse(/```(?:json)?([^]*?)(?:\n *```|```$|$)/i.exec(text.trim())?.[1] ?? text);
  }
}

async function checkOutput(
  { definition, store, job, attemptId }: ReplyContext,
  text: string,
): Promise<Pick<ModelReply, 'output' | 'correction'>> {
  if (!definition.output) return {};
  let json: string;
  try {
    const parsed = parseOutput(text);
    if (nestsTooDeeply(parsed)) throw new Error('it nests too deeply');
    json = JSON.stringify(await validated(definition.output.schema, parsed)) ?? 'null';
  } catch (error) {
    const cause = preview((error as Error).message, 1000);
    return { correction: `That reply does not fit the schema: ${cause}\nReply again with only the JSON value.` };
  }
  return { output: await store.keep(json, `${attemptId}:output`, Math.min(job.inlineBytes, INLINE.outputBytes)) };
}

function faultOfReply(ctx: ReplyContext, { finishReason, reply, usage }: Answered): ModelReply['fault'] {
  if (finishReason === 'content-filter') return { error: "the provider's content filter stopped the reply" };
  if (callsOf(reply).length > LIMITS.callsPerReply)
    return { error: `the reply made more than ${LIMITS.callsPerReply} calls (callsPerReply)` };
  if (finishReason !== 'length') return undefined;
  const maxOutputTokens =
    ctx.definition.agent.settings?.maxOutputTokens ?? Object.values(usage.byModel)[0]?.output ?? 0;
  return { error: `the reply was cut off at maxOutputTokens (${maxOutputTokens})`, maxOutputTokens };
}

export async function describeReply(
  ctx: ReplyContext,
  answered: Answered,
  reply: AssistantModelMessage,
): Promise<ModelReply> {
  const parts = callsOf(reply);
  const inlineBytes = inlineBytesPerCall(parts.length);
  const calls = await Promise.all(parts.map((call, index) => planCall(ctx, call, index, inlineBytes)));
  const delegates = new Set(calls.map(({ task }) => task?.agent));
  const team = [...ctx.host.definitions.values()]
    .filter(({ spec }) => delegates.has(spec.name))
    .map(({ spec }) => spec);
  const text = textOfReply(reply);
  const fault = faultOfReply(ctx, answered);
  return {
    kind: 'reply',
    text: textOrRef(text, ctx.job.entry, calls.length ? INLINE.previewBytes : ctx.job.inlineBytes),
    calls,
    ...(team.length > 0 && { team }),
    ...(fault ? { fault } : calls.length ? {} : await checkOutput(ctx, text)),
  };
}
