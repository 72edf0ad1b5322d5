// The commands `task` and `ask`. The verbs wait through any request, so these look out for the one that holds them up.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Tree } from '../../client/index.ts';
import { failedResult } from '../../workflows/protocol/blanks.ts';
import type { TaskInput } from '../../workflows/protocol/commissions.ts';
import { ROOT } from '../../workflows/protocol/names.ts';
import { preview } from '../../workflows/protocol/text.ts';
import type { Request, Result } from '../../workflows/protocol/types.ts';
import { parseVerb } from '../../workflows/protocol/verbs.ts';
import { type BudgetFlags, budgetOf } from '../budget-flags.ts';
import { type CommandContext, type CommonOptions, withContext } from '../context.ts';
import { EXIT } from '../exit.ts';
import { promptUntilClosed, report, sayHowToReturn } from '../follow.ts';
import { howToAnswer } from '../hints.ts';
import { checked, targetOf, textOf, treeOf } from '../input.ts';
import { LiveTree, REFRESH_MS } from '../live.ts';
import { canAsk } from '../read-answer.ts';
import { answerSummary, answerText, requestText } from '../render.ts';
import { note, paint, print } from '../screen.ts';

type Options<Own> = CommonOptions & { name?: string; key?: string } & Own;

const mintKey = (): string => randomBytes(8).toString('hex');

function howToRepeat({ name, key }: Options<object>, minted: string): string {
  return `run the same command${name === undefined && key === undefined ? ` with --key ${minted}` : ''}`;
}

/** What `work` gives, or else what `look` finds first. */
async function unlessFound<T, U>(work: Promise<T>, look: () => Promise<U | undefined>): Promise<T | U> {
  const over = new AbortController();
  const watch = async (): Promise<U> => {
    for (;;) {
      await sleep(REFRESH_MS, undefined, { signal: over.signal });
      // What goes wrong here also goes wrong for `work`, which reports it or outlasts it.
      const found = await look().catch(() => undefined);
      if (found) return found;
    }
  };
  return Promise.race([work, watch()]).finally(() => over.abort());
}

/** The task's result for now, if it waits for a person: in its child, or in the queue of a handle that is spent. */
async function pendingOf(tree: Tree, owner: string, taskKey: string): Promise<Result | undefined> {
  const open = await tree.requests();
  if (open.length === 0) return undefined;
  const { children, tasks } = await tree.handle(owner).snapshot();
  const own = children.findLast((child) => child.taskKey === taskKey);
  const child = own && (await tree.handle(own.id).snapshot());
  if (child && child.state !== 'closed') return child.lastResult?.pending && child.lastResult;
  const pending = open.find(({ kind, handle }) => kind === 'budget' && `${owner}/`.startsWith(`${handle}/`));
  if (!pending || !tasks?.queued) return undefined;
  const { error, ...blank } = failedResult({ tree: tree.id, handle: owner }, 0, 'error', '');
  return { ...blank, status: 'pending', isError: false, pending } as Result;
}

const mayPrompt = ({ options, signal }: CommandContext): boolean => canAsk() && !options.json && !signal.aborted;

export async function task(
  id: string,
  agent: string,
  text: string | undefined,
  options: Options<BudgetFlags & { context?: unknown }>,
): Promise<number> {
  const { tree: treeId, handle } = targetOf(id);
  const { name, context, key = mintKey() } = options;
  const input = { agent, prompt: await textOf('prompt', text), name, budget: budgetOf(options), context, key };
  const { agent: _, prompt, ...given } = checked(parseVerb('task', input)) as TaskInput;
  return withContext(options, { tree: treeId }, async (ctx) => {
    const tree = ctx.coppice.tree(treeId);
    const live = new LiveTree(ctx, treeId);
    ctx.signal.addEventListener('abort', () => sayHowToReturn(ctx, treeId, howToRepeat(options, key)));
    const ending = tree.handle(handle).task(agent, prompt, given);
    const next = (): Promise<Result> =>
      live.during(unlessFound(ending, () => pendingOf(tree, handle, name === undefined ? key : preview(name))));
    let result = await next();
    while (result.pending && mayPrompt(ctx) && (await promptUntilClosed(ctx, result.pending))) result = await next();
    ctx.signal.throwIfAborted();
    if (result.pending) note(`For the result, once it is answered: ${howToRepeat(options, key)}`);
    return report(ctx, result, result.handle, result.handle !== handle);
  });
}

export async function ask(
  id: string,
  text: string | undefined,
  options: Options<{ kind?: string; url?: string; data?: unknown; timeout?: number }>,
): Promise<number> {
  const treeId = treeOf(id);
  const { name, kind = 'approval', url, data, timeout, key = mintKey() } = options;
  const [prompt, timeoutMs] = [await textOf('prompt', text), timeout && Math.ceil(timeout * 1000)];
  const given = checked(parseVerb('ask', { prompt, name, kind, url, data, timeoutMs, key }));
  const questionOf = (each: Partial<Request>): string => JSON.stringify([each.kind, each.prompt, each.url, each.data]);
  const isOwn = (request: Request): boolean => request.handle === ROOT && questionOf(request) === questionOf(given);
  return withContext(options, { tree: treeId, passive: true }, async (ctx) => {
    const tree = ctx.coppice.tree(treeId);
    ctx.signal.addEventListener('abort', () => sayHowToReturn(ctx, treeId, howToRepeat(options, key)));
    const answering = tree.ask(given);
    const first = await unlessFound(answering, async () => (await tree.requests()).findLast(isOwn));
    if ('prompt' in first && !mayPrompt(ctx)) note(`${requestText(paint, first)}\n${howToAnswer(ctx.options, first)}`);
    else if ('prompt' in first && !(await promptUntilClosed(ctx, first))) note(howToAnswer(ctx.options, first));
    const answer = await answering;
    print(options, answer, () => answerText(answer));
    note(answerSummary(paint, answer));
    return answer.ok ? EXIT.done : EXIT.error;
  });
}
