import { createInterface } from 'node:readline';

/** On a terminal, wipes the line of progress. */
const WIPE = process.stderr.isTTY ? '\r\x1b[K' : '';

/** Prints one line. It may quote a file's name or a model, so its control characters are spelled out. */
export function say(line: string): void {
  const spell = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  process.stderr.write(WIPE);
  console.log(line.replace(/[\p{Cc}\p{Bidi_Control}]/gu, spell));
}

let shown = '';

export function showProgress(line: string): void {
  if (WIPE || line !== shown) process.stderr.write(WIPE ? WIPE + line : `${line}\n`);
  shown = line;
}

/** Undefined if there is no terminal, or the person leaves without an answer. */
export async function confirm(question: string, signal: AbortSignal): Promise<boolean | undefined> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return undefined;
  const lines = createInterface({ input: process.stdin, signal });
  process.stderr.write(`${question} [y/n] `);
  for await (const line of lines) {
    if (!/^(y|yes|n|no)$/i.test(line.trim())) process.stderr.write('Type y or n: ');
    else return (lines.close(), /y/i.test(line));
  }
  return undefined;
}

export function shellWord(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
