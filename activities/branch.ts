// Finds the place in a transcript that a wake with `before` goes on from.
import { cutBefore } from '../transcripts/pages.ts';
import type { StepEntry } from '../transcripts/entries.ts';
import type { JobInput, JobOutcome, Scope } from '../workflows/protocol/jobs.ts';
import type { Host } from './host.ts';

export async function runBranch(
  { conversations }: Host,
  scope: Scope,
  { entry, before, ...end }: JobInput<'branch'>,
): Promise<JobOutcome<'branch'>> {
  const store = conversations.storeOf(scope);
  const cut = await cutBefore(store, scope.handle, end, before);
  if ('error' in cut) return cut;
  // The messages that share the step stay, so they get an entry of their own.
  const isMidStep = cut.step.before.length > 0;
  if (isMidStep) await store.put<StepEntry>(entry, cut.step, cut.prev);
  const head = isMidStep ? entry : cut.prev;
  const { size, unmeasured } = await conversations.load(scope, head);
  return { head, size: size + unmeasured };
}
