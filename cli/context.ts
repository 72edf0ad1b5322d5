// What a command works with: a client, and a worker of its own for as long as it runs if there is no other.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { Coppice } from '../client/index.ts';
import { firstRunOf } from '../client/transport/history.ts';
import type { Store } from '../store/store.ts';
import { DEFAULTS } from '../workflows/protocol/limits.ts';
import { WORKFLOW, workflowIdOf } from '../workflows/protocol/names.ts';
import { findDefinitions, loadDefinitions, noDefinitions, type Definitions } from './definitions.ts';
import { untilSignalled, UsageError } from './exit.ts';
import { commandLine } from './hints.ts';
import { workText } from './render.ts';
import { note } from './screen.ts';
import { affectsClient, connect, type Server } from './server.ts';
import { loggedScope, openExisting, openIfAtHand } from './store.ts';
import { oneLine } from './text.ts';
import { hasLastingWorker, temporaryIdentity, withoutCalls, workerFor } from './workers.ts';

export interface CommonOptions {
  json?: boolean;
  file?: string;
  taskQueue?: string;
}

export interface CommandContext extends Server {
  /** It has the store if that is known to be the workers'. */
  coppice: Coppice;
  /** It has any store that was found. For streams, which do without one that lacks their turn. */
  spectator: Coppice;
  store?: Store;
  /** With `file` set if a later command would need to be told it. */
  options: CommonOptions;
  /** True if trees stand still once this command has ended. */
  isOnlyWorker: boolean;
  /** Aborts when the user asks the command to leave. */
  signal: AbortSignal;
}

export interface Needs {
  /** The tree to work on. Without it, the command starts one. */
  tree?: string;
  /** Temporal may have forgotten that tree. */
  mayBeGone?: boolean;
  /** The command makes that tree unless it is live. */
  opens?: boolean;
  /** Default: `wanted` by a command that runs turns, and otherwise not looked for. */
  store?: 'needed' | 'wanted';
  /** The command must set off no model call or tool, which its worker would have to drop when it ends. */
  passive?: boolean;
  /** The same, for a command that needs hooks run and transcripts saved. */
  hooksOnly?: boolean;
}

export async function withContext<T>(
  options: CommonOptions,
  {
    tree,
    opens,
    mayBeGone = opens,
    passive,
    hooksOnly,
    store: need = passive || hooksOnly ? undefined : 'wanted',
  }: Needs,
  work: (ctx: CommandContext) => Promise<T>,
): Promise<T> {
  const file = findDefinitions(options.file);
  const mayStart = opens || tree === undefined;
  // Loading is slow, so a command on a tree that has a worker does without unless the file is named.
  const early = file && (options.file || mayStart || need === 'needed') ? await loadDefinitions(file) : undefined;
  const server = await connect(early, { create: mayStart && file !== undefined });
  const root = tree === undefined ? undefined : await rootOf(server, tree);
  let taskQueue = opens && root?.status.name !== 'RUNNING' ? undefined : root?.taskQueue;
  if (tree !== undefined && !taskQueue && !mayBeGone) {
    throw new Error(`There is no tree ${tree}. To see those that there are: ${commandLine({}, 'list')}`);
  }
  taskQueue ??=
    options.taskQueue ?? (early ?? (file ? await loadLate(file) : undefined))?.taskQueue ?? DEFAULTS.taskQueue;

  let worker;
  let definitions = early;
  if (!(await hasLastingWorker(server.client, taskQueue))) {
    if (!file) throw new UsageError(`No worker serves the task queue ${taskQueue}, and ${noDefinitions()}`);
    definitions ??= await loadLate(file);
    const temporal = { ...definitions.temporal, identity: temporaryIdentity(), enableNonLocalActivities: !passive };
    worker = await workerFor({ ...definitions, taskQueue, temporal: hooksOnly ? withoutCalls(temporal) : temporal });
  }

  // After the worker, which makes the store if it is new.
  const store = need && (await (need === 'needed' ? openExisting : openIfAtHand)(definitions));
  // A worker elsewhere may have another store than the one that is found here.
  const isTheirs = store && (need === 'needed' || worker !== undefined || (await holds(server, store, root)));
  const spectator = new Coppice({ client: server.client, taskQueue, store });

  const leaving = new AbortController();
  const signalled = untilSignalled();
  signalled.catch((reason) => leaving.abort(reason));
  const ctx: CommandContext = {
    ...server,
    coppice: isTheirs ? spectator : new Coppice({ client: server.client, taskQueue }),
    spectator,
    store,
    options: { ...options, file: early && affectsClient(early) ? file : options.file },
    isOnlyWorker: worker !== undefined,
    signal: leaving.signal,
  };
  const workAndWarn = async (): Promise<T> => {
    const outcome = await work(ctx);
    if (ctx.isOnlyWorker && tree !== undefined && !passive && !hooksOnly) await warnOfWorkLeft(ctx, tree);
    return outcome;
  };
  const untilLeaving = (): Promise<T> => Promise.race([workAndWarn(), signalled]).finally(() => store?.close());
  return worker ? worker.runUntil(untilLeaving) : untilLeaving();
}

/** A result does not mean that the tree is at rest, and this command's worker is about to end. */
async function warnOfWorkLeft({ coppice, options }: CommandContext, tree: string): Promise<void> {
  const snapshots = await coppice
    .tree(tree)
    .list()
    .catch(() => []);
  const busy = snapshots.filter(({ state, background, tasks }) => state !== 'closed' && (background ?? tasks));
  for (const { id, background, tasks } of busy)
    note(`${oneLine(workflowIdOf(tree, id))} is not finished (${workText({ background, tasks })}).`);
  if (busy.length === 0) return;
  note(
    "This command's worker ends now. Calls in flight get a few seconds, and a tool that is still running is cut off.",
  );
  note(`To let the work go on: ${commandLine(options, 'worker')}`);
}

async function loadLate(file: string): Promise<Definitions> {
  const definitions = await loadDefinitions(file);
  if (!affectsClient(definitions)) return definitions;
  throw new UsageError(`${file} sets a connection, namespace or data converter. To use them, add: --file ${file}`);
}

async function holds({ client }: Server, store: Store, root?: WorkflowExecutionDescription): Promise<boolean> {
  const scope = root && (await loggedScope(store, client.options.namespace, root.workflowId).catch(() => undefined));
  return !!scope && scope.run === firstRunOf(root);
}

async function rootOf({ client }: Server, tree: string): Promise<WorkflowExecutionDescription | undefined> {
  try {
    const description = await client.workflow.getHandle(tree).describe();
    return description.type === WORKFLOW.tree ? description : undefined;
  } catch (error) {
    if ((error as Error).name !== 'WorkflowNotFoundError') throw error;
  }
}
