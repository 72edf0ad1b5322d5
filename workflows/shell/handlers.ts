// Signals, Updates and queries. An Update may fail with an ApplicationFailure; any other throw sticks the workflow.
import {
  ApplicationFailure,
  currentUpdateInfo,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
} from '@temporalio/workflow';
import { noteRefusal } from '../core/record/replies.ts';
import { VIEWS } from '../core/views.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isOrder, isReport } from '../protocol/message-checks.ts';
import type { Order, Report } from '../protocol/messages.ts';
import { FAILURE, HANDLE_ID, parentIdOf, SIGNAL } from '../protocol/names.ts';
import type { QueryName } from '../protocol/queries.ts';
import { jsonBytes, utf8Bytes } from '../protocol/text.ts';
import type { Reply } from '../protocol/types.ts';
import { nestsTooDeeply, parseVerb, type Verb, VERBS } from '../protocol/verbs.ts';
import { evict } from './perform.ts';
import type { WorkflowRun } from './workflow-run.ts';

const DESCRIPTIONS: Record<Verb, string> = {
  answer: 'Answer a request: {"id": "…", "ok": true}. Optional: data, reason, by.',
  post: 'Add to the inbox: {"text": "…"}. Optional: from, channel.',
  wake: 'Start a turn on the prompt and the inbox: {"prompt": "…"}. Optional: context, ifBusy, at.',
  interrupt: 'Abort the turn and the work that it delegated: {}, or {"all": true} for background work too.',
  task: 'Run one turn in a new child: {"agent": "…", "prompt": "…"}. Optional: name, budget, context, replyTo.',
  ask: 'Open a request on the root: {"prompt": "…"}. Optional: name, kind, url, data, timeoutMs, replyTo.',
  close: 'Close this handle and all below it: {}, or {"force": true} to give running turns no time.',
  spawn: 'Start a child: {"agent": "…"}. Optional: budget, context.',
  extend: 'Add to its own limits: {"maxUsd": 5}. Also maxTokens, maxToolCalls, maxWallMs.',
  wait: 'Signal "result" to a workflow when the turn has one: {"replyTo": "workflow id"}. Optional: turn.',
};

const QUERIES: Partial<Record<QueryName, string>> = {
  snapshot: 'State, inbox, usage, children and last result.',
  trace: 'Recent transitions.',
  requests: 'Open requests at or below this handle.',
  settled: 'The latest results of the verbs task and ask.',
};

const INTERNAL = { description: 'Used by Coppice itself.' };

/** Room for the longest prompt, which leaves a deflated record the rest of a payload. */
const DEFERRED_BYTES = LIMITS.promptBytes + LIMITS.inboxItemBytes;

const isOwn = (verb: string): verb is Verb => Object.hasOwn(DESCRIPTIONS, verb);

/** What this engine cannot read may be a later engine's verb or option, so that engine gets to judge it. */
function isForSuccessor(run: WorkflowRun, verb: string, input: unknown): boolean {
  if (!run.host.successor || run.h.closing || (isOwn(verb) && parseVerb(verb, input).ok)) return false;
  return !nestsTooDeeply(input) && jsonBytes([run.deferred, input]) <= DEFERRED_BYTES && run.mustMove;
}

function takeVerb(run: WorkflowRun, verb: string, input: unknown, key?: string): { reply?: Reply } {
  if (isOwn(verb)) return run.verb(verb, input, key);
  const error = `${run.h.id} is on an earlier version of Coppice, and cannot take ${verb} now`;
  noteRefusal(run.h, verb, { ok: false, error });
  return { reply: { ok: false, error } };
}

export function takeSignal(run: WorkflowRun, verb: string, input: unknown): void {
  if (!isForSuccessor(run, verb, input)) return void takeVerb(run, verb, input);
  run.deferred.push({ verb, input });
  run.signals++;
  run.notify();
}

function setVerbHandlers(run: WorkflowRun): void {
  for (const verb of new Set([...VERBS, ...(run.host.successor?.verbs ?? [])])) {
    const options = isOwn(verb) ? { description: DESCRIPTIONS[verb] } : {};
    setHandler(defineSignal<[unknown]>(verb), (input) => takeSignal(run, verb, input), options);
    if (verb === 'wait') continue;
    const update = (input: unknown): Promise<Reply> => {
      const error = run.host.resetError();
      if (error) return Promise.resolve(verb === 'close' ? { ok: true } : { ok: false, error });
      if (isForSuccessor(run, verb, input)) {
        run.updates++;
        run.notify();
        const message = `${run.h.id} is moving to a later version of Coppice. Send the ${verb} again, or as a signal.`;
        throw ApplicationFailure.retryable(message, FAILURE.moving);
      }
      // The server forgets update ids at continue-as-new; as a key, the id outlasts that.
      const id = currentUpdateInfo()?.id ?? '';
      const key = id.length <= LIMITS.keyBytes ? id : `update-${run.h.counters.verb}`;
      return run.replyOf(takeVerb(run, verb, input, key));
    };
    setHandler(defineUpdate<Reply, [unknown]>(verb), update, options);
  }
}

function setLinkHandlers(run: WorkflowRun): void {
  const { h } = run;
  const onOrder = (order?: Order): void => {
    if (order?.run === h.run && isOrder(order)) run.step({ type: 'order', order });
  };
  const onReport = (report?: Report): void => {
    if (report?.run === h.run) return isReport(report) ? run.step({ type: 'report', report }) : undefined;
    const from: unknown = report?.from;
    const isChild =
      typeof from === 'string' &&
      utf8Bytes(from) <= LIMITS.workflowIdBytes &&
      HANDLE_ID.test(from) &&
      parentIdOf(from) === h.id;
    // It belongs to an earlier tree of this id, and would wait for an order for ever.
    if (isChild) run.send(() => evict(h, from));
  };
  const onEvict = (owner?: { tree?: unknown; run?: unknown }): void => {
    if (owner?.tree === h.tree && typeof owner.run === 'string' && owner.run !== h.run)
      run.step({ type: 'parentGone' });
  };
  const onReset = (origin?: { run?: unknown }): void => {
    if (origin?.run === h.run) run.step({ type: 'reset' });
  };
  setHandler(defineSignal<[object]>(SIGNAL.reset), onReset, INTERNAL);
  setHandler(defineSignal<[Order]>(SIGNAL.order), onOrder, INTERNAL);
  setHandler(defineSignal<[Report]>(SIGNAL.report), onReport, INTERNAL);
  setHandler(defineSignal<[object]>(SIGNAL.evict), onEvict, INTERNAL);
}

/** There is no default signal handler: with one, the SDK throws on a signal that has its reserved prefix. */
export function setHandlers(run: WorkflowRun): void {
  setVerbHandlers(run);
  setLinkHandlers(run);
  for (const name of Object.keys(VIEWS) as QueryName[]) {
    const description = QUERIES[name] ?? INTERNAL.description;
    setHandler(defineQuery<unknown, [never]>(name), (input) => VIEWS[name](run.h, input), { description });
  }
}
