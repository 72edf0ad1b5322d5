// The call that replaces a transcript's older steps by a summary.
import type { ModelMessage } from 'ai';
import { jsonBytes } from '../../workflows/protocol/text.ts';
import { estimateTokens } from '../../workflows/protocol/usage.ts';
import type { Conversation } from '../conversations.ts';
import type { Definition } from '../definitions.ts';
import { type StepEntry, textOfReply } from '../entries.ts';
import { compacted, startOfLastSteps } from '../transcript.ts';
import type { Answered } from './stream.ts';

const SUMMARISE: ModelMessage = {
  role: 'user',
  content:
    'Summarise the conversation so far, for yourself to go on from. Keep the task, every fact and result that you still need, and what is left to do. Call no tool.',
};

/** The steps to keep, if it is time to summarise the ones before them. */
export function compactionDue({ agent }: Definition, past: Conversation, messages: ModelMessage[]): number | undefined {
  if (!agent.compaction || past.last?.summary) return undefined;
  const { atTokens, keepSteps = 2 } = agent.compaction;
  if (past.size + estimateTokens(jsonBytes(messages.slice(past.messages.length))) < atTokens) return undefined;
  const older = messages.slice(0, startOfLastSteps(messages, keepSteps));
  return older.some(({ role }) => role === 'assistant') ? keepSteps : undefined;
}

export function askForSummary(messages: ModelMessage[], keepSteps: number): ModelMessage[] {
  return [...messages.slice(0, startOfLastSteps(messages, keepSteps)), SUMMARISE];
}

/** Null for an empty or cut-off summary, which would lose the conversation. */
export function summaryEntry(
  { reply, finishReason, usage }: Answered,
  messages: ModelMessage[],
  keepSteps: number,
  baseBytes: number,
): Omit<StepEntry, 'before'> | null {
  const summary = { text: textOfReply(reply).toWellFormed(), keepSteps };
  if (!summary.text.trim() || ['length', 'content-filter'].includes(finishReason)) return null;
  return { summary, outcome: { kind: 'compacted', usage, size: baseBytes + jsonBytes(compacted(messages, summary)) } };
}
