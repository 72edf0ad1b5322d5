// What pages and streams both tell a page, so that a reply looks the same after a reload.
import { DECLINED } from '../../../transcripts/entries.ts';
import type { Stretch } from '../../../workflows/protocol/events.ts';
import type { Request, Result } from '../../../workflows/protocol/types.ts';
import type { ChatMetadata, ChatRequest } from '../../browser/messages.ts';

const TAIL_CHARS = 500;

export const replyIdOf = ({ turn, steers }: Stretch): string => `reply-${turn}-${steers}`;
export const tailOf = (text: string): string => text.slice(-TAIL_CHARS).toWellFormed();
export const errorTextOf = (output: unknown): string => (typeof output === 'string' ? output : JSON.stringify(output));

/** Such a result has the reason, which may be meant for the agent alone. */
export function isDeclined({ isError, output }: { isError?: boolean; output?: unknown }): boolean {
  return !!isError && errorTextOf(output).startsWith(DECLINED);
}

export function metadataOf({ turn, status, limit, totalTokens, usd }: Result): ChatMetadata {
  return { turn, status, limit, totalTokens, usd };
}

/** `ownCall` is the tool part of the call that asks, if the reply has one that still waits. */
export function requestData(request: Request, mayAnswer: boolean, ownCall: string | undefined): ChatRequest {
  const { id, kind, prompt, tool, url, data } = request;
  const toolCallId = kind === 'approval' ? (ownCall ?? id) : undefined;
  return { id, kind, state: 'open', mayAnswer, ...(mayAnswer && { prompt, tool, url, data, toolCallId }) };
}

/** Stands for a call that the reply does not show, such as a sub-agent's. */
export function standInCall({ id, tool }: Request): { toolCallId: string; toolName: string; input: unknown } {
  return { toolCallId: id, toolName: tool?.name ?? 'request', input: tool?.input ?? {} };
}
