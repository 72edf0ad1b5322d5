// What a handle does on its parent's orders.
import type { Order, Send } from '../../protocol/messages.ts';
import { isSingleTurn } from '../record/access.ts';
import type { HandleRecord, ParentLink } from '../record/record.ts';
import { openVerb } from '../record/replies.ts';
import { takeAnswer } from '../requests/answers.ts';
import { noteResult } from '../turn/results.ts';
import { endTurn, interruptAll } from '../turn/stop.ts';
import { beginClosing } from '../verbs/closing.ts';
import { hearSend } from '../verbs/wakes.ts';

export function hearOrder(h: HandleRecord, parent: ParentLink, order: Order): void {
  if (order.seq <= parent.order.seq) return;
  const interrupted = order.interrupts > parent.order.interrupts;
  const dropsWakes = (order.dropsWakes ?? 0) > parent.order.interrupts;
  // The answers and messages are acted on here and now, so the record need not keep them.
  parent.order = { ...order, answers: [], sends: undefined };
  parent.answerReplies = parent.answerReplies.filter(({ route }) =>
    order.answers.some((routed) => routed.route === route),
  );
  for (const { route, answer } of order.answers) {
    if (parent.answerReplies.some((known) => known.route === route)) continue;
    parent.answerReplies.push({ route, reply: null });
    takeAnswer(h, openVerb(h, 'answer', { route }), answer);
  }
  const hearSends = (isDue: (send: Send) => boolean): void => {
    for (const send of h.closing ? [] : (order.sends ?? [])) {
      if (send.id <= (parent.heardSend ?? 0) || !isDue(send)) continue;
      parent.heardSend = send.id;
      hearSend(h, send.text);
    }
  };
  hearSends(({ interrupts }) => interrupts < order.interrupts);
  if (interrupted) {
    if (order.abort) endTurn(h, order.abort);
    interruptAll(h, dropsWakes);
    parent.interrupts.throughTurn = h.counters.turn;
  }
  hearSends(() => true);
  if (order.abort) endTurn(h, order.abort);
  if (order.closeBy !== undefined) beginClosing(h, order.reset ? 'reset' : 'parentClosed', order.closeBy);
  // The parent has stopped waiting, so children that callers spawned under this task get no grace.
  if (order.abort) beginClosing(h, 'aborted', h.now);
}

/** With nobody above to grant, confirm or hear anything, the handle closes. */
export function hearParentGone(h: HandleRecord, parent: ParentLink): void {
  // The parent may have ended before it logged this.
  if (!parent.gone && isSingleTurn(h) && h.results[0]) noteResult(h, h.results[0].outcome);
  parent.gone = true;
  beginClosing(h, 'orphaned', h.now);
}
