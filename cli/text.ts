// Text from users, models and tools passes through here on its way to a terminal.
import { styleText } from 'node:util';

/** Control characters, and the marks that reorder a line. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const UNSAFE_OR_INVISIBLE = /[^\P{Cc}\n\t]|[\u2028\u2029\p{Cf}]/gu;

export type Style = 'bold' | 'dim' | 'green' | 'yellow' | 'red' | 'cyan';
export type Paint = (style: Style, text: string) => string;

function escape(character: string): string {
  const units = character.split('').map((unit) => unit.charCodeAt(0).toString(16).padStart(4, '0'));
  return units.map((hex) => `\\u${hex}`).join('');
}

export function safe(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, escape);
}

/** `safe` for text that comes in pieces, which may part a line's end or a character. */
export class SafePieces {
  private held = '';

  next(piece: string): string {
    const text = this.held + piece;
    this.held = /[\r\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : '';
    return safe(text.slice(0, text.length - this.held.length));
  }

  end(): string {
    const rest = safe(this.held);
    this.held = '';
    return rest;
  }
}

/** For what a person approves: nothing in it is hidden. */
export function exact(text: string): string {
  return text.replace(UNSAFE_OR_INVISIBLE, escape);
}

export function oneLine(text: string): string {
  return safe(text).replace(/[\n\t]+/g, ' ');
}

/** The escapes are JSON's own, so the value is unchanged. */
export function json(value: unknown, indent?: number): string {
  return exact(JSON.stringify(value, null, indent) ?? 'null');
}

/** The start of a value's JSON. */
export function brief(value: unknown, chars: number): string {
  const text = JSON.stringify(value) ?? 'null';
  return exact(text.length > chars ? `${text.slice(0, chars).replace(/[\ud800-\udbff]$/, '')}…` : text);
}

/** Marks each line as someone else's, so that none can pass for one of ours. */
export function quoted(safeText: string): string {
  return safeText.replace(/^/gm, '  │ ');
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString('en-US')} ${noun}${number === 1 ? '' : 's'}`;
}

export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${oneLine(word).replaceAll("'", `'\\''`)}'`;
}

export function painterFor(stream: NodeJS.WriteStream): Paint {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return (style, text) => (coloured ? styleText(style, text, { validateStream: false }) : text);
}
