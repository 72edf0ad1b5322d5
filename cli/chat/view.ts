// Turns a conversation's events into its reply, as it is written, and short lines about all else.
import type { Result, TreeEvent } from '../../client/index.ts';
import { closingText } from '../event-lines.ts';
import { resultSummary, resultText, warningLines } from '../render.ts';
import { brief, oneLine, type Paint, quoted, safe, SafePieces } from '../text.ts';

const VALUE_CHARS = 60;

/** Both take text that is safe. */
export interface ChatOutput {
  /** More of the reply. */
  text(text: string): void;
  line(line: string): void;
}

export class ChatView {
  private readonly pieces = new SafePieces();
  /** Prompts that are on the screen already, since they were sent from here. */
  private readonly sent: string[] = [];
  private isMidLine = false;
  private isThinking = false;
  /** Whether the model call under way has written anything, and whether the turn has. */
  private callHasText = false;
  private turnHasText = false;

  constructor(
    private readonly handle: string,
    private readonly output: ChatOutput,
    private readonly paint: Paint,
  ) {}

  /** Gives what takes it back, for a prompt that is refused. */
  expect(prompt: string): () => void {
    this.sent.push(prompt);
    return () => void this.wasSent(prompt);
  }

  show(event: TreeEvent): void {
    if (event.handle === this.handle) this.showOwn(event);
    if (!`${event.handle}/`.startsWith(`${this.handle}/`)) return;
    const who = event.handle.slice(this.handle.length + 1);
    const aside = this.asideOf(event);
    if (aside) this.aside(who ? `${who}: ${aside}` : aside);
  }

  showResult(result: Result): void {
    const hasOwnOutput = result.output !== undefined && result.output !== result.text;
    this.endLine();
    if (hasOwnOutput || !this.turnHasText) this.write(resultText(result));
    this.endLine();
    for (const line of [...warningLines(this.paint, result), resultSummary(this.paint, result)]) this.output.line(line);
    this.turnHasText = this.callHasText = this.isThinking = false;
  }

  endLine(): void {
    this.write(this.pieces.end());
    if (this.isMidLine) this.write('\n');
  }

  private showOwn(event: TreeEvent): void {
    switch (event.type) {
      case 'turn':
      case 'steer': {
        const others = event.prompts.filter((prompt) => !this.wasSent(prompt));
        if (others.length > 0) this.endLine();
        for (const prompt of others) this.output.line(`${this.paint('bold', 'user')}\n${quoted(safe(prompt))}`);
        if (event.type === 'turn' && event.prompts.length === 0) this.aside('a turn starts, with no prompt');
        return;
      }
      case 'text-delta':
        this.callHasText = this.turnHasText = true;
        return this.write(this.pieces.next(event.text));
      case 'reasoning-delta':
        if (!this.isThinking) this.aside('thinking');
        this.isThinking = true;
        return;
      case 'reset':
        if (this.callHasText) this.aside('that text is dropped, and the reply starts again');
        this.callHasText = this.isThinking = false;
        return;
      case 'model-call':
        if (event.error === undefined) this.callHasText = this.isThinking = false;
        return this.endLine();
    }
  }

  private asideOf(event: TreeEvent): string | undefined {
    switch (event.type) {
      case 'tool-call':
        return `${oneLine(event.name)} ${brief(event.input, VALUE_CHARS)}`;
      case 'tool-result':
        if (event.background) return oneLine(`${event.name} goes on in the background`);
        return `${oneLine(event.name)} ${event.isError ? 'failed' : 'returned'} ${brief(event.output, VALUE_CHARS)}`;
      case 'child':
        return `started ${event.child.slice(event.handle.length + 1)}`;
      case 'retry': {
        const seconds = Math.max(0, Math.round((Date.parse(event.until) - Date.parse(event.at)) / 1000));
        return `trying again in ${seconds} s: ${oneLine(event.cause)}`;
      }
      case 'model-call':
        return event.isSummary && 'summarised the conversation so far';
      case 'request-closed':
        return `request ${closingText(event)}`;
      case 'result':
        if (event.handle === this.handle || event.result.pending) return undefined;
        return resultSummary((_style, text) => text, event.result);
      default:
        return undefined;
    }
  }

  private wasSent(prompt: string): boolean {
    const index = this.sent.indexOf(prompt);
    return index >= 0 && this.sent.splice(index, 1).length > 0;
  }

  private aside(text: string): void {
    this.endLine();
    this.output.line(this.paint('dim', `· ${text}`));
  }

  private write(text: string): void {
    if (!text) return;
    this.isMidLine = !text.endsWith('\n');
    this.output.text(text);
  }
}
