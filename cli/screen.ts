// Results go to standard output. All else goes to standard error, above a panel that is redrawn in place.
import { Console } from 'node:console';
import { Writable } from 'node:stream';
import { json, painterFor, safe, type Paint } from './text.ts';

const { stdout, stderr } = process;
const WRAP_OFF = '\x1b[?7l';
const WRAP_ON = '\x1b[?7h';

export const paint = painterFor(stderr);
export const canRedraw = stderr.isTTY && process.env.TERM !== 'dumb';

let panel: string[] = [];
let diverted: ((text: string) => void) | undefined;

/** Replaces the panel. It must fit the window, because the cursor cannot go back to lines that scrolled away. */
export function draw(lines: string[]): void {
  if (!canRedraw) return;
  const room = Math.max(2, (stderr.rows || 24) - 1);
  const next = lines.length > room ? [...lines.slice(0, room - 1), `… ${lines.length - room + 1} more lines`] : lines;
  if (next.join('\n') === panel.join('\n')) return;
  const erase = panel.length > 0 ? `\r\x1b[${panel.length}A\x1b[J` : '';
  stderr.write(`${erase}${WRAP_OFF}${next.map((line) => `${line}\n`).join('')}${WRAP_ON}`);
  panel = next;
}

/** While a line is being typed, whatever draws it has to place the notes. */
export function divertNotes(to: typeof diverted): void {
  diverted = to;
}

export function note(text: string): void {
  if (diverted) return diverted(text);
  const lines = panel;
  draw([]);
  stderr.write(`${text}\n`);
  draw(lines);
}

/** Writes a command's result: `value` under --json, else what `render` makes of it. */
export function print(options: { json?: boolean }, value: unknown, render: (paint: Paint) => string): void {
  const text = options.json ? json(value) : render(painterFor(stdout));
  if (text) stdout.write(text.endsWith('\n') ? text : `${text}\n`);
}

/** What definitions and tools log must neither mix with a result nor tear the panel. */
export function captureConsole(): void {
  const sink = new Writable({
    write(chunk: Buffer, _encoding, done): void {
      note(safe(chunk.toString().replace(/\n$/, '')));
      done();
    },
  });
  Object.assign(console, new Console(sink));
}
