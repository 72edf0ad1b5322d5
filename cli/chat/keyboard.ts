// The line that the person types, kept below a reply that is still being written.
import { createInterface, type Interface } from 'node:readline';
import { canRedraw, divertNotes, paint } from '../screen.ts';
import type { ChatOutput } from './view.ts';

const { stdin, stdout, stderr } = process;
const PROMPT = `${paint('bold', '>')} `;

export interface Keys {
  onLine(line: string): void;
  onCtrlC(): void;
  onEnd(): void;
}

export class Keyboard implements ChatOutput {
  private lines?: Interface;
  private keys?: Keys;
  private history: string[] = [];
  private draft = '';
  /** The reply's unfinished line. It is made part of the prompt, so that readline measures and redraws it. */
  private tail = '';

  open(keys = this.keys): void {
    if (!keys || this.lines) return;
    this.keys = keys;
    const lines = createInterface({ input: stdin, output: stderr, terminal: true, history: this.history });
    this.lines = lines;
    lines.on('history', (history) => (this.history = history));
    lines.on('SIGINT', () => keys.onCtrlC());
    lines.on('close', () => this.lines && keys.onEnd());
    lines.on('line', (line) => {
      // Enter has left it on the screen for good.
      this.tail = '';
      this.prompt();
      keys.onLine(line);
    });
    divertNotes((text) => this.line(text));
    this.prompt();
    lines.write(this.draft);
  }

  /** Hands the terminal back, and keeps what was half typed. */
  close(): void {
    const { lines, tail } = this;
    if (!lines) return;
    this.erase(lines);
    if (tail) stderr.write(`${tail}\n`);
    [this.lines, this.draft, this.tail] = [undefined, lines.line, ''];
    divertNotes(undefined);
    lines.close();
  }

  text(text: string): void {
    if (!stdout.isTTY) stdout.write(text);
    if (!this.lines || !canRedraw) return void stderr.write(text);
    const all = this.tail + text;
    let end = all.lastIndexOf('\n') + 1;
    // The cursor cannot go back to rows that have scrolled away, so a line is broken before it fills the window.
    const room = ((stderr.columns || 80) * (stderr.rows || 24)) / 3;
    if (all.length - end > room) end = all.lastIndexOf(' ') > all.length - room ? all.lastIndexOf(' ') + 1 : all.length;
    this.tail = all.slice(end);
    this.above(all.slice(0, end).replace(/(?<=[^\n])$/, '\n'));
  }

  line(line: string): void {
    this.above(`${line}\n`);
  }

  private above(text: string): void {
    if (!this.lines) return void stderr.write(text);
    if (!text) return this.prompt();
    // Readline goes up by as many rows before it draws.
    const rows = this.erase(this.lines);
    stderr.write(text + '\n'.repeat(rows));
    this.prompt();
  }

  private erase(lines: Interface): number {
    const rows = canRedraw ? lines.getCursorPos().rows : 0;
    stderr.write(canRedraw ? `\r${rows > 0 ? `\x1b[${rows}A` : ''}\x1b[J` : '\n');
    return rows;
  }

  private prompt(): void {
    this.lines?.setPrompt(this.tail ? `${this.tail}\n${PROMPT}` : PROMPT);
    this.lines?.prompt(true);
  }
}
