// Stores what an aborted attempt had written, as a reply of text alone.
import type { StepEntry } from '../../transcripts/entries.ts';
import { hiddenRow, shownText } from '../../transcripts/events/rows.ts';
import { EVENT_KEY } from '../../workflows/protocol/events.ts';
import type { JobInput, JobOutcome, Scope } from '../../workflows/protocol/jobs.ts';
import { textOrRef } from '../../workflows/protocol/text.ts';
import type { Host } from '../host.ts';
import type { RunningJob } from '../running-activity.ts';

export async function keepPartial(
  { conversations }: Host,
  scope: Scope,
  { entry, attemptId, head, unsaved, text: given, inlineBytes }: JobInput<'partial'>,
  { log }: RunningJob,
): Promise<JobOutcome<'partial'>> {
  const store = conversations.storeOf(scope);
  const { events } = conversations.store;
  async function endLostAttempt(): Promise<string> {
    // Its worker may yet be writing.
    await events.append([hiddenRow(store.scope, scope.handle, EVENT_KEY.attemptEnd(attemptId))], []);
    log.foldAfterwards(attemptId);
    return shownText(events, store.scope, attemptId);
  }
  const shown = await (given ? store.fullText(given) : endLostAttempt());
  // Providers refuse a reply of white space.
  if (!shown.trim()) return {};
  const text = shown.toWellFormed();
  const now = Date.now();
  const step: StepEntry = {
    before: unsaved,
    askedAt: now,
    repliedAt: now,
    reply: { role: 'assistant', content: [{ type: 'text', text }] },
    isPartial: true,
    stretch: scope.log && { turn: scope.log.turn, steers: scope.log.steers },
  };
  await store.put(entry, step, head);
  log.moveTo({ head: entry, unsaved: [] }, 'after');
  return { text: textOrRef(text, entry, inlineBytes) };
}
