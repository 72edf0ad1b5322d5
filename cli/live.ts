// Shows a tree as it works: redrawn in place on a terminal, and as a line for each change elsewhere.
import { setTimeout as sleep } from 'node:timers/promises';
import { CoppiceError } from '../client/index.ts';
import { ROOT, workflowIdOf } from '../workflows/protocol/names.ts';
import type { Snapshot } from '../workflows/protocol/types.ts';
import { statusOf, treeLines } from './render.ts';
import { canRedraw, draw, note, paint } from './screen.ts';
import type { CommandContext } from './context.ts';
import { oneLine } from './text.ts';

export const REFRESH_MS = 400;
const TAIL_LINES = 5;
const TAIL_CHARS = 2_000;

export class LiveTree {
  private snapshots: Snapshot[] = [];
  private text = '';
  private isStalled = false;
  private readonly reported = new Map<string, string>();

  constructor(
    private readonly ctx: CommandContext,
    private readonly tree: string,
  ) {}

  /** Shows the tree, and what `handle` is writing, until `work` settles. Leaves the tree's last state on screen. */
  async during<T>(work: Promise<T>, handle?: string): Promise<T> {
    const over = new AbortController();
    const signal = AbortSignal.any([over.signal, this.ctx.signal]);
    // What goes wrong for a spectator also goes wrong for `work`, which reports it.
    const ignore = (): void => undefined;
    const spectate = async (): Promise<void> => {
      let isReading = !canRedraw;
      for (;;) {
        await this.refresh(signal).catch((error: unknown) => signal.aborted || this.explainStall(error));
        const writer = handle === ROOT ? this.snapshots.find(({ parent }) => parent === ROOT)?.id : handle;
        if (writer && !isReading) void this.readText(writer, signal).catch(ignore);
        isReading ||= writer !== undefined;
        await sleep(REFRESH_MS, undefined, { signal });
      }
    };
    void spectate().catch(ignore);
    try {
      const outcome = await work;
      over.abort();
      await this.refresh(this.ctx.signal).catch(ignore);
      draw([]);
      if (!this.ctx.signal.aborted) note(treeLines(paint, this.tree, this.snapshots).join('\n'));
      return outcome;
    } finally {
      over.abort();
      this.text = '';
      draw([]);
    }
  }

  show(snapshots: Snapshot[]): void {
    this.snapshots = snapshots;
    if (canRedraw) return this.redraw();
    for (const snapshot of snapshots) {
      const status = statusOf(paint, snapshot);
      if (snapshot.id === ROOT || this.reported.get(snapshot.id) === status) continue;
      this.reported.set(snapshot.id, status);
      note(`${oneLine(workflowIdOf(this.tree, snapshot.id))}: ${status}`);
    }
  }

  private async refresh(signal: AbortSignal): Promise<void> {
    const snapshots = await this.ctx.coppice.tree(this.tree).list();
    this.isStalled = false;
    if (!signal.aborted) this.show(snapshots);
  }

  /** A wait outlasts the server and the workers, and would do so in silence. */
  private explainStall(error: unknown): void {
    const isAway = error instanceof CoppiceError && (error.code === 'noWorker' || error.code === 'noServer');
    if (!isAway || this.isStalled) return;
    this.isStalled = true;
    note(`Still waiting. ${oneLine(error.message)}`);
  }

  private async readText(handle: string, signal: AbortSignal): Promise<void> {
    for await (const event of this.ctx.spectator.tree(this.tree).handle(handle).stream({ signal })) {
      if (signal.aborted) return;
      this.text = event.type === 'text-delta' ? (this.text + event.text).slice(-TAIL_CHARS) : '';
      this.redraw();
    }
  }

  private redraw(): void {
    const width = Math.max(20, (process.stderr.columns || 80) - 1);
    const rows = this.text.split('\n').flatMap((line) => oneLine(line).match(new RegExp(`.{1,${width}}`, 'gu')) ?? []);
    draw([...treeLines(paint, this.tree, this.snapshots), ...rows.slice(-TAIL_LINES).map((row) => paint('dim', row))]);
  }
}
