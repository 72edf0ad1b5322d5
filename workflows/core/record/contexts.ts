// A wake can change the handle's context while work goes on in the background. That work keeps the one that it had.
import type { Context } from '../../protocol/types.ts';
import { callIdOf } from './calls.ts';
import type { Child, HandleRecord } from './record.ts';

/** The context that a call began with. */
export function contextOfCall(h: HandleRecord, id = 0): Context {
  return (id < 0 && h.earlierContexts.find(({ throughCall }) => -id <= throughCall)?.context) || h.context;
}

/** The context that a child is to start with. */
export function contextOfChild(h: HandleRecord, { number, launch }: Child): Context {
  const call = h.earlierContexts.length > 0 ? (launch?.call ?? callIdOf(h, number)) : undefined;
  return { ...contextOfCall(h, call), ...launch?.context };
}

function callsNeedingContext(h: HandleRecord): number[] {
  return [...h.background.map(({ away }) => away.id), ...h.children.flatMap(({ launch }) => launch?.call ?? [])];
}

export function dropUnusedContexts(h: HandleRecord): void {
  if (h.earlierContexts.length === 0) return;
  const inUse = new Set(callsNeedingContext(h).map((id) => contextOfCall(h, id)));
  h.earlierContexts = h.earlierContexts.filter(({ context }) => inUse.has(context));
}

export function changeContext(h: HandleRecord, fields: Context): void {
  const covered = h.earlierContexts.at(-1)?.throughCall ?? 0;
  if (callsNeedingContext(h).some((id) => -id > covered))
    h.earlierContexts.push({ throughCall: h.counters.call, context: h.context });
  h.context = { ...h.context, ...fields };
}
