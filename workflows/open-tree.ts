// A tree for a workflow of the user's own. That workflow replays this file, so its commands must never change.
import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  executeChild,
  setHandler,
  startChild,
  Trigger,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { failedResult } from './protocol/blanks.ts';
import { Caller, type Order, withWholeText } from './protocol/caller.ts';
import type { SettledSignal, Settlement, TaskInput } from './protocol/commissions.ts';
import type { Page } from './protocol/jobs.ts';
import { errandPrefixOf, FAILURE, ROOT, WORKFLOW } from './protocol/names.ts';
import type { NameOf, OutputOf, Typed } from './protocol/output-type.ts';
import { messageOf, preview } from './protocol/text.ts';
import type { Answer, AskOptions, Extension, Result, TaskOptions, TreeInput } from './protocol/types.ts';
import { type Parsed, parseTreeId, parseTreeInput, parseVerb, type Refused } from './protocol/verbs.ts';

export interface OpenTreeOptions extends Omit<TreeInput, 'agent' | 'prompt'> {
  /** Default: a random one. */
  id?: string;
  /** Where Coppice's workers are. Default: the calling workflow's. */
  taskQueue?: string;
}

/** `task` and `ask` reject when their cancellation scope is cancelled. The work itself goes on until the tree closes. */
export interface WorkflowTree {
  readonly id: string;
  /** Runs one turn in a new child, and gives its Result when it has ended, through any approval. */
  task<Agent extends Typed = Typed>(
    agent: NameOf<Agent>,
    prompt: string,
    options?: TaskOptions,
  ): Promise<Result<OutputOf<Agent>>>;
  /** Opens a request on the root, and gives its answer. */
  ask(options: AskOptions): Promise<Answer>;
  /** Adds to the tree's limits. A refusal shows in the root's snapshot. */
  extend(amounts: Extension): Promise<void>;
  /** Returns when the whole tree has closed. */
  close(options?: { force?: boolean }): Promise<void>;
}

const OPTIONS = {
  openTree: ['id', 'taskQueue', 'budget', 'context', 'inboxCap', 'shutdownMs'],
  task: ['name', 'budget', 'context'],
  ask: ['prompt', 'name', 'kind', 'url', 'data', 'timeoutMs'],
};

/** Any other kind of error would fail the workflow task, which Temporal tries again for ever. */
function refuse({ error, limit }: Omit<Refused, 'ok'>): never {
  throw ApplicationFailure.nonRetryable(error, FAILURE.refused, { limit });
}

function accept<T>(what: string, parse: () => Parsed<T>): T {
  let parsed: Parsed<T>;
  try {
    parsed = parse();
  } catch (error) {
    refuse({ error: `${what}: expected JSON: ${messageOf(error)}` });
  }
  return parsed.ok ? parsed.value : refuse(parsed);
}

/** The verbs take more fields than these, such as a reply address, which are not the caller's to set. */
function checkOptions(what: keyof typeof OPTIONS, options: unknown): void {
  const known = OPTIONS[what].join(', ');
  if (typeof options !== 'object' || !options)
    refuse({ error: `${what}: expected an object with the fields ${known}` });
  const unknown = Object.keys(options).find((name) => !OPTIONS[what].includes(name));
  if (unknown !== undefined)
    refuse({ error: `${what}: unknown field ${preview(unknown, 80)}; the fields are ${known}` });
}

/** Starts a tree as a child of the calling workflow. It closes when its caller ends, or continues as new. */
export async function openTree(options: OpenTreeOptions = {}): Promise<WorkflowTree> {
  checkOptions('openTree', options);
  const { id = `tree-${uuid4()}`, taskQueue = workflowInfo().taskQueue, ...input } = options;
  if (typeof taskQueue !== 'string' || !taskQueue) refuse({ error: 'taskQueue: expected the name of a task queue' });
  const args = [accept('openTree', () => parseTreeInput(input))];
  const workflowId = accept('openTree', () => parseTreeId(id));
  const address = { replyTo: workflowInfo().workflowId, replySignal: `coppice.settled.${uuid4()}` };
  // The tree could not even tell a workflow whose id it refuses.
  accept('openTree', () => parseVerb('task', { tasks: [], ...address }));
  const root = await startChild(WORKFLOW.tree, { workflowId, taskQueue, args, parentClosePolicy: 'REQUEST_CANCEL' });

  const caller = new Caller();
  let [run, orders, hasEnded] = ['', 0, false];
  setHandler(defineSignal<[SettledSignal]>(address.replySignal), (message) => {
    run = message.run;
    for (const settled of message.settled) caller.settle(settled);
  });
  const onEnd = (): void => void (hasEnded = true);
  const ended = root.result().then(onEnd, onEnd);
  const closed = {
    ...failedResult({ tree: id, handle: ROOT }, 0, 'error', 'the tree has closed'),
    status: 'closed',
  } as Result;

  /** Sends until the tree has it or has ended. Each verb has a key, or is harmless to repeat. */
  function signal(verb: string, argument: object): Promise<void> {
    return CancellationScope.nonCancellable(async () => {
      while (!hasEnded) {
        try {
          return await root.signal(verb, argument);
        } catch {
          await condition(() => hasEnded, '1s');
        }
      }
    });
  }

  void CancellationScope.nonCancellable(async () => {
    while (!hasEnded) {
      await condition(() => hasEnded || caller.maySend);
      const next = hasEnded ? undefined : caller.take();
      if (next) await signal(next.verb, { ...next.input, ...address });
    }
    caller.abandon(closed);
  });

  async function settlementOf(order: Order): Promise<Settlement> {
    // A trigger rejects when its scope is cancelled, as an activity would.
    const settling = new Trigger<Settlement>();
    if (!CancellationScope.current().consideredCancelled) void caller.add(`${++orders}`, order).then(settling.resolve);
    if (hasEnded) caller.abandon(closed);
    const settlement = await settling;
    return 'refused' in settlement ? refuse(settlement.refused) : settlement;
  }

  async function readText(ref: string): Promise<string> {
    let whole = '';
    for (let offset: number | null = 0; offset !== null;) {
      const errand: object = { tree: id, run, kind: 'text', ref, offset };
      const where = { workflowId: errandPrefixOf(id) + uuid4(), taskQueue, retry: { maximumAttempts: 10 } };
      const page = (await executeChild(WORKFLOW.errand, { ...where, args: [errand] })) as Page;
      whole += page.text;
      offset = page.next;
    }
    return whole;
  }

  return {
    id,
    async task<Agent extends Typed>(agent: string, prompt: string, given: TaskOptions = {}) {
      checkOptions('task', given);
      const task = accept('task', () => parseVerb('task', { ...given, agent, prompt })) as TaskInput;
      const { result } = (await settlementOf({ task })) as Extract<Settlement, { result: unknown }>;
      return (await withWholeText(result, readText)) as Result<OutputOf<Agent>>;
    },
    async ask(given) {
      checkOptions('ask', given);
      const ask = accept('ask', () => parseVerb('ask', given));
      return ((await settlementOf({ ask })) as Extract<Settlement, { answer: unknown }>).answer;
    },
    extend: async (amounts) =>
      signal('extend', { key: uuid4(), ...accept('extend', () => parseVerb('extend', amounts)) }),
    async close(how = {}) {
      await signal(
        'close',
        accept('close', () => parseVerb('close', how)),
      );
      await ended;
    },
  };
}
