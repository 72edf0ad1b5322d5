// What a command works with: a client, and a worker of its own for as long as it runs if there is no other.
import { Coppice } from '../client/index.ts';
import { DEFAULTS } from '../workflows/protocol/limits.ts';
import { WORKFLOW, workflowIdOf } from '../workflows/protocol/names.ts';
import { findDefinitions, loadDefinitions, noDefinitions, type Definitions } from './definitions.ts';
import { untilSignalled, UsageError } from './exit.ts';
import { commandLine } from './hints.ts';
import { workText } from './render.ts';
import { note } from './screen.ts';
import { affectsClient, connect, type Server } from './server.ts';
import { oneLine } from './text.ts';
import { hasLastingWorker, temporaryIdentity, withoutCalls, workerFor } from './workers.ts';

export interface CommonOptions {
  json?: boolean;
  file?: string;
  taskQueue?: string;
}

export interface CommandContext extends Server {
  coppice: Coppice;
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
  /** The command must set off no model call or tool, which its worker would have to drop when it ends. */
  passive?: boolean;
  /** The same, for a command that needs hooks run and transcripts saved. */
  hooksOnly?: boolean;
}

export async function withContext<T>(
  options: CommonOptions,
  { tree, mayBeGone, passive, hooksOnly }: Needs,
  work: (ctx: CommandContext) => Promise<T>,
): Promise<T> {
  const file = findDefinitions(options.file);
  // Loading is slow, so a command on a tree that has a worker does without unless the file is named.
  const early = file && (options.file || tree === undefined) ? await loadDefinitions(file) : undefined;
  const server = await connect(early, { create: tree === undefined && file !== undefined });
  let taskQueue = tree === undefined ? undefined : await taskQueueOf(server, tree);
  if (tree !== undefined && !taskQueue && !mayBeGone) {
    throw new Error(`There is no tree ${tree}. To see those that there are: ${commandLine({}, 'list')}`);
  }
  taskQueue ??=
    options.taskQueue ?? (early ?? (file ? await loadLate(file) : undefined))?.taskQueue ?? DEFAULTS.taskQueue;

  let worker;
  if (!(await hasLastingWorker(server.client, taskQueue))) {
    if (!file) throw new UsageError(`No worker serves the task queue ${taskQueue}, and ${noDefinitions()}`);
    const definitions = early ?? (await loadLate(file));
    const temporal = { ...definitions.temporal, identity: temporaryIdentity(), enableNonLocalActivities: !passive };
    worker = await workerFor({ ...definitions, taskQueue, temporal: hooksOnly ? withoutCalls(temporal) : temporal });
  }

  const leaving = new AbortController();
  const signalled = untilSignalled();
  signalled.catch((reason) => leaving.abort(reason));
  const ctx: CommandContext = {
    ...server,
    coppice: new Coppice({ client: server.client, taskQueue }),
    options: { ...options, file: early && affectsClient(early) ? file : options.file },
    isOnlyWorker: worker !== undefined,
    signal: leaving.signal,
  };
  const workAndWarn = async (): Promise<T> => {
    const outcome = await work(ctx);
    if (ctx.isOnlyWorker && tree !== undefined && !passive && !hooksOnly) await warnOfWorkLeft(ctx, tree);
    return outcome;
  };
  const untilLeaving = (): Promise<T> => Promise.race([workAndWarn(), signalled]);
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

async function taskQueueOf({ client }: Server, tree: string): Promise<string | undefined> {
  try {
    const { type, taskQueue } = await client.workflow.getHandle(tree).describe();
    return type === WORKFLOW.tree ? taskQueue : undefined;
  } catch (error) {
    if ((error as Error).name !== 'WorkflowNotFoundError') throw error;
  }
}
