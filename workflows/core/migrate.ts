// Brings the record of an earlier engine up to today's. Each step is pure, and takes a record in any state.
import type { JobName, Unsaved } from '../protocol/jobs.ts';
import type { Ending, Lease, WireRequest } from '../protocol/messages.ts';
import type { Extension } from '../protocol/types.ts';
import { type ByResource, byResource, noUsage, totalsOf, wholeUsage } from '../protocol/usage.ts';
import { emptyLog, noBackground, rootBudgets } from './create.ts';
import type {
  Call,
  Child,
  Closing,
  HandleRecord,
  Job,
  Ledger,
  ModelCall,
  ParentLink,
  Phase,
  QueuedClaim,
  Turn,
} from './record/record.ts';

type CallV1 = Call | (Pick<Call, 'name' | 'preview' | 'round'> & { stage: 'asking'; request: WireRequest });

interface TurnV1 extends Omit<Turn, 'phase' | 'plannedEnding' | 'calls'> {
  admission: number | null;
  tokensBefore: number;
  started: boolean;
  model: (ModelCall & { notBefore: number; reserved: number | null }) | null;
  calls: CallV1[];
  unsaved: Unsaved[];
  doom: Ending | null;
  ending: (Ending & { refused?: true; booksClosed?: true }) | null;
}

interface ChildV1 extends Omit<Child, 'mode' | 'accounts'> {
  accounts: ByResource<Lease & { returned: number; asked: number }>;
}

type Changed = 'version' | 'counters' | 'turn' | 'jobs' | 'ledgers' | 'appeals' | 'parent' | 'children' | 'offers';
type Added =
  | 'body'
  | 'log'
  | 'childBudget'
  | 'poolAtSpawn'
  | 'unsaved'
  | 'extended'
  | 'usageAtTurn'
  | 'usageAtWake'
  | keyof ReturnType<typeof noBackground>;

interface RecordV1 extends Omit<HandleRecord, Changed | Added | 'closing'> {
  version: 1;
  oneShot: { refusal?: string } | null;
  counters: Omit<HandleRecord['counters'], 'claim' | 'call'> & { ask: number };
  turn: TurnV1 | null;
  jobs: (Omit<Job, 'owner'> & { owner: number })[];
  carve: number | null;
  ledgers: ByResource<{ queue: QueuedClaim[]; ask: Ledger['claim']; returned: number }>;
  appeals: Record<string, 'asked' | 'stop' | WireRequest>;
  parent: (Omit<ParentLink, 'answerReplies'> & { verdicts: ParentLink['answerReplies'] }) | null;
  children: ChildV1[];
  offers: Record<string, 'asked' | 'passed'>;
  closing: Omit<Closing, 'reason'> | null;
}

export type AnyRecord = RecordV1 | HandleRecord;

function mapValues<T, U>(object: Record<string, T>, map: (value: T) => U): Record<string, U> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));
}

function phaseFrom({ admission, started, model, ending }: TurnV1): Phase {
  if (ending) {
    const { refused, booksClosed, ...rest } = ending;
    const from = refused ? 'refused' : admission !== null ? 'admitting' : started ? 'working' : 'queued';
    return { name: booksClosed ? 'saving' : 'stopping', ending: rest, from };
  }
  if (admission !== null) return { name: 'admitting', report: admission };
  if (!model) return { name: started ? 'calls' : 'queued' };
  const { entry, attempt, notBefore, reserved } = model;
  return reserved === null ? { name: 'modelDue', entry, attempt, notBefore } : { name: 'modelRunning', entry, attempt };
}

function turnFrom(turn: TurnV1): Turn {
  const { admission, started, model, ending, doom, calls, unsaved, tokensBefore, ...kept } = turn;
  return {
    ...kept,
    phase: phaseFrom(turn),
    plannedEnding: doom,
    calls: calls.map((call) => (call.stage === 'asking' ? { ...call, stage: 'suspended' } : call)),
  };
}

function jobFrom({ owner: id, ...job }: RecordV1['jobs'][number]): Job {
  // Verbs count from 1, so the `define` of 0 is that of a one-shot tree's call.
  const kinds = { tool: 'call', review: 'call', onSpawn: 'child', salvage: 'child', define: id ? 'verb' : 'call' };
  const kind = (kinds as Partial<Record<JobName, string>>)[job.name];
  return { ...job, ...(kind && { owner: { kind, id } }) } as Job;
}

function childFrom(child: ChildV1, turn: TurnV1 | null): Child {
  const servesCall = turn?.calls.some((call) => 'child' in call && call.child === child.number);
  return {
    ...child,
    usage: wholeUsage(child.usage),
    mode: child.taskKey !== undefined ? 'delegated' : servesCall ? 'relayed' : 'spawned',
    accounts: mapValues(child.accounts, ({ tight, asked, ...kept }) => ({ ...kept, recalled: tight, claimed: asked })),
  };
}

/** Only the trace noted them. One that it has dropped counts as part of the limit first given. */
function extensionsIn(trace: HandleRecord['trace']): Extension {
  const extended: Record<string, number> = {};
  for (const { line } of trace) {
    const [, limit, amount] = /^\S+ (max\w+) extended by (\d+)$/.exec(line) ?? [];
    if (limit) extended[limit] = (extended[limit] ?? 0) + Number(amount);
  }
  return extended;
}

function fromVersion1({ oneShot, carve, ...old }: RecordV1): HandleRecord {
  const { ask, ...counters } = old.counters;
  const parentFrom = ({ verdicts, ...kept }: NonNullable<RecordV1['parent']>): ParentLink => ({
    ...kept,
    answerReplies: verdicts,
  });
  return {
    ...old,
    version: 2,
    // Its turn has started, so the agent's name is no longer needed.
    body: oneShot ? { kind: 'oneShot', agent: '', ...oneShot } : old.agent && { kind: 'agent' },
    counters: { ...counters, claim: ask, call: 0 },
    ...noBackground(),
    usageAtWake: totalsOf(noUsage()),
    turn: old.turn && turnFrom(old.turn),
    jobs: old.jobs.map(jobFrom),
    log: emptyLog(counters.turn - Number(old.turn?.started === false)),
    ...(old.parent ? { childBudget: {} } : rootBudgets(old.budget, oneShot !== null)),
    poolAtSpawn: carve,
    usage: wholeUsage(old.usage),
    usageAtTurn: { ...totalsOf(noUsage()), tokens: old.turn?.tokensBefore ?? 0 },
    unsaved: old.turn?.unsaved ?? [],
    extended: extensionsIn(old.trace),
    closing: old.closing && { ...old.closing, reason: 'unknown' },
    ledgers: byResource((resource) => {
      const { ask: claim, ...kept } = old.ledgers[resource] ?? { queue: [], ask: null, returned: 0 };
      return { ...kept, claim, reserved: (resource === 'tokens' && old.turn?.model?.reserved) || 0 };
    }),
    appeals: mapValues(old.appeals, (appeal) => (appeal === 'asked' ? 'deciding' : appeal)),
    parent: old.parent && parentFrom(old.parent),
    children: old.children.map((child) => childFrom(child, old.turn)),
    offers: mapValues(old.offers, (offer) => (offer === 'asked' ? 'offered' : offer)),
  };
}

export function migrate(record: AnyRecord): HandleRecord {
  return record.version === 1 ? fromVersion1(record) : record;
}
