// A tree for a workflow of the user's own. That workflow replays this file, so its commands must never change.
import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  executeChild,
  setHandler,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { failedResult } from './protocol/blanks.ts';
import { Caller, type Order, withWholeText } from './protocol/caller.ts';
import type { SettledSignal, Settlement } from './protocol/commissions.ts';
import type { Page } from './protocol/jobs.ts';
import { errandPrefixOf, FAILURE, ROOT, WORKFLOW } from './protocol/names.ts';
import type { NameOf, OutputOf, Typed } from './protocol/output-type.ts';
import type { Answer, AskOptions, Extension, Result, TaskOptions, TreeInput } from './protocol/types.ts';
import { type Parsed, parseTreeId, parseTreeInput, parseVerb, type Refused } from './protocol/verbs.ts';

export interface OpenTreeOptions extends Omit<TreeInput, 'agent' | 'prompt'> {
  /** Default: a random one. */
  id?: string;
  /** Where Coppice's workers are. Default: the calling workflow's. */
  taskQueue?: string;
}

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

function refuse({ error, limit }: Refused): never {
  throw ApplicationFailure.nonRetryable(error, FAILURE.refused, { limit });
}

function accept<T>(parsed: Parsed<T>): T {
  return parsed.ok ? parsed.value : refuse(parsed);
}

/** Starts a tree as a child of the calling workflow. It closes when its caller ends, or continues as new. */
export async function openTree(options: OpenTreeOptions = {}): Promise<WorkflowTree> {
  const { id = `tree-${uuid4()}`, taskQueue = workflowInfo().taskQueue, ...input } = options;
  const args = [accept(parseTreeInput(input))];
  const workflowId = accept(parseTreeId(id));
  const root = await startChild(WORKFLOW.tree, { workflowId, taskQueue, args, parentClosePolicy: 'REQUEST_CANCEL' });

  const caller = new Caller();
  const address = { replyTo: workflowInfo().workflowId, replySignal: `coppice.settled.${uuid4()}` };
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
  /** A signal fails only if the tree has ended, which its result then says. */
  const signal = (verb: string, argument: object): Promise<void> => root.signal(verb, argument).catch(() => ended);

  void CancellationScope.nonCancellable(async () => {
    while (!hasEnded) {
      await condition(() => hasEnded || caller.maySend);
      const next = hasEnded ? undefined : caller.take();
      if (next) await signal(next.verb, { ...next.input, ...address });
    }
    caller.abandon(closed);
  });

  async function settlementOf(order: Order): Promise<Settlement> {
    const settling = caller.add(`${++orders}`, order);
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
      const task = { ...given, agent, prompt };
      accept(parseVerb('task', task));
      const { result } = (await settlementOf({ task })) as Extract<Settlement, { result: unknown }>;
      return (await withWholeText(result, readText)) as Result<OutputOf<Agent>>;
    },
    async ask(ask) {
      accept(parseVerb('ask', ask));
      return ((await settlementOf({ ask })) as Extract<Settlement, { answer: unknown }>).answer;
    },
    extend: async (amounts) => signal('extend', accept(parseVerb('extend', amounts))),
    async close(how = {}) {
      if (!hasEnded) await signal('close', accept(parseVerb('close', how)));
      await ended;
    },
  };
}
