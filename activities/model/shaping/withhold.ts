// Leaves out of a request what no model accepted.
import type { Withheld } from '../../entries.ts';
import { isReply, type Item, mapResults, noteAt, withParts } from '../../items.ts';
import { errorOutput } from '../../tools/outputs.ts';

const WHY = 'because no model accepted';

function without(items: Item[], { from, to, whole }: Withheld): Item[] {
  if (whole) {
    const note = `(The conversation before this point is left out, ${WHY} it. Calls that you cannot see may have run.)`;
    return [noteAt(-1, note), ...items.filter(({ position }) => position >= to)];
  }
  return items.map((item) => {
    if (item.position < from || item.position >= to || isReply(item)) return item;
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
