// Small things that every part of the core does with the record.
import type { JobInput, JobName } from '../../protocol/jobs.ts';
import { WINDOWS } from '../../protocol/limits.ts';
import type { AgentSpec, Ending } from '../../protocol/messages.ts';
import { childIdOf, RESET_ERROR } from '../../protocol/names.ts';
import { preview } from '../../protocol/text.ts';
import type { Refused } from '../../protocol/verbs.ts';
import { keepLast } from './lists.ts';
import type { Child, HandleRecord, Job, Owner } from './record.ts';

export function next(h: HandleRecord, counter: keyof HandleRecord['counters']): number {
  return ++h.counters[counter];
}

export function trace(h: HandleRecord, what: string): void {
  h.trace.push({ at: h.now, line: `${h.id}: ${preview(what, 300)}` });
  keepLast(h.trace, WINDOWS.traceLines);
}

export function hasHook(h: HandleRecord, hook: AgentSpec['hooks'][number]): boolean {
  return h.agent?.hooks.includes(hook) ?? false;
}

/** Entry ids are unique in the tree, so a reference means the same to every handle. */
export function newEntryId(h: HandleRecord): string {
  return `${h.id}#${next(h, 'entry')}`;
}

export function addJob<Name extends JobName>(h: HandleRecord, name: Name, input: JobInput<Name>, owner?: Owner): void {
  h.jobs.push({ id: next(h, 'job'), name, input, owner, started: false } as Job);
}

export function hasJob(h: HandleRecord, ...names: JobName[]): boolean {
  return h.jobs.some((job) => names.includes(job.name));
}

export function cancelJobs(h: HandleRecord, matches: (job: Job) => boolean): void {
  for (const job of h.jobs) if (matches(job)) job.cancel ??= 'due';
}

export function childOf(h: HandleRecord, number: number): Child | undefined {
  return h.children.find((child) => child.number === number);
}

export function childOfJob(h: HandleRecord, { owner }: Job): Child | undefined {
  return owner?.kind === 'child' ? childOf(h, owner.id) : undefined;
}

/** For looking up many, as a handle can have a thousand. */
export function childrenByNumber(h: HandleRecord): Map<number, Child> {
  return new Map(h.children.map((child) => [child.number, child]));
}

export function idOf(h: HandleRecord, child: Child): string {
  return childIdOf(h.id, child.agent, child.number);
}

export function holdsSlot(h: HandleRecord): boolean {
  const ticket = h.turn?.slot ?? null;
  return ticket !== null && (!h.parent || h.parent.order.slot === ticket);
}

/** It closes when its first turn has ended. */
export function isSingleTurn(h: HandleRecord): boolean {
  return (h.task !== null && !h.task.stays) || h.body?.kind === 'oneShot';
}

export function isBusy(h: HandleRecord): boolean {
  const { arrived, lookingUp, queued } = h.commissions;
  const hasOwnWork = h.turn !== null || h.background.length + arrived.length + lookingUp.length + queued.length > 0;
  return hasOwnWork || h.children.some((child) => child.busy || !!child.kept?.sends.length);
}

/** Asks for the next report to be confirmed by every ancestor, and returns its number. */
export function confirmNextReport(h: HandleRecord): number {
  return h.parent ? (h.parent.confirm = h.parent.seq + 1) : 0;
}

export function isConfirmed(h: HandleRecord, report: number): boolean {
  return !h.parent || h.parent.gone || h.parent.order.confirmed >= report;
}

/** The handle has closed, and everyone who has to know does. */
export function isClosedForGood(h: HandleRecord): boolean {
  const { parent } = h;
  if (h.state !== 'closed') return false;
  if (!parent || parent.gone) return true;
  return parent.delivered >= (parent.lastReport ?? Infinity) && isConfirmed(h, parent.confirm);
}

export function closedEnding({ closing }: HandleRecord): Ending {
  if (closing?.reason === 'reset') return { status: 'error', error: RESET_ERROR };
  return { status: 'closed', error: 'the handle was closed' };
}

export function closedRefusal({ id, closing }: HandleRecord): Refused {
  return { ok: false, error: `${id} is closed${closing?.reason === 'reset' ? `: ${RESET_ERROR}` : ''}` };
}
