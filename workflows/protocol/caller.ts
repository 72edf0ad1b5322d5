// A caller's side of `task` and `ask`, in a script or in a workflow: what it waits for, and what it may send next.
// Users' own workflows replay this, so what it lets out, and when, must never change.
import type { Settled, Settlement, TaskInput } from './commissions.ts';
import type { WireResult } from './queries.ts';
import { jsonBytes } from './text.ts';
import type { AskOptions, Result } from './types.ts';

/** The handle refuses no task for their number, so the caller keeps what would swell the handle's record. */
const WINDOW = { count: 1000, weight: 8 * 1024 * 1024 };
const BATCH = { count: 200, bytes: 256 * 1024 };
/** A prompt goes to the store at once, but a context or a question stays in the record. */
const WEIGHT_IN_RECORD = 16;

export type Order = { task: TaskInput } | { ask: AskOptions };
export type Outgoing =
  | { verb: 'task'; keys: string[]; input: { tasks: (TaskInput & { key: string })[] } }
  | { verb: 'ask'; keys: string[]; input: AskOptions & { key: string } };

interface Entry {
  key: string;
  order: Order;
  bytes: number;
  weight: number;
  /** Its place among all orders, and how many there had been when it was sent. */
  number: number;
  sentAfter?: number;
  mayBeRepeat: boolean;
  resolve(settlement: Settlement): void;
  reject(error: unknown): void;
}

function endingOf(order: Order, result: Result): Settlement {
  return 'ask' in order ? { answer: { id: '', ok: false, reason: result.error } } : { result: { ...result } };
}

export class Caller {
  readonly #unsent: Entry[] = [];
  readonly #sent = new Map<string, Entry>();
  readonly #promises = new Map<string, Promise<Settlement>>();
  #weight = 0;
  #added = 0;

  get sentKeys(): string[] {
    return [...this.#sent.keys()];
  }

  get isEmpty(): boolean {
    return this.#unsent.length + this.#sent.size === 0;
  }

  get maySend(): boolean {
    const [first] = this.#unsent;
    if (!first || this.#sent.size >= WINDOW.count) return false;
    return this.#sent.size === 0 || this.#weight + first.weight <= WINDOW.weight;
  }

  /** The settlement of a key that `mayBeRepeat` can be an old one. */
  add(key: string, order: Order, mayBeRepeat = false): Promise<Settlement> {
    const known = this.#promises.get(key);
    if (known) return known;
    const bytes = jsonBytes(order);
    const weight = bytes + WEIGHT_IN_RECORD * jsonBytes('ask' in order ? order.ask : order.task.context);
    const settling = new Promise<Settlement>((resolve, reject) =>
      this.#unsent.push({ key, order, bytes, weight, number: ++this.#added, mayBeRepeat, resolve, reject }),
    );
    this.#promises.set(key, settling);
    return settling;
  }

  /** The next verb to send, if the window has room for one. */
  take(): Outgoing | undefined {
    const tasks: (TaskInput & { key: string })[] = [];
    for (let bytes = 0, first = this.#unsent[0]; first && this.maySend; first = this.#unsent[0]) {
      const { key, order } = first;
      if (tasks.length > 0 && ('ask' in order || tasks.length === BATCH.count || bytes + first.bytes > BATCH.bytes))
        break;
      this.#unsent.shift();
      this.#sent.set(key, first);
      first.sentAfter = this.#added;
      this.#weight += first.weight;
      if ('ask' in order) return { verb: 'ask', keys: [key], input: { ...order.ask, key } };
      tasks.push({ ...order.task, key });
      bytes += first.bytes;
    }
    return tasks.length > 0 ? { verb: 'task', keys: tasks.map(({ key }) => key), input: { tasks } } : undefined;
  }

  #end(key: string): Entry | undefined {
    const entry = this.#sent.get(key);
    if (this.#sent.delete(key)) this.#promises.delete(key);
    this.#weight -= entry?.weight ?? 0;
    return entry;
  }

  /** Returns whether it was waited for. */
  settle({ key, ...settlement }: Settled): boolean {
    const entry = this.#end(key);
    entry?.resolve(settlement);
    const result = 'result' in settlement ? settlement.result : undefined;
    // The handle has dropped its queue, of which the orders that wait here are the rest.
    if (entry && !entry.mayBeRepeat && result?.status === 'interrupted' && result.turn === 0) {
      const later = this.#unsent.findIndex(({ number }) => number > (entry.sentAfter ?? 0));
      for (const each of this.#unsent.splice(0, later < 0 ? Infinity : later)) {
        this.#promises.delete(each.key);
        each.resolve(endingOf(each.order, result));
      }
    }
    return entry !== undefined;
  }

  /** Ends these, if they are sent and not settled, as the result says. */
  giveUp(keys: string[], result: Result): void {
    for (const entry of keys.flatMap((key) => this.#end(key) ?? [])) entry.resolve(endingOf(entry.order, result));
  }

  #endAll(): Entry[] {
    this.#promises.clear();
    return [...this.sentKeys.flatMap((key) => this.#end(key) ?? []), ...this.#unsent.splice(0)];
  }

  /** The handle has ended, so whatever is left ends as this result says. */
  abandon(result: Result): void {
    for (const entry of this.#endAll()) entry.resolve(endingOf(entry.order, result));
  }

  fail(error: unknown): void {
    for (const entry of this.#endAll()) entry.reject(error);
  }
}

export async function withWholeText(
  { stored, ...result }: WireResult,
  read: (ref: string) => Promise<string>,
): Promise<Result> {
  return {
    ...result,
    ...(stored?.text && { text: await read(stored.text) }),
    ...(stored?.output && { output: JSON.parse(await read(stored.output)) as unknown }),
  } as Result;
}
