// The verbs `task` and `ask`. A caller that signals reads no Reply, so a refusal is announced as a settlement too.
import { ROOT } from '../../protocol/names.ts';
import type { Reply } from '../../protocol/types.ts';
import type { Refused, VerbInputs } from '../../protocol/verbs.ts';
import { refuseChildContext } from '../children/spawn.ts';
import { closedEnding, closedRefusal, newEntryId } from '../record/access.ts';
import type { HandleRecord, VerbRecord } from '../record/record.ts';
import { announce, endedBy, finish, receiptOf } from './commissions.ts';

export function takeTasks(h: HandleRecord, record: VerbRecord, given: VerbInputs['task']): Reply | null {
  const { replyTo, replySignal, ...input } = given;
  const isBatch = 'tasks' in input;
  const tasks = isBatch ? input.tasks : [{ ...input, key: record.key ?? `task-${record.id}` }];
  // The reply to a batch says only that it has arrived. That to one task waits until its agent is known to exist.
  let reply: Reply | null = isBatch ? receiptOf(h) : null;
  for (const { key, ...task } of tasks) {
    const requester = { key, replyTo, replySignal };
    const refused = refuseChildContext(h, 'task', task.context);
    if (h.closing) {
      if (replyTo) announce(h, [requester], endedBy(h, closedEnding(h)));
    } else if (refused) {
      finish(h, { requesters: [requester] }, { refused });
      reply ??= refused;
    } else {
      const arrival = { key, task, entry: newEntryId(h) };
      h.commissions.arrived.push({ arrival, requester, verb: isBatch ? undefined : record.id });
    }
  }
  return h.closing ? closedRefusal(h) : reply;
}

export function takeAsk(h: HandleRecord, record: VerbRecord, given: VerbInputs['ask']): Reply | null {
  const { replyTo, replySignal, ...ask } = given;
  const requester = { key: record.key ?? `ask-${record.id}`, replyTo, replySignal };
  if (h.parent) {
    const refused: Refused = { ok: false, error: `ask: only ${ROOT} takes this verb` };
    if (replyTo) announce(h, [requester], { refused });
    return refused;
  }
  if (h.closing) {
    if (replyTo) announce(h, [requester], { answer: { id: '', ok: false, reason: closedEnding(h).error } });
    return closedRefusal(h);
  }
  h.commissions.arrived.push({ arrival: { key: requester.key, ask }, requester, verb: record.id });
  return null;
}
