// The memory of recent verbs: what each was told, or what its reply still waits for.
import { WINDOWS } from '../../protocol/limits.ts';
import type { Reply } from '../../protocol/types.ts';
import type { Refused, Verb } from '../../protocol/verbs.ts';
import { confirmNextReport, next, trace } from './access.ts';
import { keepLast, remove } from './lists.ts';
import type { HandleRecord, VerbRecord } from './record.ts';

export function findVerb(h: HandleRecord, verb: string, key: string): VerbRecord | undefined {
  return h.verbs.find((record) => record.key === key && record.verb === verb);
}

export function verbById(h: HandleRecord, id: number): VerbRecord | undefined {
  return h.verbs.find((record) => record.id === id);
}

export function openVerb(h: HandleRecord, verb: Verb, source: Pick<VerbRecord, 'key' | 'route'> = {}): VerbRecord {
  const record: VerbRecord = { id: next(h, 'verb'), verb, ...source, wait: { until: 'told' } };
  h.verbs.push(record);
  return record;
}

export function noteRefusal(h: HandleRecord, verb: string, { error, limit }: Refused): void {
  h.refusals.push({ verb, error, ...(limit && { limit }), at: new Date(h.now).toISOString() });
  keepLast(h.refusals, WINDOWS.refusals);
  trace(h, `refused ${verb}: ${error}`);
}

export function tell(h: HandleRecord, record: VerbRecord | undefined, reply: Reply): void {
  if (!record) return;
  delete record.wait;
  record.reply = reply;
  if (!reply.ok) noteRefusal(h, record.verb, reply);
  const routed = h.parent?.answerReplies.find(({ route }) => route === record.route);
  if (routed) routed.reply = reply;

  // The window counts from the reply, so that a verb that waited long is not the first to be forgotten.
  remove(h.verbs, record);
  if (record.key === undefined) return;
  h.verbs.push(record);
  const told = h.verbs.filter((other) => other.reply);
  if (told[0] && told.length > WINDOWS.verbKeys) remove(h.verbs, told[0]);
}

/** Replies once every ancestor has heard of the change. A verb that nobody listens to saves those messages. */
export function tellWhenConfirmed(h: HandleRecord, record: VerbRecord, reply: Reply): void {
  if (record.key === undefined && record.route === undefined) tell(h, record, reply);
  else record.wait = { until: 'confirmed', report: confirmNextReport(h), reply };
}
