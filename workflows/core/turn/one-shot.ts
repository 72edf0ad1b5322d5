// The only turn of a root that `run` started: one `task` call, whose result is the tree's.
import type { JobOutcome } from '../../protocol/jobs.ts';
import { INLINE } from '../../protocol/limits.ts';
import { type TextOrRef, preview } from '../../protocol/text.ts';
import { addJob } from '../record/access.ts';
import { enterPhase } from '../record/phase.ts';
import type { BodyState, HandleRecord } from '../record/record.ts';
import type { Body } from './body.ts';
import { delegate, failCall } from './calls.ts';

type OneShot = Extract<BodyState, { kind: 'oneShot' }>;

export const oneShot: Body = {
  start(h, turn) {
    enterPhase(turn, { name: 'calls' });
    for (const { text: prompt } of turn.drained.splice(0)) {
      turn.calls.push({ name: 'task', preview: preview(prompt.text), round: 0, stage: 'running' });
      addJob(h, 'define', { agent: (h.body as OneShot).agent, prompt }, { kind: 'call', id: 0 });
    }
  },

  afterCalls(h, turn, [result]) {
    const { status, error } =
      result && 'task' in result ? result.task : { status: 'error' as const, error: (h.body as OneShot).refusal };
    return turn.plannedEnding ?? { status, error, stop: turn.relayed?.stop };
  },

  taskOf: () => ({ inlineBytes: INLINE.resultBytes }),
};

export function hearAgentDefinition(h: HandleRecord, prompt: TextOrRef, found: JobOutcome<'define'>): void {
  if ('error' in found) failCall(h, 0, found.error);
  const refusal = 'error' in found ? found.error : delegate(h, 0, { agent: found.spec.name, prompt }, found.spec);
  (h.body as OneShot).refusal = refusal;
}
