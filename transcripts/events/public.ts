// Events as users get them, with all that the log only points to filled in.
import type { ToolCallPart, ToolResultPart } from 'ai';
import { LRUCache } from 'lru-cache';
import type { CallRef, RequestOutcome } from '../../workflows/protocol/events.ts';
import type { Answer, ModelUsage, Request, Result } from '../../workflows/protocol/types.ts';
import { NO_TOKENS, shownUsage } from '../../workflows/protocol/usage.ts';
import type { StepEntry, ToolOutput } from '../entries.ts';
import { withFileData } from '../file-data.ts';
import { callsOf, outputsOf } from '../messages.ts';
import type { TreeStore } from '../tree-store.ts';
import { filledRequest, filledResult } from '../whole.ts';
import type { StoredEvent } from './rows.ts';

interface EventFields {
  /** Pass it as `after` to go on from just after this event. */
  cursor: string;
  /** An ISO 8601 time. */
  at: string;
  tree: string;
  /** Tells apart the trees that have had one id. */
  run: string;
  handle: string;
  /** The handle's latest turn, or 0 before its first. */
  turn: number;
}

type Details =
  | { type: 'turn'; prompts: string[] }
  | { type: 'steer'; prompts: string[] }
  | { type: 'text-delta'; text: string }
  | { type: 'reasoning-delta'; text: string }
  /** Drop the handle's deltas since its last `turn`, `reset`, or `model-call` without an `error`. */
  | { type: 'reset' }
  | { type: 'model-call'; model: string; usage: ModelUsage; usd?: number; error?: string; isSummary?: true }
  | { type: 'retry'; cause: string; until: string }
  | { type: 'tool-call'; id: string; name: string; input: unknown }
  | { type: 'tool-progress'; id: string; name: string; value: unknown }
  /** With `background`, the call goes on under that name, and its own result is still to come. */
  | { type: 'tool-result'; id: string; name: string; output: unknown; isError: boolean; background?: string }
  | { type: 'child'; child: string; agent: string; toolCallId?: string }
  | { type: 'request'; request: Request; toolCallId?: string }
  | ({ type: 'request-closed'; outcome: RequestOutcome } & Omit<Answer, 'ok'>)
  | { type: 'result'; result: Result };

/** Something that has happened in a tree. Later releases may add types. */
export type TreeEvent = EventFields & Details;

/** A reply can have a thousand calls, and each has several events. */
const replies = new LRUCache<string, NonNullable<StepEntry['reply']>>({
  maxSize: 32 * 1024 * 1024,
  sizeCalculation: (reply) => JSON.stringify(reply).length,
  ttl: 10_000,
  ttlAutopurge: true,
});

async function replyOf(store: TreeStore, step: string): Promise<StepEntry['reply']> {
  const key = `${store.scope.run} ${step}`;
  const known = replies.get(key);
  const reply = known ?? (await store.get<StepEntry>(step)).reply;
  if (!known) replies.set(key, reply);
  return reply;
}

async function callOf(store: TreeStore, { step, index }: CallRef): Promise<ToolCallPart> {
  return callsOf(await replyOf(store, step))[index] as ToolCallPart;
}

type Of<Type> = Extract<Details, { type: Type }>;

/** The input is a copy, since readers share the reply. */
export function callDetails({ toolCallId: id, toolName: name, input }: ToolCallPart): Of<'tool-call'> {
  return { type: 'tool-call', id, name, input: structuredClone(input) };
}

export function resultDetails({ toolCallId: id, toolName: name, output }: ToolResultPart): Of<'tool-result'> {
  const isError = output.type.startsWith('error') || output.type === 'execution-denied';
  return { type: 'tool-result', id, name, output: 'value' in output ? output.value : output.reason, isError };
}

async function toolResult(store: TreeStore, event: Extract<StoredEvent, { type: 'tool-result' }>): Promise<Details> {
  const { toolCallId, toolName } = await callOf(store, event.call);
  const [output] = (await outputsOf(store, [event.result])) as [ToolOutput];
  const part = { type: 'tool-result', toolCallId, toolName, output } as const;
  const [message] = await withFileData(store, [{ role: 'tool', content: [part] }], {});
  const { background } = event;
  return { ...resultDetails(message?.content[0] as ToolResultPart), ...(background && { background }) };
}

async function detailsOf(store: TreeStore, event: StoredEvent): Promise<Details> {
  const idOf = async (call?: CallRef): Promise<{ toolCallId?: string }> =>
    call ? { toolCallId: (await callOf(store, call)).toolCallId } : {};
  const read = (ref: string): Promise<string> => store.text(ref);
  const { seq, at, tree, run, handle, turn, ...own } = event;
  switch (event.type) {
    case 'turn':
    case 'steer':
      return { type: event.type, prompts: await Promise.all(event.prompts.map((text) => store.fullText(text))) };
    case 'text':
      return { type: 'text-delta', text: await store.fullText(event.text) };
    case 'model-call': {
      const { usageByModel, usdTotal: usd } = shownUsage(event.usage);
      const [model = '', usage = { ...NO_TOKENS }] = Object.entries(usageByModel)[0] ?? [];
      return { ...(own as typeof event), model, usage, ...(usd !== undefined && { usd }) };
    }
    case 'retry':
      return { type: 'retry', cause: event.cause, until: new Date(event.until).toISOString() };
    case 'tool-call':
      return callDetails(await callOf(store, event.call));
    case 'provider-part': {
      const part = (await replyOf(store, event.step))?.content[event.part] as ToolCallPart | ToolResultPart;
      return part.type === 'tool-call' ? callDetails(part) : resultDetails(structuredClone(part));
    }
    case 'tool-progress': {
      const { toolCallId: id, toolName: name } = await callOf(store, event.call);
      return { type: 'tool-progress', id, name, value: event.value };
    }
    case 'tool-result':
      return toolResult(store, event);
    case 'child': {
      const agent = event.child.slice(event.child.lastIndexOf('/') + 1, event.child.lastIndexOf('.'));
      return { type: 'child', child: event.child, agent, ...(await idOf(event.call)) };
    }
    case 'request':
      return { type: 'request', request: await filledRequest(event.request, read), ...(await idOf(event.call)) };
    case 'result':
      return { type: 'result', result: await filledResult(event.result, read) };
    default:
      return own as Details;
  }
}

/** `tree` is the tree's own id, where the row has its namespace too. */
export async function publicEvent(store: TreeStore, tree: string, event: StoredEvent): Promise<TreeEvent> {
  const { seq, at, run, handle, turn } = event;
  return {
    ...(await detailsOf(store, event)),
    cursor: `${seq}`,
    at: new Date(at).toISOString(),
    tree,
    run,
    handle,
    turn,
  };
}
