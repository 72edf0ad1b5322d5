// Signals, Updates and queries. Handlers never throw, since a throw in one would stick the workflow.
import { currentUpdateInfo, defineQuery, defineSignal, defineUpdate, setHandler } from '@temporalio/workflow';
import { VIEWS } from './core/views.ts';
import type { Order, Report } from './protocol/messages.ts';
import { HANDLE_ID, parentIdOf, SIGNAL } from './protocol/names.ts';
import type { QueryName } from './protocol/queries.ts';
import { utf8Bytes } from './protocol/text.ts';
import { LIMITS } from './protocol/limits.ts';
import type { Reply } from './protocol/types.ts';
import type { Verb } from './protocol/verbs.ts';
import { evict } from './perform.ts';
import type { Session } from './session.ts';

const VERBS: Record<Verb, string> = {
  answer: 'Answer a request: {"id": "…", "ok": true}. Optional: data, reason, by.',
  post: 'Add to the inbox: {"text": "…"}. Optional: from, channel.',
  wake: 'Start a turn on the prompt and the inbox: {"prompt": "…"}.',
  interrupt: 'Abort the turn and the work that it delegated: {}.',
  close: 'Close this handle and all below it: {}, or {"force": true} to give running turns no time.',
  spawn: 'Start a child: {"agent": "…"}. Optional: budget, context.',
  wait: 'Signal "result" to a workflow when the turn has one: {"replyTo": "workflow id"}. Optional: turn.',
};

const QUERIES: Partial<Record<QueryName, string>> = {
  snapshot: 'State, inbox, usage, children and last result.',
  trace: 'Recent transitions.',
  requests: 'Open requests at or below this handle.',
};

const INTERNAL = { description: 'Used by Coppice itself.' };

function setVerbHandlers(session: Session): void {
  for (const [verb, description] of Object.entries(VERBS) as [Verb, string][]) {
    setHandler(defineSignal<[unknown]>(verb), (input) => void session.verb(verb, input), { description });
    if (verb === 'wait') continue;
    const update = (input: unknown): Promise<Reply> => {
      // The server forgets update ids at continue-as-new; as a key, the id outlasts that.
      const id = currentUpdateInfo()?.id ?? '';
      const key = id.length <= LIMITS.keyBytes ? id : `update-${session.h.counters.verb}`;
      return session.replyOf(session.verb(verb, input, key));
    };
    setHandler(defineUpdate<Reply, [unknown]>(verb), update, { description });
  }
}

function setLinkHandlers(session: Session): void {
  const { h } = session;
  const onOrder = (order?: Order): void => {
    if (order?.run === h.run) session.step({ type: 'order', order });
  };
  const onReport = (report?: Report): void => {
    if (report?.run === h.run) return session.step({ type: 'report', report });
    const from: unknown = report?.from;
    const isChild =
      typeof from === 'string' &&
      utf8Bytes(from) <= LIMITS.workflowIdBytes &&
      HANDLE_ID.test(from) &&
      parentIdOf(from) === h.id;
    // It belongs to an earlier tree of this id, and would wait for an order for ever.
    if (isChild) session.send(() => evict(h, from));
  };
  const onEvict = (owner?: { tree?: unknown; run?: unknown }): void => {
    if (owner?.tree === h.tree && typeof owner.run === 'string' && owner.run !== h.run)
      session.step({ type: 'parentGone' });
  };
  setHandler(defineSignal<[Order]>(SIGNAL.order), onOrder, INTERNAL);
  setHandler(defineSignal<[Report]>(SIGNAL.report), onReport, INTERNAL);
  setHandler(defineSignal<[object]>(SIGNAL.evict), onEvict, INTERNAL);
}

/** There is no default signal handler: with one, the SDK throws on a signal that has its reserved prefix. */
export function setHandlers(session: Session): void {
  setVerbHandlers(session);
  setLinkHandlers(session);
  for (const name of Object.keys(VIEWS) as QueryName[]) {
    const description = QUERIES[name] ?? INTERNAL.description;
    setHandler(defineQuery<unknown, [never]>(name), (input) => VIEWS[name](session.h, input), { description });
  }
}
