// A reply as it is stored: its calls can be told apart and run, and its files are bytes in the store.
import type { AssistantModelMessage, ToolCallPart } from 'ai';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { preview } from '../../workflows/protocol/text.ts';
import { INVALID_NAME, isLegalName, type Source, type StepEntry } from '../../transcripts/entries.ts';
import { type FileSink, toPart } from '../../transcripts/files.ts';
import { type Item, type MessagePart, partsOfMessage } from '../items.ts';
import { isPlainObject, wellFormed } from '../../transcripts/values.ts';
import { callsOf } from '../../transcripts/messages.ts';
import type { Materials, Plan } from './plan.ts';
import type { ReplyContext } from './reply.ts';
import { isMarker, isProviders, isReasoning, STORED_CALL_ID } from './shaping/replies.ts';
import { realName } from './shaping/tools.ts';
import type { Answered } from './stream.ts';

type Mended = Pick<StepEntry, 'flaws'> & Pick<Source, 'callIds'> & { reply: AssistantModelMessage };

function isUsed(earlier: Item[], id: string): boolean {
  return earlier.some(({ callIds }) => callIds.includes(id));
}

/** Reasoning and its signature stay exactly as they came. An id that is replaced is kept beside the reply. */
export async function mend(
  { job, store }: ReplyContext,
  { reply, flaws: unread }: Answered,
  { asked, toolbox }: Materials,
  { tools, target }: Plan,
  warnings: string[],
): Promise<Mended> {
  const flaws: Record<number, string> = {};
  const callIds: Record<number, string> = {};
  const ids = new Set<string>();
  function mendCall(part: ToolCallPart): ToolCallPart {
    const index = ids.size;
    let id = part.toolCallId;
    for (let n = index; !STORED_CALL_ID.test(id) || ids.has(id) || isUsed(asked.items, id); n++)
      id = `call_${job.entry.split('#').at(-1)}_${n}`;
    ids.add(id);
    if (id !== part.toolCallId) callIds[index] = part.toolCallId.toWellFormed();
    const legal = isLegalName(part.toolName);
    const isReadable = isPlainObject(part.input) || tools[part.toolName]?.type === 'provider';
    const flaw = legal
      ? (unread.get(index) ?? (isReadable ? undefined : 'The arguments must be a JSON object.'))
      : `There is no tool ${JSON.stringify(preview(part.toolName, 80))}.`;
    if (flaw) flaws[index] = flaw;
    const toolName = legal ? realName(part.toolName, target, toolbox.offers) : INVALID_NAME;
    return { ...part, toolCallId: id, toolName, input: flaw ? {} : wellFormed(part.input) };
  }

  const sink: FileSink = { put: (bytes) => store.putFile(bytes), warn: (warning) => void warnings.push(warning) };
  const hasTooManyCalls = callsOf(reply).length > LIMITS.callsPerReply;
  const content: MessagePart[] = [];
  for (const part of partsOfMessage(reply)) {
    if (part.type === 'text' && !part.text.trim() && !part.providerOptions) continue;
    if (part.type === 'text' || part.type === 'reasoning') content.push({ ...part, text: part.text.toWellFormed() });
    else if (part.type === 'file') content.push(await toPart(part, sink));
    else if (isProviders(part) || part.type !== 'tool-call') content.push(wellFormed(part));
    else if (!hasTooManyCalls) content.push(mendCall(part));
  }
  const saysNothing = content.every(
    (part) => isReasoning(part) || isMarker(part) || (part.type === 'text' && !part.text.trim()),
  );
  return {
    reply: { ...reply, content: saysNothing ? [] : content } as AssistantModelMessage,
    ...(Object.keys(flaws).length > 0 && { flaws }),
    ...(Object.keys(callIds).length > 0 && { callIds }),
  };
}
