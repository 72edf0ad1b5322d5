// What a page gets from `chatHandler`.
import type { UIMessage } from 'ai';
import type { RequestOutcome } from '../../workflows/protocol/events.ts';
import type { Limit, Request, Result } from '../../workflows/protocol/types.ts';

/** Of a reply. All but `turn` come with the turn's Result, on its last reply. */
export interface ChatMetadata {
  turn?: number;
  status?: Result['status'];
  limit?: Limit;
  totalTokens?: number;
  usd?: number;
}

/** The sub-agent of a `task` call. */
export interface ChatAgent {
  agent: string;
  toolCallId: string;
  status: 'running' | Result['status'];
  /** The end of what it is writing, or of its answer. */
  text: string;
  /** The tool that it is running. */
  tool?: string;
}

/** A request. What it is about is there only if the page may answer it. */
export interface ChatRequest extends Partial<Pick<Request, 'prompt' | 'tool' | 'url' | 'data'>> {
  id: string;
  kind: string;
  state: 'open' | RequestOutcome;
  mayAnswer: boolean;
  /** The tool part that asks for the approval. */
  toolCallId?: string;
}

export type ChatMessage = UIMessage<ChatMetadata, { agent: ChatAgent; request: ChatRequest }>;

/** The answer of `GET /chat/:id/messages`. */
export interface ChatPage {
  /** Oldest first. */
  messages: ChatMessage[];
  /** Gives the page before this one. Null at the start of the conversation. */
  before: string | null;
  /** As `after`, it makes the next request wait for a change. */
  cursor: string;
  /** A reply is being made, which the stream route gives. */
  isBusy: boolean;
}
