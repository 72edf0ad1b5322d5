// The commands that only look.
import { setTimeout as sleep } from 'node:timers/promises';
import { Coppice, type Handle, type TranscriptMessage } from '../../client/index.ts';
import { LARGEST_PAGE } from '../../client/operations/transcript.ts';
import { ROOT, workflowIdOf } from '../../workflows/protocol/names.ts';
import { loadDefinitions, findDefinitions } from '../definitions.ts';
import { EXIT, UsageError } from '../exit.ts';
import { howToAnswer } from '../hints.ts';
import { targetOf, treeOf } from '../input.ts';
import { LiveTree, REFRESH_MS } from '../live.ts';
import { paintStatus, requestText, snapshotText, table, transcriptText, treeLines } from '../render.ts';
import { draw, note, print } from '../screen.ts';
import { connect } from '../server.ts';
import { withContext, type CommonOptions } from '../context.ts';
import { oneLine } from '../text.ts';

export async function list(options: CommonOptions): Promise<number> {
  const file = options.file && findDefinitions(options.file);
  const { client } = await connect(file ? await loadDefinitions(file) : undefined, { create: false });
  const trees = await new Coppice({ client }).list();
  if (trees.length === 0) note('There are no trees.');
  print(options, trees, (paint) =>
    table(trees.map(({ id, status, startedAt }) => [oneLine(id), paintStatus(paint, status), startedAt])).join('\n'),
  );
  return EXIT.done;
}

export async function tree(id: string, options: CommonOptions & { watch?: boolean }): Promise<number> {
  const tree = treeOf(id);
  return withContext(options, { tree, passive: true }, async (ctx) => {
    const live = new LiveTree(ctx, tree);
    let snapshots = await ctx.coppice.tree(tree).list();
    if (options.watch && ctx.isOnlyWorker) note('No worker is running, so no model or tool is being called.');
    while (options.watch && snapshots[0]?.state !== 'closed') {
      ctx.signal.throwIfAborted();
      live.show(snapshots);
      await sleep(REFRESH_MS);
      snapshots = await ctx.coppice.tree(tree).list();
    }
    draw([]);
    print(options, snapshots, (paint) => treeLines(paint, tree, snapshots).join('\n'));
    return EXIT.done;
  });
}

export async function show(id: string, options: CommonOptions): Promise<number> {
  const { tree, handle } = targetOf(id);
  return withContext(options, { tree, passive: true }, async ({ coppice }) => {
    const snapshot = await coppice.tree(tree).handle(handle).snapshot();
    print(options, snapshot, (paint) => snapshotText(paint, tree, snapshot));
    return EXIT.done;
  });
}

async function allMessages(handle: Handle): Promise<TranscriptMessage[]> {
  const pages = [await handle.messages({ limit: LARGEST_PAGE })];
  while (pages[0]?.length === LARGEST_PAGE)
    pages.unshift(await handle.messages({ limit: LARGEST_PAGE, before: pages[0][0]?.id }));
  return pages.flat();
}

export async function transcript(id: string, options: CommonOptions & { ids?: boolean }): Promise<number> {
  const { tree, handle } = targetOf(id);
  return withContext(
    options,
    { tree, passive: true, store: options.ids ? 'needed' : 'wanted' },
    async ({ coppice }) => {
      const speakers = handle === ROOT ? (await coppice.tree(tree).root.snapshot()).children : [{ id: handle }];
      if (speakers.length > 1) {
        const ids = speakers.map((speaker) => workflowIdOf(tree, speaker.id));
        throw new UsageError(`A tree has no conversation of its own. Name a handle: ${ids.join(', ')}`);
      }
      const speaker = coppice.tree(tree).handle(speakers[0]?.id ?? ROOT);
      const named = options.ids ? await allMessages(speaker) : undefined;
      const messages = named?.map(({ message }) => message) ?? (await speaker.transcript());
      const ids = named?.map((each) => each.id);
      print(options, named ?? messages, (paint) => transcriptText(paint, messages, ids));
      return EXIT.done;
    },
  );
}

export async function trace(id: string, options: CommonOptions): Promise<number> {
  const { tree, handle } = targetOf(id);
  return withContext(options, { tree, passive: true }, async ({ coppice }) => {
    const lines = await (handle === ROOT ? coppice.tree(tree) : coppice.tree(tree).handle(handle)).trace();
    print(options, lines, () => lines.map(oneLine).join('\n'));
    return EXIT.done;
  });
}

export async function requests(id: string, options: CommonOptions): Promise<number> {
  const { tree, handle } = targetOf(id);
  return withContext(options, { tree, passive: true }, async (ctx) => {
    const open = await ctx.coppice.tree(tree).handle(handle).requests();
    if (open.length === 0) note('No request is open.');
    print(options, open, (paint) =>
      open.map((request) => `${requestText(paint, request)}\n${howToAnswer(ctx.options, request)}`).join('\n\n'),
    );
    return EXIT.done;
  });
}
