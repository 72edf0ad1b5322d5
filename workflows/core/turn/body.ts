import type { CallResult } from '../../protocol/jobs.ts';
import type { Ending, Task } from '../../protocol/messages.ts';
import type { HandleRecord, Turn } from '../record/record.ts';

/**
 * What a handle's turns do. The handle does the rest, the same for every body: admission, slots, budgets, running calls,
 * waiting for answers, stopping and results.
 */
export interface Body {
  /** The turn has its slot, and has drained the inbox. */
  start(h: HandleRecord, turn: Turn): void;
  /** Every call has its result. Enters the next phase, or returns how the turn ends. */
  afterCalls(h: HandleRecord, turn: Turn, results: CallResult[]): Ending | null;
  /** What the child that serves this call is told of it. */
  taskOf(turn: Turn, index: number): Omit<Task, 'prompt'>;
  /** Work has stopped. The result stands once any `save` job that this adds is done. */
  save?(h: HandleRecord, turn: Turn, ending: Ending): void;
}
