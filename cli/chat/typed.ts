// A chat with a person at the terminal.
import type { Request } from '../../client/index.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import type { CommandContext } from '../context.ts';
import { EXIT } from '../exit.ts';
import { promptUntilClosed } from '../follow.ts';
import { howToAnswer } from '../hints.ts';
import { note, paint } from '../screen.ts';
import { oneLine } from '../text.ts';
import type { Conversation } from './conversation.ts';
import type { Keyboard } from './keyboard.ts';

export async function chatByKeyboard(ctx: CommandContext, chat: Conversation, keyboard: Keyboard): Promise<number> {
  const left = new AbortController();
  const signal = AbortSignal.any([left.signal, ctx.signal]);
  signal.addEventListener('abort', () => keyboard.close());
  const complain = (error: unknown): void => note(`${paint('red', 'error')}: ${oneLine(messageOf(error))}`);

  // One at a time, so that lines arrive in their order, and an interrupt after the prompt that it is meant for.
  let verbs = Promise.resolve();
  const inOrder = (verb: () => Promise<void>): void => void (verbs = verbs.then(verb).catch(complain));
  let isInterrupting = false;
  let lastTurn: number | undefined;

  async function send(line: string): Promise<void> {
    const turn = await chat.send(line, 'steer');
    if (turn !== undefined && turn !== lastTurn) chat.shown(turn).catch((error) => signal.aborted || complain(error));
    lastTurn = turn;
    if (chat.isClosed) left.abort();
  }

  async function interrupt(): Promise<void> {
    const reply = await chat.handle.interrupt().finally(() => (isInterrupting = false));
    if (!reply.ok) note(`refused: ${oneLine(reply.error)}`);
  }

  async function put(request: Request): Promise<void> {
    keyboard.close();
    if (await promptUntilClosed(ctx, request)) return signal.aborted ? undefined : keyboard.open();
    note(howToAnswer(ctx.options, request));
    left.abort();
  }

  note(paint('dim', 'A line typed during a reply steers it, and Ctrl-C interrupts it. Ctrl-D leaves.'));
  keyboard.open({
    onLine: (line) => line.trim() && inOrder(() => send(line)),
    onCtrlC() {
      // An interrupt that no worker takes must not keep the person here.
      if (isInterrupting) verbs = Promise.resolve();
      if (!chat.isBusy || isInterrupting) return left.abort();
      isInterrupting = true;
      inOrder(interrupt);
    },
    onEnd: () => left.abort(),
  });
  try {
    await chat.watch(put, signal);
  } catch (error) {
    if (!left.signal.aborted) throw error;
  } finally {
    keyboard.close();
  }
  await verbs;
  return chat.isClosed ? EXIT.closed : EXIT.done;
}
