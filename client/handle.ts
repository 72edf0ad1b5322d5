import type { ModelMessage } from 'ai';
import type {
  Budget,
  Context,
  Extension,
  IfBusy,
  Reply,
  Request,
  Result,
  Snapshot,
  TaskOptions,
} from '../workflows/protocol/types.ts';
import type { TreeEvent } from '../transcripts/events/public.ts';
import type { TranscriptMessage } from '../transcripts/pages.ts';
import { mapBounded } from './transport/async.ts';
import { runTurn } from './operations/conversation.ts';
import { task } from './operations/commissions.ts';
import { wholeRequest, wholeSnapshot } from './operations/read.ts';
import { checkOptions } from './operations/input.ts';
import type { Target } from './transport/target.ts';
import type { NameOf, OnlyIfAgent, OutputOf, Typed } from '../workflows/protocol/output-type.ts';
import { events, type EventsOptions, filterOf } from './operations/events.ts';
import type { StreamEvent } from './operations/polled-stream.ts';
import { stream, type StreamOptions } from './operations/stream.ts';
import { explained, survey, walk } from './operations/survey.ts';
import { messages, type MessagesOptions, transcript } from './operations/transcript.ts';
import type { History, Prompt } from './operations/uploads.ts';
import { close, send, spawn, wake } from './operations/verbs.ts';
import { wait, type WaitOptions } from './operations/wait.ts';

export interface VerbOptions {
  /** A repeat with the same key takes no effect and gets the first Reply. */
  key?: string;
}

export interface SpawnOptions extends VerbOptions {
  /** Merged over the agent's own budget. */
  budget?: Budget;
  context?: Context;
  /** What the child's conversation starts with. */
  history?: History;
}

export interface WakeOptions extends VerbOptions {
  /** The id of a message. The conversation goes on from just before it, without that message and all later ones. */
  before?: string;
  /** Laid over the handle's context, field by field, from the turn that sees this prompt on. */
  context?: Context;
  /** What to do if the handle has a turn. Default: `queue`. */
  ifBusy?: IfBusy;
  /** Wakes the handle then, and not now. The Reply has no turn. */
  at?: Date;
}

export interface TurnOptions extends Omit<WakeOptions, 'at'>, Pick<WaitOptions, 'timeoutMs'> {}

export interface InterruptOptions extends VerbOptions {
  /** Also ends background work and all turns below, and drops the wakes that are set. */
  all?: boolean;
}

export interface PostOptions extends VerbOptions {
  text: string;
  /** Default: `external`. */
  from?: string;
  /** Default: `default`. Items on `timer` fold into one. */
  channel?: string;
}

export interface CloseOptions extends VerbOptions {
  /** Aborts running turns at once, rather than after `shutdownMs`. */
  force?: boolean;
}

/** One agent in a tree. It is only an address, so any process can have one for the same agent. */
export class Handle {
  /** Such as `root/support.1`. */
  readonly id: string;
  readonly #target: Target;

  /** @internal Handles come from `open`, `spawn` and `tree.handle`. */
  constructor(target: Target) {
    this.id = target.handle;
    this.#target = target;
  }

  /** Starts an idle child. A refusal is thrown, with its `limit`. */
  async spawn(agent: string, options: SpawnOptions = {}): Promise<Handle> {
    checkOptions('spawn', options, ['budget', 'context', 'history', 'key']);
    return new Handle(await spawn(this.#target, { ...options, agent }));
  }

  /** Runs one turn in a new child, and gives its Result when it has ended, through any approval. */
  task<Agent extends Typed = Typed>(
    agent: NameOf<Agent>,
    prompt: string,
    options: TaskOptions & VerbOptions = {},
  ): Promise<Result<OutputOf<Agent>>> {
    return task(this.#target, agent, prompt, options) as Promise<Result<OutputOf<Agent>>>;
  }

  /** Adds to the inbox, and starts nothing. */
  post(item: PostOptions): Promise<Reply> {
    return send(this.#target, 'post', item);
  }

  /** Starts or queues a turn on the prompt and the inbox. The Reply has the turn's number. */
  wake(prompt?: Prompt, options: WakeOptions = {}): Promise<Reply> {
    return wake(this.#target, prompt, options);
  }

  /** Wakes the handle, and gives the Result of the turn that sees the prompt. A refusal is thrown, with its `limit`. */
  run<Agent extends Typed = Typed>(prompt?: Prompt, options: TurnOptions = {}): Promise<Result<OutputOf<Agent>>> {
    return runTurn(this.#target, prompt, options) as Promise<Result<OutputOf<Agent>>>;
  }

  /** A turn's Result, with the output of `typeof agent`. */
  wait<Agent>(this: OnlyIfAgent<Agent>, options?: WaitOptions): Promise<Result<OutputOf<Agent>>>;
  /** A turn's Result. It adds no history, and outlasts restarts of workers and of the server. */
  wait<Output = unknown>(options?: WaitOptions): Promise<Result<Output>>;
  wait(options: WaitOptions = {}): Promise<Result> {
    return wait(this.#target, options);
  }

  /** A turn's events from its start, ending with the Result that `wait` would give. */
  stream(options: StreamOptions = {}): AsyncGenerator<StreamEvent, void, undefined> {
    return stream(this.#target, options);
  }

  /** All that happens at or below this handle, in order. It needs the `store` option, and no worker. */
  events(options: EventsOptions = {}): AsyncGenerator<TreeEvent, void, undefined> {
    return events(this.#target.link, filterOf(this.#target), options);
  }

  /** Aborts the turn, and leaves background work running. On the root it reaches the whole tree. */
  interrupt(options: InterruptOptions = {}): Promise<Reply> {
    return send(this.#target, 'interrupt', options);
  }

  /** Adds to limits that this handle has. Work that is suspended on one of them goes on. */
  extend(amounts: Extension & VerbOptions): Promise<Reply> {
    return send(this.#target, 'extend', amounts);
  }

  /** Closes the handle and all below it, and returns when they have closed. */
  close(options: CloseOptions = {}): Promise<Reply> {
    return close(this.#target, options);
  }

  async snapshot(): Promise<Snapshot> {
    const { run, snapshot } = await explained(this.#target, survey(this.#target));
    return wholeSnapshot({ ...this.#target, run }, snapshot);
  }

  /** The open requests at or below this handle. */
  async requests(): Promise<Request[]> {
    const target = this.#target;
    const surveys = await explained(
      target,
      walk(target, ({ askFurther }) => askFurther),
    );
    const all = surveys.flatMap(({ run, requests }) => requests.map((request) => ({ run, request })));
    const distinct = new Map(all.map((each) => [each.request.id, each]));
    return mapBounded([...distinct.values()], ({ run, request }) => wholeRequest({ ...target, run }, request));
  }

  /** This handle's recent trace lines. */
  async trace(): Promise<string[]> {
    return (await explained(this.#target, survey(this.#target))).trace.map(({ line }) => line);
  }

  /** The conversation, as the AI SDK's messages. */
  transcript(): Promise<ModelMessage[]> {
    return transcript(this.#target);
  }

  /** A page from the end of the conversation, oldest first, with ids, times and costs. It needs the `store` option. */
  messages(options: MessagesOptions = {}): Promise<TranscriptMessage[]> {
    return messages(this.#target, options);
  }
}
