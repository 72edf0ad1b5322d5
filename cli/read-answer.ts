// Puts a request to the person at the terminal.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, Request } from '../workflows/protocol/types.ts';
import { isYesOrNo } from './hints.ts';

const { stdin, stderr } = process;
const DISCARD_MS = 100;

export function canAsk(): boolean {
  return stdin.isTTY && stderr.isTTY;
}

export function userName(): string | undefined {
  return process.env.USER ?? process.env.USERNAME;
}

/** Keys pressed before the request was shown must not answer it. */
async function discardTypedAhead(): Promise<void> {
  stdin.setRawMode(true).resume();
  await sleep(DISCARD_MS);
  stdin.setRawMode(false).pause();
}

function parseAnswer(request: Request, line: string): Omit<Answer, 'id'> | undefined {
  const declined = (isYesOrNo(request) ? /^no?\b[\s,:]*(.*)$/i : /^\/no\b\s*(.*)$/i).exec(line);
  if (declined) return { ok: false, reason: declined[1] || undefined };
  if (isYesOrNo(request)) return /^y(es)?$/i.test(line) ? { ok: true } : undefined;
  return line ? { ok: true, data: line } : undefined;
}

/** Undefined if the person ends the input or `signal` aborts. */
export async function readAnswer(request: Request, signal: AbortSignal): Promise<Answer | undefined> {
  await discardTypedAhead();
  if (signal.aborted) return undefined;
  const prompt = isYesOrNo(request) ? 'Approve? (y, or n and a reason) ' : 'Your answer (or /no and a reason): ';
  // Without `terminal` the system edits the line, and Ctrl-C stays a signal.
  const lines = createInterface({ input: stdin, terminal: false, signal });
  try {
    stderr.write(prompt);
    for await (const line of lines) {
      const answer = parseAnswer(request, line.trim());
      if (answer) return { id: request.id, ...answer, by: userName() };
      stderr.write(prompt);
    }
    stderr.write('\n');
    return undefined;
  } finally {
    lines.close();
  }
}
