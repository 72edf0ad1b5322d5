// Follows a turn to its result, and puts its requests to the person at the terminal.
import { setTimeout as sleep } from 'node:timers/promises';
import { workflowIdOf } from '../workflows/protocol/names.ts';
import type { Request, Result } from '../workflows/protocol/types.ts';
import { readAnswer, canAsk } from './read-answer.ts';
import { EXIT } from './exit.ts';
import { commandLine, howToAnswer, howToExtend } from './hints.ts';
import type { Target } from './input.ts';
import { LiveTree } from './live.ts';
import { requestText, resultSummary, resultText, warningLines } from './render.ts';
import { draw, note, paint, print } from './screen.ts';
import type { CommandContext } from './context.ts';
import { oneLine } from './text.ts';

const RECHECK_MS = 1_000;

export interface Followed extends Target {
  turn?: number;
  timeoutMs?: number;
}

/** Prints the result and gives the exit code. A root stands for the one turn of a one-shot tree. */
export async function follow(ctx: CommandContext, followed: Followed, first?: Promise<Result>): Promise<number> {
  const { coppice, options, signal, uiUrl, client } = ctx;
  const { tree: id, handle, turn, timeoutMs } = followed;
  const tree = coppice.tree(id);
  const live = new LiveTree(ctx, id);
  const page = uiUrl && `${uiUrl}/namespaces/${client.options.namespace}/workflows/${encodeURIComponent(id)}`;
  if (page) note(`Web UI: ${page}`);
  signal.addEventListener('abort', () => sayHowToReturn(ctx, id, ['wait', workflowIdOf(id, handle)]));

  const wait = (number?: number): Promise<Result> => tree.handle(handle).wait({ turn: number, timeoutMs });
  let result = await live.during(first ?? wait(turn), handle);
  while (result.status === 'pending' && canAsk() && !options.json && !signal.aborted) {
    if (!(await promptUntilClosed(ctx, result.pending))) {
      note(howToAnswer(options, result.pending));
      return EXIT.pending;
    }
    result = await live.during(wait(result.turn), handle);
  }
  signal.throwIfAborted();
  return report(ctx, result, handle);
}

/** A handle that `hasClosed` with its turn cannot be extended. */
export function report({ options }: CommandContext, result: Result, followed: string, hasClosed = false): number {
  const open = (request: Request, colour = paint): string =>
    `${requestText(colour, request)}\n${howToAnswer(options, request)}`;
  print(options, result, (colour) => (result.pending ? open(result.pending, colour) : resultText(result)));
  if (result.pending && options.json) note(howToAnswer(options, result.pending));
  for (const line of warningLines(paint, result)) note(line);
  note(resultSummary(paint, result));
  // A run's result names its agent, though the whole tree has ended.
  const hint = howToExtend(options, { ...result, handle: followed }, hasClosed);
  if (hint) note(hint);
  return EXIT[result.status];
}

/** Asks until the request is no longer open, whoever answers it. False if the person leaves it open. */
export async function promptUntilClosed({ coppice, signal }: CommandContext, request: Request): Promise<boolean> {
  const tree = coppice.tree(request.tree);
  const over = new AbortController();
  const asking = AbortSignal.any([over.signal, signal]);
  const watch = async (): Promise<void> => {
    do await sleep(RECHECK_MS, undefined, { signal: asking });
    while ((await tree.requests()).some(({ id }) => id === request.id));
    over.abort();
  };
  // Without the watch, the answer to a request that has gone is still refused.
  watch().catch(() => undefined);

  note(requestText(paint, request));
  const answer = await readAnswer(request, asking);
  const isGone = over.signal.aborted;
  over.abort();
  signal.throwIfAborted();
  if (!answer) {
    if (isGone) note('The request was answered elsewhere, or withdrawn.');
    return isGone;
  }
  const reply = await tree.answer(answer);
  if (!reply.ok) note(oneLine(reply.error));
  return true;
}

/** `back` is the command that comes back, or else what to do. */
export function sayHowToReturn({ options, isOnlyWorker }: CommandContext, tree: string, back: string[] | string): void {
  draw([]);
  const how = typeof back === 'string' ? back : commandLine(options, ...back);
  note(
    `\nThe tree ${oneLine(tree)} ${isOnlyWorker ? 'is kept, and goes on when a worker is back' : 'is still running'}.`,
  );
  note(`To come back: ${how}\nTo end it:    ${commandLine(options, 'close', tree)}`);
  if (isOnlyWorker) note('Calls in flight get a few seconds to finish. Ctrl-C again leaves at once.');
}
