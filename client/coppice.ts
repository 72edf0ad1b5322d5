import type { Client } from '@temporalio/client';
import type { Store } from '../store/store.ts';
import type { TreeEvent } from '../transcripts/events/public.ts';
import { DEFAULTS } from '../workflows/protocol/limits.ts';
import type { Result, TreeInput } from '../workflows/protocol/types.ts';
import { parseTreeId } from '../workflows/protocol/verbs.ts';
import { connect, type ServerOptions } from './transport/connect.ts';
import { accepted, refusal } from './errors.ts';
import { Handle } from './handle.ts';
import { type AllowanceUsage, readAllowance } from './operations/allowance.ts';
import { openConversation, type OpenOptions } from './operations/conversation.ts';
import { events, type EventsOptions } from './operations/events.ts';
import { HOW_TO_OPEN, requireStore } from './operations/from-store.ts';
import { checkOptions } from './operations/input.ts';
import { Link } from './transport/link.ts';
import { listTrees, type TreeInfo } from './operations/list.ts';
import type { OutputOf, Typed } from '../workflows/protocol/output-type.ts';
import { runTree, startTree } from './operations/start.ts';
import { Tree } from './tree.ts';

export interface CoppiceOptions {
  client: Client;
  /** Where new trees start. Default: `coppice`. */
  taskQueue?: string;
  /** The workers' store, from `openStore`, to read conversations, events and allowances from. It stays yours to close. */
  store?: Store;
}

export interface ConnectOptions extends ServerOptions, Omit<CoppiceOptions, 'client'> {}

export interface StartOptions extends TreeInput {
  /** Default: a random one. */
  id?: string;
}

export type RunOptions = Omit<StartOptions, 'agent' | 'prompt'>;

const RUN_OPTIONS = ['id', 'budget', 'context', 'inboxCap', 'shutdownMs'];

function checkTaskQueue(taskQueue: unknown): void {
  if (taskQueue === undefined || (typeof taskQueue === 'string' && taskQueue)) return;
  throw refusal({ error: 'taskQueue: expected the name of a task queue' });
}

function checkStore(store: Store | undefined): void {
  if (store === undefined || typeof store?.allowances?.read === 'function') return;
  throw refusal({ error: `store: expected an open store, as in ${HOW_TO_OPEN}` });
}

/** For the HTTP handlers. It is no part of the public class. */
export const linkOf = new WeakMap<Coppice, Link>();

/** Starts trees and finds them again. It talks to Temporal, and to the store if it is given one. */
export class Coppice {
  readonly client: Client;
  readonly #link: Link;
  #ownsConnection = false;

  constructor(options: CoppiceOptions) {
    checkOptions('Coppice', options, ['client', 'taskQueue', 'store']);
    checkStore(options.store);
    checkTaskQueue(options.taskQueue);
    if (!options.client?.workflow) {
      throw refusal({ error: 'Coppice: client: expected a Temporal Client; or use `await Coppice.connect()`' });
    }
    this.client = options.client;
    this.#link = new Link(options.client, options.taskQueue ?? DEFAULTS.taskQueue, options.store);
    linkOf.set(this, this.#link);
  }

  /** Connects as Temporal's `TEMPORAL_*` variables and profiles say, or else to this folder's embedded server. */
  static async connect(options: ConnectOptions = {}): Promise<Coppice> {
    checkOptions('connect', options, ['taskQueue', 'address', 'namespace', 'connection', 'dataConverter', 'store']);
    checkStore(options.store);
    checkTaskQueue(options.taskQueue);
    const coppice = new Coppice({ client: await connect(options), taskQueue: options.taskQueue, store: options.store });
    coppice.#ownsConnection = true;
    return coppice;
  }

  /**
   * Runs one turn of an agent in a tree of its own, until it ends or is `pending`.
   * Given the id of an earlier run, it gives that run's Result. `run<typeof agent>` types the output.
   */
  async run<Agent extends Typed = Typed>(
    agent: string,
    prompt: string,
    options: RunOptions = {},
  ): Promise<Result<OutputOf<Agent>>> {
    checkOptions('run', options, RUN_OPTIONS);
    const { id, ...input } = options;
    return (await runTree(this.#link, id, { ...input, agent, prompt })) as Result<OutputOf<Agent>>;
  }

  /** Starts a tree, or attaches to the live one of that id. With `agent` and `prompt` it is `run` without the wait. */
  async start(options: StartOptions = {}): Promise<Tree> {
    checkOptions('start', options, [...RUN_OPTIONS, 'agent', 'prompt']);
    const { id, ...input } = options;
    return this.tree((await startTree(this.#link, id, input)).root.tree);
  }

  /** The handle of the conversation with this id. If it is not live, it is made, with these options. */
  async open(agent: string, options: OpenOptions): Promise<Handle> {
    return new Handle(await openConversation(this.#link, agent, options));
  }

  /** The tree of that id. Whether it exists shows when it is used. */
  tree(id: string): Tree {
    return new Tree(this.#link, accepted(parseTreeId(id)));
  }

  /** The namespace's trees, newest first. */
  async list(options: { limit?: number } = {}): Promise<TreeInfo[]> {
    checkOptions('list', options, ['limit']);
    const { limit } = options;
    if (limit === undefined || (Number.isSafeInteger(limit) && limit >= 1)) return listTrees(this.#link, limit);
    throw refusal({ error: 'list: limit: expected a whole number from 1 up' });
  }

  /** The events of all the namespace's trees, without deltas and progress. It needs the `store` option, and no worker. */
  events(options: EventsOptions = {}): AsyncGenerator<TreeEvent, void, undefined> {
    return events(this.#link, { prefix: `${this.#link.namespace}/` }, options);
  }

  /** What all trees have used of an allowance in its present period. It needs the `store` option, and no worker. */
  async allowance(id: string): Promise<AllowanceUsage> {
    const store = requireStore(this.#link, 'allowance');
    return this.#link.race([() => readAllowance(store, id)]);
  }

  /** Ends this client's waits and streams, and the connection if `connect` made it. Trees go on, and the store stays open. */
  async close(): Promise<void> {
    await this.#link.close();
    if (this.#ownsConnection) await this.client.connection.close();
  }
}
