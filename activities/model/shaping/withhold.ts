// Leaves out of a request what no model accepted.
import type { Withheld } from '../../../transcripts/entries.ts';
import { isReply, type Item, mapResults, noteAt, withParts } from '../../items.ts';
import { errorOutput } from '../../tools/outputs.ts';
import { callsOf } from '../../../transcripts/messages.ts';

const WHY = 'because no model accepted';

/** Its calls stay, without their arguments, since they have results. */
function withoutReply(item: Item): Item {
  const calls = callsOf(item.message).map((call) => ({ ...call, input: {} }));
  return withParts(item, [{ type: 'text', text: `(A reply is left out here, ${WHY} it.)` }, ...calls], {
    model: undefined,
  });
}

function without(items: Item[], { from, to, whole }: Withheld): Item[] {
  if (whole) {
    const note = `(The conversation before this point is left out, ${WHY} it. Calls that you cannot see may have run.)`;
    const kept = items.filter(({ position }) => position >= to);
    // Results go with their calls.
    return [noteAt(-1, note), ...kept.slice(kept[0]?.message.role === 'tool' ? 1 : 0)];
  }
  return items.map((item) => {
    if (item.position < from || item.position >= to) return item;
    if (isReply(item)) return withoutReply(item);
    if (item.message.role === 'user') return noteAt(item.position, `(A message is left out here, ${WHY} it.)`);
    const output = errorOutput(`The call has ended, but its result is left out, ${WHY} it.`);
    return withParts(
      item,
      mapResults(item, () => output),
    );
  });
}

export function withhold(items: Item[], ranges: Withheld[]): Item[] {
  return ranges.reduce(without, items);
}

export function warningOfWithheld({ from, to, whole }: Withheld): string {
  const what = whole
    ? 'the whole conversation before this turn is'
    : `messages ${from + 1} to ${to} of the transcript are`;
  return `${to - from === 1 && !whole ? `message ${to} of the transcript is` : what} left out from now on, since no model accepted a request with that`;
}
