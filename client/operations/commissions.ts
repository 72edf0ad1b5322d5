// `task` and `ask`. However many a process waits for on one handle, it sends them in batches and reads one feed.
import { randomUUID } from 'node:crypto';
import { failedResult } from '../../workflows/protocol/blanks.ts';
import { Caller, type Order } from '../../workflows/protocol/caller.ts';
import type { Receipt, SettledFeed, Settlement, TaskInput } from '../../workflows/protocol/commissions.ts';
import type { Answer, AskOptions, Result } from '../../workflows/protocol/types.ts';
import { parseVerb } from '../../workflows/protocol/verbs.ts';
import { accepted, refusal } from '../errors.ts';
import { backOff, Bell, race, sleep, type Task } from '../transport/async.ts';
import { follow, isOpen, wasTerminated } from '../transport/history.ts';
import type { Link } from '../transport/link.ts';
import { query } from '../transport/query.ts';
import { type Target, workflowOf } from '../transport/target.ts';
import { readSettled, wholeResult } from './read.ts';
import { checkOptions, parseAsJson } from './input.ts';
import { inspect, type Located } from './survey.ts';
import { send } from './verbs.ts';
import { patiently } from './wait.ts';

/** Between two looks at the feed. The more are waited for, the less it matters when each is heard of. */
const PAUSE_MS = { least: 10, forEach: 5, most: 500 };
const LONGEST_RECHECK_MS = 10_000;

function closedResult(target: Target): Result {
  return { ...failedResult(target, 0, 'error', 'the handle was closed'), status: 'closed' } as Result;
}

/** What one process waits for on one handle. */
class Line {
  readonly caller = new Caller();
  readonly bell = new Bell();
  /** The tree that has been heard from. */
  run = '';
  cursor = 0;
  /** Once the handle has taken something, a server or a worker that is away is waited for. */
  hasBegun = false;

  constructor(readonly target: Target) {}

  async #sendAll(signal: AbortSignal): Promise<void> {
    const { target, caller } = this;
    for (let next = caller.take(); next; next = caller.take()) {
      const { verb, keys } = next;
      const input = { key: randomUUID(), ...next.input };
      const deliver = (): ReturnType<typeof send> => send(target, verb, input);
      const reply = await (this.hasBegun ? patiently(deliver, signal) : deliver());
      this.hasBegun = true;
      if (reply.ok) await this.#hear(reply as Receipt, keys, signal);
      else if (reply.error.startsWith(`${target.handle} is closed`)) caller.giveUp(keys, closedResult(target));
      else for (const key of keys) caller.settle({ key, refused: reply });
    }
  }

  async #hear({ run, cursor }: Receipt, keys: string[], signal: AbortSignal): Promise<void> {
    const earlier = this.caller.sentKeys.filter((key) => !keys.includes(key));
    // A new tree has taken the id.
    if (run !== this.run) await this.#end(earlier, closedResult(this.target), signal);
    // A repeat gets its first receipt, so the cursor can go back.
    this.cursor = run === this.run && earlier.length > 0 ? Math.min(this.cursor, cursor) : cursor;
    this.run = run;
  }

  async #readStore(keys: string[], signal: AbortSignal): Promise<void> {
    const { target, run, caller } = this;
    for (const left = new Set(keys); left.size > 0;) {
      const found = await patiently(() => readSettled({ ...target, run, signal }, [...left]), signal);
      if (found.length === 0) return;
      for (const settled of found) if (left.delete(settled.key)) caller.settle(settled);
    }
  }

  /** The handle has ended. What it had not stored by then ends as the result says. */
  async #end(keys: string[], result: Result, signal: AbortSignal): Promise<void> {
    await this.#readStore(keys, signal);
    this.caller.giveUp(keys, result);
  }

  async #look(signal: AbortSignal): Promise<void> {
    const { target, caller } = this;
    const read = (): Promise<Located & { answer: SettledFeed | null }> =>
      inspect(target, (inner) => query(target, 'settled', { cursor: this.cursor }, inner), signal);
    const { answer: feed, description } = await patiently(read, signal);
    if (feed?.run !== this.run) return this.#end(caller.sentKeys, closedResult(target), signal);
    for (const settled of feed.settled) caller.settle(settled);
    this.cursor = feed.cursor;
    if (wasTerminated(description)) {
      const result = failedResult(target, 0, 'error', `${target.handle} was terminated in Temporal`);
      return this.#end(caller.sentKeys, result, signal);
    }
    if (!isOpen(description)) return this.#end(caller.sentKeys, closedResult(target), signal);
    if (feed.hasGap) await this.#readStore(caller.sentKeys, signal);
  }

  /** Until nothing is left to wait for. */
  serve(signal: AbortSignal): Promise<void> {
    const { target, caller, bell } = this;
    const work: Task<void> = async (inner) => {
      for (let recheck = backOff(250, LONGEST_RECHECK_MS); !caller.isEmpty;) {
        const pauseMs = Math.min(PAUSE_MS.most, PAUSE_MS.least + PAUSE_MS.forEach * caller.sentKeys.length);
        await sleep(pauseMs, inner);
        if (!caller.maySend) await race([() => bell.heard(), recheck], inner);
        if (bell.reset()) recheck = backOff(250, LONGEST_RECHECK_MS);
        await this.#sendAll(inner);
        if (caller.sentKeys.length > 0) await this.#look(inner);
      }
    };
    // A settlement follows the marker of the local activity that stored it.
    const onEvent = (kind: string): void => (/^(marker|workflowExecution)/.test(kind) ? bell.ring() : undefined);
    return race([work, (inner) => follow(target.link, workflowOf(target), onEvent, 200, inner)], signal);
  }
}

const lines = new WeakMap<Link, Map<string, Line>>();

function lineOf(target: Target): Line {
  const { link } = target;
  const own = lines.get(link) ?? new Map<string, Line>();
  lines.set(link, own);
  const known = own.get(workflowOf(target));
  if (known) return known;
  const line = new Line(target);
  own.set(workflowOf(target), line);
  void (async () => {
    // The caller adds its order first.
    await Promise.resolve();
    // Another may come between the last one's end and this code.
    do await link.race([(signal) => line.serve(signal)]).catch((error: unknown) => line.caller.fail(error));
    while (!line.caller.isEmpty);
    own.delete(workflowOf(target));
  })();
  return line;
}

async function settlementOf(
  target: Target,
  key: string | undefined,
  order: Order,
): Promise<Settlement & { run: string }> {
  const line = lineOf(target);
  const settling = line.caller.add(key ?? randomUUID(), order, key !== undefined);
  line.bell.ring();
  const settlement = await settling;
  if ('refused' in settlement) throw refusal(settlement.refused);
  return { ...settlement, run: line.run };
}

export async function task(target: Target, agent: string, prompt: string, options: object): Promise<Result> {
  checkOptions('task', options, ['name', 'budget', 'context', 'key']);
  const { key, ...given } = accepted(
    parseAsJson('task', { ...options, agent, prompt }, (json) => parseVerb('task', json)),
  );
  const settlement = await settlementOf(target, key, { task: given as TaskInput });
  const { run, result } = settlement as Extract<typeof settlement, { result: unknown }>;
  if (!result.stored) return result;
  return target.link.race([(signal) => patiently(() => wholeResult({ ...target, run, signal }, result), signal)]);
}

export async function ask(root: Target, options: AskOptions): Promise<Answer> {
  checkOptions('ask', options, ['prompt', 'name', 'kind', 'url', 'data', 'timeoutMs', 'key']);
  const { key, ...given } = accepted(parseAsJson('ask', options, (json) => parseVerb('ask', json)));
  return ((await settlementOf(root, key, { ask: given })) as Extract<Settlement, { answer: unknown }>).answer;
}
