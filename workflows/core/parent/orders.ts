// What a handle does on its parent's orders.
import type { Order } from '../../protocol/messages.ts';
import type { HandleRecord, ParentLink } from '../record/record.ts';
import { openVerb } from '../record/replies.ts';
import { takeAnswer } from '../requests/answers.ts';
import { endTurn, interrupt } from '../turn/stop.ts';
import { beginClosing } from '../verbs/closing.ts';

export function hearOrder(h: HandleRecord, parent: ParentLink, order: Order): void {
  if (order.seq <= parent.order.seq) return;
  const interrupted = order.interrupts > parent.order.interrupts;
  // The answers are acted on here and now, so the record need not keep them.
  parent.order = { ...order, answers: [] };
  parent.answerReplies = parent.answerReplies.filter(({ route }) =>
    order.answers.some((routed) => routed.route === route),
  );
  for (const { route, answer } of order.answers) {
    if (parent.answerReplies.some((known) => known.route === route)) continue;
    parent.answerReplies.push({ route, reply: null });
    takeAnswer(h, openVerb(h, 'answer', { route }), answer);
  }
  if (order.abort) endTurn(h, order.abort);
  if (interrupted) {
    interrupt(h, true);
    parent.interrupts.throughTurn = h.counters.turn;
  }
  if (order.closeBy !== undefined) beginClosing(h, order.reset ? 'reset' : 'parentClosed', order.closeBy);
  // The parent has stopped waiting, so children that callers spawned under this task get no grace.
  if (order.abort) beginClosing(h, 'aborted', h.now);
}

/** With nobody above to grant, confirm or hear anything, the handle closes. */
export function hearParentGone(h: HandleRecord, parent: ParentLink): void {
  parent.gone = true;
  beginClosing(h, 'orphaned', h.now);
}
