import { startOf, utf8Bytes } from '../protocol/text.ts';

/** Writes what cannot be seen, or would reorder what can, as JSON escapes. Joiners stay: scripts and emoji need them. */
function oneVisibleLine(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text
    .toWellFormed()
    .replace(/[\t\n\r]+/g, ' ')
    .replace(/(?!\u200c|\u200d)[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) => character.split('').map(escape).join(''));
}

function span(line: string): string {
  const longestRun = Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length));
  const fence = '`'.repeat(longestRun + 1);
  return longestRun > 0 ? `${fence} ${line} ${fence}` : fence + line + fence;
}

/**
 * Untrusted text as one code span of at most `maxBytes`, in which no Markdown has any effect. `ifCut` follows a span
 * that lacks some of the text. Escaping would not do: the Web UI shows some of the backslashes.
 */
export function code(text: string, maxBytes: number, ifCut = ''): string {
  if (text.trim() === '') return '(empty)';
  for (let room = maxBytes - 8; ; room = Math.floor(room * 0.75)) {
    const start = startOf(text, room);
    const cut = start.length < text.length;
    const shown = span(oneVisibleLine(start) + (cut ? '…' : ''));
    if (utf8Bytes(shown) <= maxBytes) return cut ? shown + ifCut : shown;
  }
}

/** A name as it is, if Markdown would leave it alone; otherwise as `code`. */
export function name(text: string, maxBytes: number): string {
  return text.length <= maxBytes && /^[a-z\d]+([-_./][a-z\d]+)*$/i.test(text) ? text : code(text, maxBytes);
}
