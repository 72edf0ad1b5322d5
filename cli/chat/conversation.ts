// One side of a conversation: it sends prompts, and shows all that the log tells, whoever caused it.
import { EventEmitter, once } from 'node:events';
import type { Handle, IfBusy, Request, Result } from '../../client/index.ts';
import type { CommandContext } from '../context.ts';
import { howToExtend } from '../hints.ts';
import { note, paint, print } from '../screen.ts';
import { oneLine } from '../text.ts';
import type { Joined } from './join.ts';
import { type ChatOutput, ChatView } from './view.ts';

/** A handle that is terminated logs no result, so the log gets only so long to catch up. */
const LOG_LAG_MS = 5_000;

export class Conversation {
  isClosed = false;
  private readonly view: ChatView;
  private readonly results = new EventEmitter().setMaxListeners(0);
  private ended: number;
  private started: number;
  private pendingShown?: string;
  private lastHint?: string;
  private sending = 0;

  constructor(
    private readonly ctx: CommandContext,
    readonly tree: string,
    readonly handle: Handle,
    private readonly joined: Joined,
    output: ChatOutput,
  ) {
    this.view = new ChatView(handle.id, output, paint);
    ({ ended: this.ended, started: this.started } = joined);
  }

  get isBusy(): boolean {
    return this.sending > 0 || this.started > this.ended;
  }

  /** Goes on until the conversation closes or `signal` aborts. Nothing more is shown while `put` has a request. */
  async watch(put: (request: Request) => Promise<void> | void, signal: AbortSignal): Promise<void> {
    const tree = this.ctx.coppice.tree(this.tree);
    const { requests: earlier } = this.joined;
    const seen = new Set<string>();
    const putIfOpen = async (...requests: Request[]): Promise<void> => {
      for (const request of requests.filter(({ id }) => !seen.has(id))) {
        seen.add(request.id);
        // If that cannot be told, the answer to one that has gone is still refused.
        if (!(await tree.requests().catch(() => [request])).some(({ id }) => id === request.id)) continue;
        signal.throwIfAborted();
        this.view.endLine();
        await put(request);
      }
    };
    try {
      if (!this.isBusy) await putIfOpen(...earlier);
      for await (const event of tree.events({ after: this.joined.after, signal })) {
        this.view.show(event);
        if (event.type === 'request') await putIfOpen(event.request);
        if (event.handle !== this.handle.id) continue;
        if (event.type === 'turn') this.started = Math.max(this.started, event.turn);
        if (event.type !== 'result') continue;
        this.settle(event.result);
        if (this.isClosed) return;
        await putIfOpen(...earlier);
      }
    } finally {
      this.view.endLine();
    }
  }

  /** Gives the turn that will see the prompt, or says why there is none. */
  async send(prompt: string, ifBusy: IfBusy): Promise<number | undefined> {
    const { options } = this.ctx;
    const forget = this.view.expect(prompt);
    this.sending++;
    const reply = await this.handle.wake(prompt, { ifBusy }).finally(() => this.sending--);
    if (reply.ok) {
      this.started = Math.max(this.started, reply.turn ?? 0);
      return reply.turn;
    }
    forget();
    print(options, reply, () => '');
    note(`refused: ${oneLine(reply.error)}`);
    this.hint(howToExtend(options, { tree: this.tree, handle: this.handle.id, ...reply }));
    this.isClosed ||= (await this.handle.snapshot().catch(() => undefined))?.state === 'closed';
    return undefined;
  }

  /** The turn's result, once all before it has been shown. */
  async shown(turn: number): Promise<Result> {
    const result = await this.handle.wait({ turn });
    const isShown = (): boolean => this.ended >= turn || (!!result.pending && result.pending.id === this.pendingShown);
    const signal = AbortSignal.timeout(LOG_LAG_MS);
    while (!isShown() && !signal.aborted) await once(this.results, 'result', { signal }).catch(() => undefined);
    if (!isShown()) this.settle(result);
    return result;
  }

  /** A wake that a limit refuses also has a result, with the same hint. */
  private hint(text: string | undefined): void {
    if (text && text !== this.lastHint) note(text);
    this.lastHint = text;
  }

  private settle(result: Result): void {
    const { options } = this.ctx;
    if (result.turn <= this.ended) return;
    if (options.json) print(options, result, () => '');
    if (result.pending) this.pendingShown = result.pending.id;
    else {
      this.ended = result.turn;
      this.view.showResult(result);
      this.hint(howToExtend(options, result));
      this.isClosed ||= result.status === 'closed';
    }
    this.results.emit('result');
  }
}
