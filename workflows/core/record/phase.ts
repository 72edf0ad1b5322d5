// Reading and changing a turn's phase.
import type { Ending } from '../../protocol/messages.ts';
import type { EndPhase, Phase, Turn } from './record.ts';

/** Nothing leads out of `stopping` but the turn's end, whatever a job that was in flight comes back with. */
export function enterPhase(turn: Turn, phase: Phase): void {
  if (!endingOf(turn)) turn.phase = phase;
}

export function endingOf({ phase }: Turn): Ending | null {
  return 'ending' in phase ? phase.ending : null;
}

function reached({ phase }: Turn): Phase['name'] | EndPhase['from'] {
  return 'from' in phase ? phase.from : phase.name;
}

export function isAdmitted(turn: Turn): boolean {
  return reached(turn) !== 'admitting' && reached(turn) !== 'refused';
}

export function hasStarted(turn: Turn): boolean {
  return isAdmitted(turn) && reached(turn) !== 'queued';
}

export function isWorking(turn: Turn): boolean {
  return hasStarted(turn) && !endingOf(turn);
}
