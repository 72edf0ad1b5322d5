// A conversation in the terminal.
import type { Store } from '../../store/store.ts';
import { AGENT_NAME, workflowIdOf } from '../../workflows/protocol/names.ts';
import { parseTreeId, parseTreeInput } from '../../workflows/protocol/verbs.ts';
import { type BudgetFlags, budgetOf } from '../budget-flags.ts';
import { Conversation } from '../chat/conversation.ts';
import { join } from '../chat/join.ts';
import { Keyboard } from '../chat/keyboard.ts';
import { chatByPipe } from '../chat/piped.ts';
import { chatByKeyboard } from '../chat/typed.ts';
import { type CommonOptions, withContext } from '../context.ts';
import { commandLine } from '../hints.ts';
import { checked, mintId } from '../input.ts';
import { canAsk } from '../read-answer.ts';
import { transcriptText } from '../render.ts';
import { note, paint } from '../screen.ts';
import { oneLine } from '../text.ts';

type Options = CommonOptions & BudgetFlags & { id?: string; context?: unknown };

const UNFINISHED =
  'The turn is not finished. Calls in flight get a few seconds, and the rest goes on when a worker is back.';

export async function chat(agent: string, options: Options): Promise<number> {
  const { budget, context } = checked(parseTreeInput({ budget: budgetOf(options), context: options.context }));
  const id = checked(parseTreeId(options.id ?? mintId(AGENT_NAME.test(agent) ? agent : 'chat')));
  return withContext(options, { tree: id, opens: true, store: 'needed' }, async (ctx) => {
    const handle = await ctx.coppice.open(agent, { id, budget, context });
    const joined = await join(ctx, ctx.store as Store, id, handle);
    const keyboard = canAsk() && !options.json ? new Keyboard() : undefined;
    const text = (piece: string): void => void (options.json || process.stdout.write(piece));
    const conversation = new Conversation(ctx, id, handle, joined, keyboard ?? { text, line: note });

    note(`Conversation ${oneLine(id)} with ${agent}.`);
    if (joined.started > 0 && (budget ?? context)) note('It keeps the budget and the context that it was made with.');
    if (joined.hasMore) note(`For all of it: ${commandLine(ctx.options, 'transcript', workflowIdOf(id, handle.id))}`);
    const earlier = joined.earlier.map(({ message }) => message);
    if (earlier.length > 0) note(transcriptText(paint, earlier));

    let hasSaid = false;
    const sayHowToReturn = (): void => {
      if (hasSaid) return;
      hasSaid = true;
      keyboard?.close();
      // The terminal has echoed the Ctrl-C.
      if (ctx.signal.aborted) note('');
      if (conversation.isClosed) return note('The conversation has been closed.');
      if (conversation.isBusy) note(ctx.isOnlyWorker ? UNFINISHED : 'The turn is not finished, and goes on.');
      note(`The conversation is kept. To come back: ${commandLine(ctx.options, 'chat', agent, '--id', id)}`);
    };
    ctx.signal.addEventListener('abort', sayHowToReturn);
    const talking = keyboard
      ? chatByKeyboard(ctx, conversation, keyboard)
      : chatByPipe(ctx, conversation, joined.pending);
    return talking.finally(sayHowToReturn);
  });
}
