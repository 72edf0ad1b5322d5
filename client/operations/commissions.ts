// `task` and `ask`. However many a process waits for on one handle, it sends them in batches and reads one feed.
import { randomUUID } from 'node:crypto';
import { failedResult } from '../../workflows/protocol/blanks.ts';
import { Caller, type Order } from '../../workflows/protocol/caller.ts';
import type { Settled, SettledFeed, Settlement, TaskInput } from '../../workflows/protocol/commissions.ts';
import type { Answer, AskOptions, Result } from '../../workflows/protocol/types.ts';
import { parseVerb } from '../../workflows/protocol/verbs.ts';
import { accepted, refusal } from '../errors.ts';
import { backOff, Bell, race, sleep, type Task } from '../transport/async.ts';
import { follow, isOpen } from '../transport/history.ts';
import type { Link } from '../transport/link.ts';
import { query } from '../transport/query.ts';
import { type Target, workflowOf } from '../transport/target.ts';
import { runErrand, wholeResult } from './errands.ts';
import { checkOptions, parseAsJson } from './input.ts';
import { inspect, type Located } from './survey.ts';
import { send } from './verbs.ts';
import { patiently } from './wait.ts';

/** Between two looks at the feed. The more are waited for, the less it matters when each is heard of. */
const PAUSE_MS = { least: 10, forEach: 5, most: 500 };
const LONGEST_RECHECK_MS = 10_000;

/** What one process waits for on one handle. */
class Line {
  readonly caller = new Caller();
  readonly bell = new Bell();
  /** The tree that has been heard from. */
  run = '';
  cursor: number | undefined;
  /** Once the handle has taken something, a server or a worker that is away is waited for. */
  hasBegun = false;

  constructor(readonly target: Target) {}

  async #sendAll(signal: AbortSignal): Promise<void> {
    for (let next = this.caller.take(); next; next = this.caller.take()) {
      const input = { key: randomUUID(), ...next.input };
      const deliver = (): ReturnType<typeof send> => send(this.target, next.verb, input);
      const reply = await (this.hasBegun ? patiently(deliver, signal) : deliver());
      this.hasBegun = true;
      if (!reply.ok) for (const key of next.keys) this.caller.settle({ key, refused: reply });
    }
  }

  async #readStore(signal: AbortSignal): Promise<void> {
    const { target, run, caller } = this;
    for (let hasMore = true; hasMore && caller.sentKeys.length > 0;) {
      const chore = { kind: 'settled', handle: target.handle, keys: caller.sentKeys } as const;
      const { value } = await patiently(() => runErrand({ ...target, run, signal }, chore), signal);
      hasMore = (value as Settled[]).filter((settled) => caller.settle(settled)).length > 0;
    }
  }

  async #look(signal: AbortSignal): Promise<void> {
    const { target, caller } = this;
    const read = (): Promise<Located & { answer: SettledFeed | null }> =>
      inspect(target, (inner) => query(target, 'settled', { cursor: this.cursor }, inner), signal);
    const { answer: feed, description } = await patiently(read, signal);
    const isSameTree = !!feed && feed.run === (this.run ||= feed.run);
    for (const settled of isSameTree ? feed.settled : []) caller.settle(settled);
    this.cursor = feed?.cursor;
    const hasEnded = !isSameTree || !isOpen(description);
    if (this.run && (hasEnded || feed?.hasGap)) await this.#readStore(signal);
    if (hasEnded)
      caller.abandon({
        ...failedResult(target, 0, 'error', `${target.handle} has closed`),
        status: 'closed',
      } as Result);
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
        if (!caller.isEmpty) await this.#look(inner);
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
  const settling = line.caller.add(key ?? randomUUID(), order);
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
