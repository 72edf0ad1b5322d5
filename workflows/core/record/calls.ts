// Finding a call. Its id is its place in the turn's last reply, or a negative number once it is in the background.
import { EVENT_KEY } from '../../protocol/events.ts';
import type { CallResult } from '../../protocol/jobs.ts';
import { inlineBytesPerCall } from '../../protocol/limits.ts';
import { callRefOf, noteEvent } from './events.ts';
import type { BackgroundCall, Call, Child, HandleRecord, Origin } from './record.ts';

export function callAt(h: HandleRecord, id: number): Call | undefined {
  return id < 0 ? h.background.find(({ away }) => away.id === id) : h.turn?.calls[id];
}

export function allCalls(h: HandleRecord): [id: number, call: Call][] {
  return [...(h.turn?.calls.entries() ?? []), ...h.background.map((call): [number, Call] => [call.away.id, call])];
}

/** The id of the `task` call that a child serves. */
export function callIdOf(h: HandleRecord, child: number): number | undefined {
  const serves = (call: Call): boolean => 'child' in call && call.child === child;
  const index = h.turn?.calls.findIndex(serves) ?? -1;
  return index >= 0 ? index : h.background.find(serves)?.away.id;
}

export function originOf(h: HandleRecord, id: number): Origin {
  const away = callAt(h, id)?.away;
  if (away) return { step: away.step, index: away.index, inlineBytes: away.inlineBytes };
  return { step: h.head ?? '', index: id, inlineBytes: inlineBytesPerCall(h.turn?.calls.length ?? 1) };
}

type Stage<C = Call> = C extends Call ? Omit<C, 'name' | 'preview' | 'round' | 'away'> : never;

/** Moves a call to another stage, dropping what the old stage held. */
export function moveCall(h: HandleRecord, id: number, stage: Exclude<Stage, { stage: 'done' }>): void {
  setStage(h, id, stage);
}

/** `background` is the name under which it goes on. One that `isLogged` has had its event from its activity. */
export function finishCall(
  h: HandleRecord,
  id: number,
  result: CallResult,
  { background, isLogged, isCertain }: { background?: string; isLogged?: true; isCertain?: true } = {},
): void {
  if (h.agent && !isLogged && callAt(h, id)) {
    const call = callRefOf(originOf(h, id));
    const key = background ? EVENT_KEY.call(call, 'away') : EVENT_KEY.callResult(call, callAt(h, id)?.away?.turn);
    noteEvent(h, { type: 'tool-result', key, call, result, background }, { isCertain });
  }
  setStage(h, id, { stage: 'done', result });
}

function setStage(h: HandleRecord, id: number, stage: Stage): void {
  const call = callAt(h, id);
  const calls: Call[] = (id < 0 ? h.background : h.turn?.calls) ?? [];
  if (!call) return;
  const { name, preview, round, away } = call;
  calls[id < 0 ? calls.indexOf(call) : id] = { name, preview, round, ...(away && { away }), ...stage };
}

export const nameOf = ({ agent, number }: Pick<Child, 'agent' | 'number'>): string => `${agent}.${number}`;

/** A kept child that is going to report a result. */
export function isAtWork({ kept, stage }: Child): boolean {
  return !!kept && stage !== 'closed' && (kept.inTurn || kept.sends.length > 0);
}

export interface Work {
  calls: BackgroundCall[];
  children: Child[];
}

/** The background work that is still to send a notice: all of it, or what has one of these ids. */
export function openWork(h: HandleRecord, ids?: string[]): Work {
  return {
    calls: h.background.filter(({ away }) => ids?.includes(away.name) ?? true),
    children: h.children.filter((child) => isAtWork(child) && (ids?.includes(nameOf(child)) ?? true)),
  };
}

export function hasOpenWork(h: HandleRecord, ids?: string[]): boolean {
  const { calls, children } = openWork(h, ids);
  return calls.length + children.length > 0;
}

/** The background work that the turn can do nothing without. */
export function awaitedWork(h: HandleRecord): Work {
  if (h.turn?.phase.name === 'awaiting') return openWork(h);
  const waits = h.turn?.calls.flatMap((call) => (call.stage === 'waiting' ? [call.ids] : [])) ?? [];
  if (waits.length === 0) return { calls: [], children: [] };
  return openWork(h, waits.includes(undefined) ? undefined : waits.flatMap((ids) => ids ?? []));
}
