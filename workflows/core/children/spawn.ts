// How a child comes to be, by the `spawn` verb or a `task` call, and how it gets a slot.
import type { Delegation, JobOutcome } from '../../protocol/jobs.ts';
import { DEFAULTS, LIMITS, WINDOWS } from '../../protocol/limits.ts';
import type { Stop, Task } from '../../protocol/messages.ts';
import { childIdOf, pathOf, ROOT, workflowIdOf } from '../../protocol/names.ts';
import { jsonBytes, utf8Bytes } from '../../protocol/text.ts';
import type { Budget, Context } from '../../protocol/types.ts';
import { RESOURCES } from '../../protocol/usage.ts';
import type { Refused, VerbInputs } from '../../protocol/verbs.ts';
import { addShares } from '../budget/leases.ts';
import { ceilingOf, describeStop, exhausted } from '../budget/limits.ts';
import { isLimited } from '../budget/pools.ts';
import { addJob, childOf, closedRefusal, confirmNextReport, holdsSlot, isConfirmed, next } from '../record/access.ts';
import { callIdOf, moveCall } from '../record/calls.ts';
import { remove, sum } from '../record/lists.ts';
import type { Child, HandleRecord, Launch, VerbRecord } from '../record/record.ts';
import { tell, verbById } from '../record/replies.ts';
import { blankChild } from './children.ts';

type SpawnRefused = Refused & { stop?: Stop };

function stopped(stop: Stop): SpawnRefused {
  return { ok: false, error: describeStop(stop), limit: stop.limit, stop };
}

export function checkSpawn(h: HandleRecord, agent: string, spent: Stop | undefined): SpawnRefused | null {
  if (h.closing) return closedRefusal(h);
  const depthLimit = h.depthLimit ?? { limit: 'maxDepth', max: DEFAULTS.maxDepth, owner: ROOT };
  if (pathOf(h.id).length >= depthLimit.max) return stopped(depthLimit);
  const { maxChildren = Infinity } = h.budget;
  if (h.counters.child >= maxChildren) return stopped({ limit: 'maxChildren', max: maxChildren, owner: h.id });
  if (spent) return stopped(spent);
  if (utf8Bytes(workflowIdOf(h.tree, childIdOf(h.id, agent, h.counters.child + 1))) > LIMITS.workflowIdBytes) {
    const error = `the child's workflow id would be over ${LIMITS.workflowIdBytes} bytes (workflowIdBytes); use shorter names`;
    return { ok: false, error, limit: 'workflowIdBytes' };
  }
  return null;
}

export function modeOf(task: Pick<Task, 'key'> | null): Child['mode'] {
  if (!task) return 'spawned';
  return task.key === undefined ? 'relayed' : 'delegated';
}

/** The later budget wins, limit by limit. */
function laidOver(budgets: Budget[]): Budget {
  return budgets.reduce((under, over) => ({
    ...under,
    ...over,
    ...(under.perTurn && { perTurn: { ...under.perTurn, ...over.perTurn } }),
  }));
}

export function addChild(h: HandleRecord, number: number, launch: Launch): Child {
  const { spec, task } = launch;
  const account = { granted: 0, returned: 0, recalled: false, answered: 0, claimed: 0 };
  const child: Child = {
    ...blankChild(number, spec.name, modeOf(task)),
    taskKey: task?.key,
    stage: spec.hooks.includes('onSpawn') ? 'hook' : 'due',
    launch: { ...launch, budget: laidOver([spec.budget, h.childBudget, launch.budget]) },
    busy: task !== null,
    // A task's start carries its first slot.
    slot: { wanted: task ? 1 : null, granted: 0 },
    accounts: Object.fromEntries(RESOURCES.filter((each) => isLimited(h, each)).map((each) => [each, { ...account }])),
  };
  h.children.push(child);
  if (child.stage === 'hook') addJob(h, 'onSpawn', null, { kind: 'child', id: number });
  return child;
}

function heldContextBytes(h: HandleRecord): number {
  const held = [...h.spawns.map(({ input }) => input.context), ...h.children.map(({ launch }) => launch?.context)];
  return sum(held, (context) => (context ? jsonBytes(context) : 0));
}

export function refuseChildContext(h: HandleRecord, verb: string, context: Context | undefined): Refused | null {
  if (!context || jsonBytes({ ...h.context, ...context }) <= LIMITS.contextBytes) return null;
  const error = `${verb}: with the inherited fields, context is over ${LIMITS.contextBytes} bytes (contextBytes)`;
  return { ok: false, error, limit: 'contextBytes' };
}

export function requestSpawn(h: HandleRecord, record: VerbRecord, input: VerbInputs['spawn']): Refused | null {
  const unfit = refuseChildContext(h, 'spawn', input.context);
  if (unfit) return unfit;
  if (h.children.length + h.spawns.length >= LIMITS.liveChildren) {
    const error = `${h.id} has ${LIMITS.liveChildren} open children (liveChildren); close some first`;
    return { ok: false, error, limit: 'liveChildren' };
  }
  if (input.context && heldContextBytes(h) + jsonBytes(input.context) > WINDOWS.heldContextBytes) {
    const error = `${h.id} holds too much context for children that have not started yet (heldContextBytes); spawn this one again later`;
    return { ok: false, error, limit: 'heldContextBytes' };
  }
  const hasCeiling = h.parent && (RESOURCES.some((each) => isLimited(h, each)) || ceilingOf(h).holdAt !== null);
  h.spawns.push({ verb: record.id, input, spec: null, report: hasCeiling ? confirmNextReport(h) : 0 });
  addJob(h, 'define', { agent: input.agent }, { kind: 'verb', id: record.id });
  return null;
}

export function hearDefinition(h: HandleRecord, verb: number, found: JobOutcome<'define'>): void {
  const spawn = h.spawns.find((each) => each.verb === verb);
  if (!spawn) return;
  if ('spec' in found) {
    spawn.spec = found.spec;
  } else {
    remove(h.spawns, spawn);
    tell(h, verbById(h, verb), { ok: false, error: found.error });
  }
}

/** Spawns are decided in the order that they came, so that children are numbered in that order. */
export function advanceSpawns(h: HandleRecord): void {
  for (let first = h.spawns[0]; first?.spec && isConfirmed(h, first.report); first = h.spawns[0]) {
    h.spawns.shift();
    const { spec, input } = first;
    const record = verbById(h, first.verb);
    const refused = checkSpawn(h, spec.name, exhausted(h));
    if (refused) {
      tell(h, record, { ok: false, error: refused.error, ...(refused.limit && { limit: refused.limit }) });
      continue;
    }
    const child = addChild(h, next(h, 'child'), {
      spec,
      budget: input.budget ?? {},
      context: input.context,
      ...(input.stored && { history: input.stored }),
      task: null,
    });
    if (record) record.wait = { until: 'spawned', child: child.number };
  }
}

/** The call has been paid for, so a tool-call pool that it emptied does not refuse it. */
export function checkTask(h: HandleRecord, agent: string): SpawnRefused | null {
  const { spent } = ceilingOf(h);
  return checkSpawn(h, agent, spent.tokens ?? spent.nanoUsd);
}

export function queueTask(h: HandleRecord, index: number, task: Delegation): void {
  const child = next(h, 'child');
  moveCall(h, index, { stage: 'queued', task, child });
  h.slotQueue.push(child);
}

export function hasSlot(child: Child): boolean {
  return child.slot.wanted === child.slot.granted;
}

/** A task's workflow starts only once it has a slot, so a wide fan-out costs nothing while it queues. */
export function grantSlots(h: HandleRecord, launchTask: (h: HandleRecord, index: number) => Child | undefined): void {
  if (h.slotQueue.length === 0) return;
  let free = (h.budget.maxConcurrent ?? DEFAULTS.maxConcurrent) - h.children.filter(hasSlot).length;
  for (const number of [...h.slotQueue]) {
    if (free <= 0) return;
    const index = callIdOf(h, number) ?? -1;
    // Unless it is in the background, delegated work is part of this handle's turn, and runs only while that does.
    if (index >= 0 && (!holdsSlot(h) || h.turn?.phase.name !== 'calls')) continue;
    const child = childOf(h, number) ?? launchTask(h, index);
    if (!child) continue;
    remove(h.slotQueue, number);
    child.slot.granted = child.slot.wanted ?? 0;
    child.orderDue = true;
    addShares(h, child);
    free--;
  }
}
