// Tells the handle what is in a reply.
import type { AssistantModelMessage, ToolCallPart } from 'ai';
import type { ModelJob, ModelReply, PlannedCall } from '../../workflows/protocol/jobs.ts';
import { INLINE, inlineBytesPerCall, LIMITS } from '../../workflows/protocol/limits.ts';
import { textOrRef, preview } from '../../workflows/protocol/text.ts';
import { nestsTooDeeply } from '../../workflows/protocol/verbs.ts';
import type { Definition, Toolbox } from '../definitions.ts';
import { FILTERED, textOfReply } from '../../transcripts/entries.ts';
import type { Host } from '../host.ts';
import { partsOfMessage } from '../items.ts';
import type { TreeStore } from '../../transcripts/tree-store.ts';
import { validated } from '../tools/validated.ts';
import { callsOf } from '../../transcripts/messages.ts';
import type { LoweredCap } from './call-size.ts';
import type { Plan } from './plan.ts';
import { isProviders } from './shaping/replies.ts';
import { GO_ON } from './shaping/roles.ts';
import type { Answered } from './stream.ts';

export interface ReplyContext {
  host: Host;
  store: TreeStore;
  definition: Definition;
  toolbox: Toolbox;
  job: ModelJob;
  /** Names the entries of this attempt, so that a lost attempt's are never taken for them. */
  attemptId: string;
  /** As it was sent, if the budget lowered it. */
  cap?: LoweredCap;
}

async function planCall(
  { host, store, definition, toolbox, attemptId }: ReplyContext,
  { toolName: name, input }: ToolCallPart,
  index: number,
  inlineBytes: number,
): Promise<PlannedCall> {
  const builtIn = definition.agent.beforeTool || host.options.beforeTool ? undefined : definition.builtIns.get(name);
  const task = builtIn?.shortcut?.(definition, input, (prompt) =>
    store.putIfLong(prompt, `${attemptId}.${index}:prompt`, inlineBytes),
  );
  if (task) return { name, preview: '', task: await task };
  return {
    name,
    preview: preview(JSON.stringify(input), Math.min(inlineBytes, 100)),
    ...(toolbox.tools.get(name)?.background && { background: true }),
  };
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

function faultOfReply(
  { cap }: ReplyContext,
  { settings }: Plan,
  { finishReason, reply, usage }: Answered,
): ModelReply['fault'] {
  if (finishReason === 'content-filter') return { error: FILTERED, refused: true };
  if (partsOfMessage(reply).some(({ type }) => type === 'tool-approval-request'))
    return {
      error:
        "the provider wants an approval for a tool of its own, which it cannot be given; use the agent's mcp option",
    };
  if (callsOf(reply).length > LIMITS.callsPerReply)
    return { error: `the reply made more than ${LIMITS.callsPerReply} calls (callsPerReply)` };
  if (finishReason !== 'length') return undefined;
  if (cap)
    return { error: `the reply was cut off at ${cap.output} tokens`, maxOutputTokens: cap.output, stop: cap.stop };
  const maxOutputTokens = settings.maxOutputTokens ?? Object.values(usage.byModel)[0]?.output ?? 0;
  return { error: `the reply was cut off at maxOutputTokens (${maxOutputTokens})`, maxOutputTokens };
}

export async function describeReply(
  ctx: ReplyContext,
  plan: Plan,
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
  const fault = faultOfReply(ctx, plan, answered);
  const isPaused = answered.isPaused || (!text.trim() && partsOfMessage(reply).some(isProviders));
  const last = async (): Promise<Partial<ModelReply>> =>
    isPaused ? { paused: true, correction: GO_ON } : checkOutput(ctx, text);
  return {
    kind: 'reply',
    text: textOrRef(text, ctx.job.entry, calls.length ? INLINE.previewBytes : ctx.job.inlineBytes),
    calls,
    ...(team.length > 0 && { team }),
    ...(fault ? { fault } : calls.length ? {} : await last()),
  };
}
