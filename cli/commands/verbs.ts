// The commands that change a tree.
import type { Tree } from '../../client/index.ts';
import { AGENT_NAME, ROOT, workflowIdOf } from '../../workflows/protocol/names.ts';
import type { Reply } from '../../workflows/protocol/types.ts';
import { parseTreeId, parseTreeInput, parseVerb } from '../../workflows/protocol/verbs.ts';
import { type BudgetFlags, budgetOf, extensionOf, type LimitFlags } from '../budget-flags.ts';
import { userName } from '../read-answer.ts';
import { EXIT, UsageError } from '../exit.ts';
import { follow, type Followed } from '../follow.ts';
import { commandLine, howToExtend } from '../hints.ts';
import { checked, mintId, targetOf, textOf, treeOf } from '../input.ts';
import { note, print } from '../screen.ts';
import { withContext, type CommonOptions, type CommandContext } from '../context.ts';
import { oneLine } from '../text.ts';

type Options<Own> = CommonOptions & { key?: string } & Own;
type TreeOptions = Options<BudgetFlags & { id?: string; context?: unknown }>;

function replied(options: CommonOptions, reply: Reply, success: string): number {
  print(options, reply, () => (reply.ok ? oneLine(success) : ''));
  if (!reply.ok) note(`refused: ${oneLine(reply.error)}`);
  return reply.ok ? EXIT.done : EXIT.error;
}

function detached(ctx: CommandContext, reply: Reply, id: string): number {
  const { options, isOnlyWorker } = ctx;
  if (reply.ok && isOnlyWorker) note('No worker is running, so the work waits for one.');
  return replied(options, reply, `Accepted. To follow it: ${commandLine(options, 'wait', id)}`);
}

export async function run(
  agent: string,
  text: string | undefined,
  options: TreeOptions & { again?: boolean },
): Promise<number> {
  const prompt = await textOf('prompt', text);
  const input = checked(parseTreeInput({ agent, prompt, budget: budgetOf(options), context: options.context }));
  const id = checked(parseTreeId(options.id ?? mintId(AGENT_NAME.test(agent) ? agent : 'tree')));
  return withContext(options, {}, async (ctx) => {
    const { coppice } = ctx;
    const first = options.again
      ? coppice.start({ id, ...input }).then((tree) => tree.wait())
      : coppice.run(agent, prompt, { id, budget: input.budget, context: input.context });
    return follow(ctx, { tree: id, handle: ROOT }, first);
  });
}

export async function start(options: TreeOptions): Promise<number> {
  const input = checked(parseTreeInput({ budget: budgetOf(options), context: options.context }));
  const id = checked(parseTreeId(options.id ?? mintId('tree')));
  return withContext(options, { passive: true }, async ({ coppice }) => {
    await coppice.start({ id, ...input });
    print(options, { id }, () => oneLine(id));
    return EXIT.done;
  });
}

export async function spawn(id: string, agent: string, options: TreeOptions): Promise<number> {
  const { tree, handle } = targetOf(id);
  const { context, key } = options;
  const { agent: name, ...input } = checked(parseVerb('spawn', { agent, budget: budgetOf(options), context, key }));
  return withContext(options, { tree, hooksOnly: true }, async ({ coppice }) => {
    const child = await coppice.tree(tree).handle(handle).spawn(name, input);
    const childId = workflowIdOf(tree, child.id);
    print(options, { id: childId, tree, handle: child.id }, () => oneLine(childId));
    return EXIT.done;
  });
}

export async function post(
  id: string,
  text: string | undefined,
  options: Options<{ from?: string; channel?: string }>,
): Promise<number> {
  const { tree, handle } = targetOf(id);
  const { from, channel, key } = options;
  const item = checked(parseVerb('post', { text: await textOf('text', text), from, channel, key }));
  return withContext(options, { tree, passive: true }, async ({ coppice }) =>
    replied(options, await coppice.tree(tree).handle(handle).post(item), `Posted to ${id}.`),
  );
}

export async function wake(
  id: string,
  text: string | undefined,
  options: Options<{ detach?: boolean; context?: unknown; ifBusy?: string; at?: Date; before?: string }>,
): Promise<number> {
  const { tree, handle } = targetOf(id);
  const { context, ifBusy, at, before, key, detach = at !== undefined } = options;
  const given = text === undefined ? undefined : await textOf('prompt', text);
  const { prompt, ...input } = checked(parseVerb('wake', { prompt: given, context, ifBusy, before, key }));
  return withContext(options, { tree, passive: detach }, async (ctx) => {
    const reply = await ctx.coppice
      .tree(tree)
      .handle(handle)
      .wake(prompt, { ...input, at });
    if (reply.ok && !detach) return follow(ctx, { tree, handle, turn: reply.turn });
    if (reply.ok && at) {
      if (ctx.isOnlyWorker) note('No worker is running. The turn starts only when one is.');
      return replied(options, reply, `${id} will wake at ${at.toISOString()}.`);
    }
    const code = detached(ctx, reply, id);
    const hint = !reply.ok && howToExtend(ctx.options, { tree, handle, ...reply });
    if (hint) note(hint);
    return code;
  });
}

export async function wait(id: string, options: Options<{ turn?: number; timeout?: number }>): Promise<number> {
  const target = targetOf(id);
  const timeoutMs = options.timeout && Math.ceil(options.timeout * 1000);
  return withContext(options, target, async (ctx) => {
    const root = target.handle === ROOT ? await ctx.coppice.tree(id).root.snapshot() : undefined;
    if (root?.state === 'idle' && !root.lastResult) {
      const ids = root.children.map((child) => workflowIdOf(id, child.id)).join(', ') || 'it has none yet';
      throw new UsageError(`${id} was made by start, so it has no result of its own. Name one of its handles: ${ids}`);
    }
    return follow(ctx, { ...target, turn: options.turn, timeoutMs });
  });
}

type AnswerOptions = Options<{
  yes?: true;
  no?: true;
  text?: string;
  data?: unknown;
  input?: unknown;
  always?: true;
  reason?: string;
  by?: string;
  detach?: true;
}>;

export async function answer(id: string, request: string, options: AnswerOptions): Promise<number> {
  const { tree } = targetOf(id);
  const { yes, no, text, data = text, input, always, reason, by = userName(), key } = options;
  if (!yes && !no && !always && data === undefined && input === undefined)
    throw new UsageError('Give the answer: --yes, --no, --text or --data.');
  const given = checked(parseVerb('answer', { id: request, ok: !no, data, input, always, reason, by, key }));
  return withContext(options, { tree, passive: options.detach }, async (ctx) => {
    const top = await topOf(ctx.coppice.tree(tree), request);
    const reply = await ctx.coppice.tree(tree).answer(given);
    if (!top) return replied(options, reply, 'Accepted. No turn was waiting on it.');
    if (reply.ok && !options.detach) return follow(ctx, { tree, ...top });
    return detached(ctx, reply, workflowIdOf(tree, top.handle));
  });
}

/** The highest handle whose turn waits on the request, if any does. */
async function topOf(tree: Tree, request: string): Promise<Omit<Followed, 'tree'> | undefined> {
  const open = (await tree.requests()).find(({ id }) => id === request);
  const isForBudget = !open || open.kind === 'budget';
  const asker = open?.handle ?? ROOT;
  // The root has no tools, so this is an ask.
  if (asker === ROOT && !isForBudget) return undefined;
  const names = asker.split('/');
  for (let depth = 1; depth < names.length; depth++) {
    const { id, state } = await tree.handle(names.slice(0, depth).join('/')).snapshot();
    if (state === 'running' || state === 'suspended') return { handle: id };
  }
  const { state, lastResult } = await tree.handle(asker).snapshot();
  if (state !== 'idle') return { handle: asker };
  // The call is in the background, and its notice starts the next turn.
  if (!isForBudget) return { handle: asker, turn: (lastResult?.turn ?? 0) + 1 };
  // A handle at rest, such as the root of `start`, asks for more budget on behalf of the turns below it.
  const below = (await tree.list()).filter(({ id }) => id.startsWith(`${asker}/`));
  const inTurn = below.filter(({ state }) => state === 'running' || state === 'suspended');
  const waiting = inTurn.find(({ pendingReq }) => pendingReq?.id === request) ?? inTurn[0];
  return waiting && { handle: waiting.id };
}

export async function extend(id: string, options: Options<LimitFlags>): Promise<number> {
  const { tree, handle } = targetOf(id);
  const amounts = checked(parseVerb('extend', { ...extensionOf(options), key: options.key }));
  return withContext(options, { tree, passive: true }, async ({ coppice, isOnlyWorker }) => {
    const reply = await coppice.tree(tree).handle(handle).extend(amounts);
    if (reply.ok && isOnlyWorker) note('No worker is running, so any work that was suspended waits for one.');
    return replied(options, reply, `Extended ${id}.`);
  });
}

export async function interrupt(id: string, options: Options<{ all?: boolean }>): Promise<number> {
  const { tree, handle } = targetOf(id);
  const { all, key } = options;
  return withContext(options, { tree, hooksOnly: true }, async ({ coppice }) =>
    replied(options, await coppice.tree(tree).handle(handle).interrupt({ all, key }), `Interrupted ${id}.`),
  );
}

export async function close(id: string, options: Options<{ force?: boolean }>): Promise<number> {
  const { tree, handle } = targetOf(id);
  const { force, key } = options;
  return withContext(options, { tree, hooksOnly: true }, async ({ coppice }) =>
    replied(options, await coppice.tree(tree).handle(handle).close({ force, key }), `Closed ${id}.`),
  );
}

export async function erase(id: string, options: CommonOptions): Promise<number> {
  const tree = treeOf(id);
  return withContext(options, { tree, mayBeGone: true, hooksOnly: true }, async ({ coppice }) => {
    await coppice.tree(tree).delete();
    return replied(options, { ok: true }, `Deleted ${tree}.`);
  });
}
