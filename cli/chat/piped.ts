// A chat that takes a prompt from each line of standard input.
import type { Request } from '../../client/index.ts';
import type { CommandContext } from '../context.ts';
import { EXIT } from '../exit.ts';
import { howToAnswer } from '../hints.ts';
import { linesOfStandardInput } from '../input.ts';
import { requestText } from '../render.ts';
import { note, paint } from '../screen.ts';
import type { Conversation } from './conversation.ts';

/** It stops at a reply that is not `done`, since later prompts count on that reply. */
export async function chatByPipe(ctx: CommandContext, chat: Conversation, pending?: Request): Promise<number> {
  const told = new Set<string>();
  function tell(request: Request): void {
    if (!told.has(request.id)) note(`${requestText(paint, request)}\n${howToAnswer(ctx.options, request)}`);
    told.add(request.id);
  }

  async function talk(): Promise<number> {
    for await (const line of linesOfStandardInput()) {
      if (!line.trim()) continue;
      ctx.signal.throwIfAborted();
      const turn = await chat.send(line, 'queue');
      if (turn === undefined) return chat.isClosed ? EXIT.closed : EXIT.error;
      const result = await chat.shown(turn);
      if (result.pending) tell(result.pending);
      if (result.status !== 'done') return EXIT[result.status];
    }
    return EXIT.done;
  }

  if (pending) {
    tell(pending);
    return EXIT.pending;
  }
  const over = new AbortController();
  const watching = chat.watch(tell, AbortSignal.any([over.signal, ctx.signal])).then(() => EXIT.closed);
  return Promise.race([talk(), watching]).finally(() => over.abort());
}
