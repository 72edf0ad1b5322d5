// The order of roles that a model's chat template wants.
import type { ModelMessage, ToolModelMessage, UserModelMessage } from 'ai';
import { type Item, partsOfMessage } from '../../items.ts';
import { callsOf } from '../../../transcripts/messages.ts';
import type { Dialect } from '../dialects.ts';
import { isProviders } from './replies.ts';

export const GO_ON = 'Go on.';
export const OPENING: ModelMessage = { role: 'user', content: '(The conversation starts.)' };
const ACKNOWLEDGED: ModelMessage = { role: 'assistant', content: [{ type: 'text', text: 'I have the results.' }] };

function joined(first: UserModelMessage, second: UserModelMessage): ModelMessage {
  if (typeof first.content === 'string' && typeof second.content === 'string')
    return { role: 'user', content: `${first.content}\n\n${second.content}` };
  return { role: 'user', content: [...partsOfMessage(first), ...partsOfMessage(second)] } as ModelMessage;
}

/** A reply and its results, as one reply and one result for each call. */
function callByCall(reply: ModelMessage, results: ToolModelMessage): ModelMessage[] {
  const said = partsOfMessage(reply).filter(({ type }) => type !== 'tool-call');
  return callsOf(reply).flatMap((call, index) => [
    { role: 'assistant', content: [...(index === 0 ? said : []), call] } as ModelMessage,
    { role: 'tool', content: results.content.slice(index, index + 1) },
  ]);
}

export function inOrder(
  items: Item[],
  { wire, alternates, repliesToResults, callsSingly }: Dialect,
  isPlain: boolean,
): ModelMessage[] {
  const messages: ModelMessage[] = [];
  // Anthropic takes up the work of its own tools where a reply stops. Any other model needs a word from the user.
  const needsPrompt = (last: ModelMessage | undefined): boolean =>
    last?.role === 'assistant' && !(wire === 'anthropic' && partsOfMessage(last).some(isProviders));
  for (const { message } of items) {
    const last = messages.at(-1);
    if (message.role === 'user' && last?.role === 'user' && (alternates || isPlain)) {
      messages[messages.length - 1] = joined(last, message);
      continue;
    }
    if (message.role === 'tool' && last && callsSingly) {
      messages.splice(-1, 1, ...callByCall(last, message));
      continue;
    }
    if (message.role === 'user' && last?.role === 'tool' && repliesToResults) messages.push(ACKNOWLEDGED);
    if (message.role === 'assistant' && needsPrompt(last)) messages.push({ role: 'user', content: GO_ON });
    messages.push(message);
  }
  return needsPrompt(messages.at(-1)) ? [...messages, { role: 'user', content: GO_ON }] : messages;
}
