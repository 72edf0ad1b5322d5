import type { TreeEvent } from '../transcripts/events/public.ts';
import { LIMITS } from '../workflows/protocol/limits.ts';
import { HANDLE_ID, ROOT, workflowIdOf } from '../workflows/protocol/names.ts';
import { preview, utf8Bytes } from '../workflows/protocol/text.ts';
import type {
  Answer,
  AskOptions,
  Extension,
  Reply,
  Request,
  Result,
  Snapshot,
  TaskOptions,
} from '../workflows/protocol/types.ts';
import { mapBounded } from './transport/async.ts';
import { ask } from './operations/commissions.ts';
import { deleteTree } from './operations/delete.ts';
import type { EventsOptions } from './operations/events.ts';
import { wholeSnapshot } from './operations/read.ts';
import { refusal } from './errors.ts';
import { type CloseOptions, Handle, type SpawnOptions, type VerbOptions } from './handle.ts';
import type { Link } from './transport/link.ts';
import type { Target } from './transport/target.ts';
import type { NameOf, OnlyIfAgent, OutputOf, Typed } from '../workflows/protocol/output-type.ts';
import { resume } from './operations/resume.ts';
import { explained, walk } from './operations/survey.ts';
import { send } from './operations/verbs.ts';
import type { WaitOptions } from './operations/wait.ts';

/** A tree of agents. It is only an address, so any process can have one for the same tree. */
export class Tree {
  readonly id: string;
  /** The handle at the top, which calls no model. */
  readonly root: Handle;
  readonly #root: Target;

  /** @internal Trees come from `coppice.start` and `coppice.tree`. */
  constructor(link: Link, id: string) {
    this.id = id;
    this.#root = { link, tree: id, handle: ROOT };
    this.root = new Handle(this.#root);
  }

  /** The handle of an id such as `root/support.1`. Whether it exists shows when it is used. */
  handle(id: string): Handle {
    if (
      typeof id === 'string' &&
      HANDLE_ID.test(id) &&
      utf8Bytes(workflowIdOf(this.id, id)) <= LIMITS.workflowIdBytes
    ) {
      return new Handle({ ...this.#root, handle: id });
    }
    throw refusal({ error: `"${preview(String(id))}" is not a handle id; those look like root or root/support.1` });
  }

  spawn(agent: string, options?: SpawnOptions): Promise<Handle> {
    return this.root.spawn(agent, options);
  }

  /** Runs one turn in a new child, and gives its Result when it has ended, through any approval. */
  task<Agent extends Typed = Typed>(
    agent: NameOf<Agent>,
    prompt: string,
    options: TaskOptions & VerbOptions = {},
  ): Promise<Result<OutputOf<Agent>>> {
    return this.root.task<Agent>(agent, prompt, options);
  }

  /** Opens a request on the root, and gives its answer. */
  ask(options: AskOptions & VerbOptions): Promise<Answer> {
    return ask(this.#root, options);
  }

  /** The next Result, with the output of `typeof agent`. */
  wait<Agent>(this: OnlyIfAgent<Agent>, options?: Omit<WaitOptions, 'turn'>): Promise<Result<OutputOf<Agent>>>;
  /** The next Result of a tree that `run` started. */
  wait<Output = unknown>(options?: Omit<WaitOptions, 'turn'>): Promise<Result<Output>>;
  wait(options?: WaitOptions): Promise<Result> {
    return this.root.wait(options);
  }

  /** Every handle's snapshot, depth first from the root. */
  async list(): Promise<Snapshot[]> {
    const surveys = await explained(this.#root, walk(this.#root));
    return mapBounded(surveys, ({ run, snapshot }) => wholeSnapshot({ ...this.#root, run }, snapshot));
  }

  requests(): Promise<Request[]> {
    return this.root.requests();
  }

  /** All that happens in the tree, in order. It needs the `store` option, and no worker. */
  events(options?: EventsOptions): AsyncGenerator<TreeEvent, void, undefined> {
    return this.root.events(options);
  }

  /** Every handle's recent trace lines, in order of time. */
  async trace(): Promise<string[]> {
    const lines = (await explained(this.#root, walk(this.#root))).flatMap(({ trace }) => trace);
    return lines.sort((a, b) => a.at - b.at).map(({ line }) => line);
  }

  /** Returns once the request is no longer open anywhere. */
  answer(answer: Answer & VerbOptions): Promise<Reply> {
    return send(this.#root, 'answer', answer);
  }

  /** Answers, then gives the next Result, with the output of `typeof agent`. */
  resume<Agent>(this: OnlyIfAgent<Agent>, answer: Answer & VerbOptions): Promise<Result<OutputOf<Agent>>>;
  /** Answers, then gives the next Result of the highest turn that waits on the request. A refusal is thrown. */
  resume<Output = unknown>(answer: Answer & VerbOptions): Promise<Result<Output>>;
  resume(answer: Answer & VerbOptions): Promise<Result> {
    return resume(this.#root, answer);
  }

  /** Adds to the limits of the whole tree, which are the root's. */
  extend(amounts: Extension & VerbOptions): Promise<Reply> {
    return this.root.extend(amounts);
  }

  close(options?: CloseOptions): Promise<Reply> {
    return this.root.close(options);
  }

  /** Closes the tree, then erases it, and earlier trees of its id, from the store and from Temporal. */
  delete(): Promise<void> {
    return deleteTree(this.#root);
  }
}
