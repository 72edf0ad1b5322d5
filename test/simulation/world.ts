// The clock, the dice and the workflows of one simulated tree.
import type { HandleRecord } from '../../workflows/core/record/record.ts';
import type { WireEvent } from '../../workflows/protocol/events.ts';
import type { Scope } from '../../workflows/protocol/jobs.ts';
import type { Machine } from './machine.ts';
import type { Scenario } from './scenario.ts';
import type { Counted, Spent } from './spend.ts';

const MAX_HAPPENINGS = 30_000;

export class Violation extends Error {
  readonly check: string;

  constructor(check: string, detail: string) {
    super(`${check}: ${detail}`);
    this.check = check;
  }
}

/** One handle's workflow, with what really happened in it. The checks hold the record against this. */
export class Workflow {
  readonly machine: Machine;
  readonly parent: Workflow | null;
  readonly children: Workflow[] = [];
  /** Itself, then its ancestors. */
  readonly chain: Workflow[];
  ended: false | 'finished' | 'terminated' = false;
  run = 1;
  sends = 0;
  /** The children that this run started and that it has not heard the end of. */
  watching = 0;
  draining = false;
  timerAt: number | null = null;
  onEnd: (() => void)[] = [];
  jobs = new Map<number, { name: string; spent: Spent; start(scope: Scope): void; cancel(): void }>();

  /** By the subtree. A model call counts from its start, at what it is going to cost. */
  tokens = 0;
  nanoUsd = 0;
  toolCalls = 0;
  /** The same without estimates and charges, call by call. */
  calls: Counted[] = [];
  lastAnswerIn = 0;
  /** The ids of the calls that have been in the background, and of each notice that has reached the store. */
  detached = new Set<string>();
  noticed: string[] = [];
  wasSteered = false;
  /** The store's settlements, by key and by name. A `settle` job that fails may not have added to them. */
  memory = new Map<string, any>();
  hasLostMemory = false;
  unsettled = new Set<string>();
  /** Engine 1 has had a part in counting the subtree's usage, and knows no money. */
  unpriced = false;
  /** Part of the subtree's usage could not be found out, so its total is an estimate. */
  estimated = false;
  ownCalls = { wanted: 0, run: 0 };
  results = new Map<number, string>();
  limitsAtTurn = new Map<number, (number | undefined)[]>();
  replies: { verb: string; key: string; hear(reply: any): void }[] = [];
  promisedTurn = 0;
  waiters = new Set<string>();
  /** Accepted prompts and posts that have not reached the transcript. */
  unread = new Set<string>();
  /** The prompts that came with a context, until a turn has them. */
  awaitedFields = new Set<string>();

  constructor(machine: Machine, parent: Workflow | null) {
    this.machine = machine;
    this.parent = parent;
    this.chain = [this, ...(parent?.chain ?? [])];
    parent?.children.push(this);
  }

  get h(): HandleRecord {
    return this.machine.h;
  }

  get orphaned(): boolean {
    return this.chain.some(({ ended }) => ended === 'terminated');
  }
}

export class World {
  readonly scenario: Scenario;
  readonly log?: (line: string) => void;
  readonly tally: Record<string, number>;
  readonly workflows = new Map<string, Workflow>();
  now = 1_000_000;
  appetite: number;
  /** The most that any call has needed at the least. */
  readonly mostNeeded = { tokens: 1, nanoUsd: 1 };
  /** Every call that has run and every request whose answer was accepted. */
  readonly done = new Set<string>();
  /** How many calls each transcript entry makes. */
  readonly entries = new Map<string, number>();
  /** The event log, by key. */
  readonly events = new Map<string, WireEvent>();
  private readonly agenda: { at: number; happen(): void }[] = [];
  private dice: number;
  private happenings = 0;
  private names = 0;

  constructor(scenario: Scenario, tally: Record<string, number>, log?: (line: string) => void) {
    this.scenario = scenario;
    this.tally = tally;
    this.log = log;
    this.dice = scenario.dice;
    this.appetite = scenario.appetite;
  }

  get root(): Workflow {
    return this.workflows.get('root')!;
  }

  get live(): Workflow[] {
    return [...this.workflows.values()].filter(({ ended }) => !ended);
  }

  /** Notes that something came about, so that a test can tell that the trees reach it. */
  count(what: string): void {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }

  name(prefix: string): string {
    return `${prefix}-${++this.names}.`;
  }

  random(): number {
    this.dice = (this.dice * 1_664_525 + 1_013_904_223) % 2 ** 32;
    return this.dice / 2 ** 32;
  }

  chance(odds: number): boolean {
    return this.random() < odds;
  }

  upTo(max: number): number {
    return (this.random() * (max + 1)) | 0;
  }

  pick<T>(list: readonly T[]): T {
    return list[this.upTo(list.length - 1)];
  }

  after(ms: number, happen: () => void): void {
    const at = this.now + ms;
    let index = this.agenda.length;
    while (index > 0 && this.agenda[index - 1].at <= at) index--;
    this.agenda.splice(index, 0, { at, happen });
  }

  /** After the time that a message takes. A few take far longer, and are overtaken. */
  soon(happen: () => void): void {
    this.after(this.upTo(this.scenario.delayMs * (this.chance(0.05) ? 20 : 1)), happen);
  }

  /** Nothing is on its way but timers. */
  get quiet(): boolean {
    return this.agenda.length === 0;
  }

  /** Lets the next thing happen, and returns false if there is none. */
  tick(fire: (workflow: Workflow) => void): boolean {
    if (++this.happenings > MAX_HAPPENINGS) throw new Violation('livelock', 'the tree does not come to rest');
    let first: Workflow | undefined;
    for (const each of this.workflows.values()) {
      if (!each.ended && each.timerAt !== null && (!first || each.timerAt < first.timerAt!)) first = each;
    }
    const next = this.agenda.at(-1);
    if (first && (!next || first.timerAt! < next.at)) {
      if (first.timerAt! > this.now) this.now = first.timerAt!;
      first.timerAt = null;
      fire(first);
    } else if (next) {
      this.now = next.at;
      this.agenda.pop()!.happen();
    }
    return !!(first ?? next);
  }
}
