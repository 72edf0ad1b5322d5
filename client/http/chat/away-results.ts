// In the transcript, a call that went to the background has only the words that say so. The log has how it ended.
import type { TreeEvent } from '../../../transcripts/events/public.ts';
import { callsOf } from '../../../transcripts/messages.ts';
import type { PlacedMessage } from '../../../transcripts/pages.ts';
import { EVENT_KEY } from '../../../workflows/protocol/events.ts';
import type { Source } from '../../operations/errands.ts';
import { filledEvent, findEvents } from '../../operations/events.ts';

/** By the call's id: its own result, or until there is one, the event that sent it to the background. */
export type AwayResults = Map<string, Extract<TreeEvent, { type: 'tool-result' }>>;

export async function awayResults(source: Source, messages: PlacedMessage[]): Promise<AwayResults> {
  const results: AwayResults = new Map();
  for (const { id, message } of messages) {
    const step = id.slice(0, id.lastIndexOf(':'));
    const keys = callsOf(message).map((_, index) => EVENT_KEY.call({ step, index }, 'away'));
    for (const sent of keys.length > 0 ? await findEvents(source, keys) : []) {
      if (sent.type !== 'tool-result') continue;
      // A sub-agent that stays gives its first answer in its turn 1.
      const [ended] = await findEvents(source, [EVENT_KEY.callResult(sent.call), EVENT_KEY.callResult(sent.call, 1)]);
      const event = await filledEvent(source.link, ended ?? sent);
      if (event?.type === 'tool-result') results.set(event.id, event);
    }
  }
  return results;
}
