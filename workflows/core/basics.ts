// Small things that every part of the core does with the record.
import type { JobInput, JobName } from '../protocol/jobs.ts';
import { WINDOWS } from '../protocol/limits.ts';
import type { AgentSpec } from '../protocol/messages.ts';
import { childIdOf } from '../protocol/names.ts';
import { preview } from '../protocol/text.ts';
import type { Call, Child, Handle, Job } from './record.ts';

export function next(h: Handle, counter: keyof Handle['counters']): number {
  return ++h.counters[counter];
}

export function keepLast<T>(list: T[], size: number): void {
  list.splice(0, Math.max(0, list.length - size));
}

export function remove<T>(list: T[], item: T): void {
  const index = list.indexOf(item);
  if (index >= 0) list.splice(index, 1);
}

export function sum<T>(list: T[], measure: (item: T) => number): number {
  return list.reduce((total, item) => total + measure(item), 0);
}

export function least(values: (number | null | undefined)[]): number | null {
  const known = values.filter((value) => typeof value === 'number');
  return known.length ? Math.min(...known) : null;
}

export function trace(h: Handle, what: string): void {
  h.trace.push({ at: h.now, line: `${h.id}: ${preview(what, 300)}` });
  keepLast(h.trace, WINDOWS.traceLines);
}

export function hasHook(h: Handle, hook: AgentSpec['hooks'][number]): boolean {
  return h.agent?.hooks.includes(hook) ?? false;
}

/** Entry ids are unique in the tree, so a reference means the same to every handle. */
export function newEntryId(h: Handle): string {
  return `${h.id}#${next(h, 'entry')}`;
}

export function addJob<Name extends JobName>(h: Handle, name: Name, input: JobInput<Name>, owner = 0): void {
  h.jobs.push({ id: next(h, 'job'), name, input, owner, started: false } as Job);
}

export function hasJob(h: Handle, ...names: JobName[]): boolean {
  return h.jobs.some((job) => names.includes(job.name));
}

/** A cancelled job stays in the record until its outcome is known. */
export function cancelJobs(h: Handle, matches: (job: Job) => boolean): void {
  for (const job of h.jobs) if (matches(job)) job.cancel ??= 'due';
}

export function childOf(h: Handle, number: number): Child | undefined {
  return h.children.find((child) => child.number === number);
}

/** For looking up many, as a handle can have a thousand. */
export function childrenByNumber(h: Handle): Map<number, Child> {
  return new Map(h.children.map((child) => [child.number, child]));
}

export function idOf(h: Handle, child: Child): string {
  return childIdOf(h.id, child.agent, child.number);
}

/** The place of the `task` call that a child serves, or -1. */
export function callIndexOf(h: Handle, number: number): number {
  return h.turn?.calls.findIndex((call) => 'child' in call && call.child === number) ?? -1;
}

type Stage<C = Call> = C extends Call ? Omit<C, 'name' | 'preview' | 'round'> : never;

/** Moves a call to another stage, dropping what the old stage held. */
export function moveCall(h: Handle, index: number, stage: Stage): void {
  const calls = h.turn?.calls;
  const call = calls?.[index];
  if (call) calls[index] = { name: call.name, preview: call.preview, round: call.round, ...stage };
}

export function holdsSlot(h: Handle): boolean {
  const ticket = h.turn?.slot ?? null;
  return ticket !== null && (!h.parent || h.parent.order.slot === ticket);
}

export function isBusy(h: Handle): boolean {
  return h.turn !== null || h.children.some((child) => child.busy);
}

/** Asks for the next report to be confirmed by every ancestor, and returns its number. */
export function confirmNextReport(h: Handle): number {
  return h.parent ? (h.parent.confirm = h.parent.seq + 1) : 0;
}

export function isConfirmed(h: Handle, report: number): boolean {
  return !h.parent || h.parent.gone || h.parent.order.confirmed >= report;
}
