// A tape holds all that one handle's core was given. Played to any core, it shows what that core decides.
import { createHash } from 'node:crypto';
import type * as today from '../../workflows/core/index.ts';

export type Core = typeof today;

export type Cue =
  | ['createRoot', ...Parameters<Core['createRoot']>]
  | ['createHandle', ...Parameters<Core['createHandle']>]
  | ['step', event: Parameters<Core['step']>[1], now: number]
  | ['verb', name: Parameters<Core['verb']>[1], input: unknown, now: number]
  /** The shell took this many effects, or with null all of them. */
  | ['take', count: number | null]
  | ['carry'];

/** Each cue as JSON, since a core may keep and change the objects that it is given. */
export type Tape = string[];

const byKey = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);

function canonical(value: unknown): string {
  return JSON.stringify(value, (_, part) =>
    part && typeof part === 'object' && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(byKey))
      : part,
  );
}

/** The rest of a job is the record's own business, and reaches no command. */
function commandOf(effect: any): unknown {
  if (effect.type !== 'startJob') return effect;
  const { id, name, input } = effect.job;
  return { ...effect, job: { id, name, input } };
}

/** All that reaches Temporal: effects with their payloads, timers, replies and the workflow's end. */
export function* decisionsOf(core: Core, tape: Tape, onTake?: (record: any) => void): Generator<string> {
  let h: any;
  let unanswered: { reply?: unknown }[] = [];
  for (const line of tape) {
    const cue: Cue = JSON.parse(line);
    const [kind, ...args] = cue;
    if (kind === 'createRoot' || kind === 'createHandle') h = (core[kind] as any)(...args);
    if (cue[0] === 'step') core.step(h, cue[1], cue[2]);
    if (cue[0] === 'verb') unanswered.push(core.verb(h, cue[1], cue[2], cue[3]));
    if (cue[0] === 'carry') [h, unanswered] = [JSON.parse(JSON.stringify(h)), []];
    if (cue[0] === 'take') {
      onTake?.(h);
      let taken = 0;
      for (const effect of core.effects(h)) {
        yield canonical(commandOf(effect));
        if (++taken === cue[1]) break;
      }
      yield canonical({ timer: core.nextTimer(h), finished: core.isFinished(h) });
    }
    for (const { reply } of unanswered) if (reply) yield canonical({ reply });
    unanswered = unanswered.filter(({ reply }) => !reply);
  }
}

/** `tapes` are those of one tree. */
export function digestOf(core: Core, tapes: Tape[]): string {
  const hash = createHash('sha256');
  for (const tape of tapes) for (const decision of decisionsOf(core, tape)) hash.update(decision);
  return hash.digest('hex').slice(0, 12);
}
