// What queries answer. Nothing here changes the record.
import { WINDOWS } from '../protocol/limits.ts';
import type { Outcome } from '../protocol/messages.ts';
import { parentIdOf, pathOf } from '../protocol/names.ts';
import type { Feed, Progress, Queries, QueryName, WireResult, WireSnapshot } from '../protocol/queries.ts';
import { whole } from '../protocol/text.ts';
import { addUsage } from '../protocol/usage.ts';
import { idOf, isConfirmed } from './basics.ts';
import { CLOSED } from './calls.ts';
import { isClosedForGood } from './closing.ts';
import { estimateOfAttempt, unsavedOf } from './model-call.ts';
import type { Handle, Settled } from './record.ts';
import { findVerb } from './replies.ts';
import { hasUnlistedRequests, openRequests } from './requests.ts';

export function toResult(tree: string, { text, output, stop, pending, error, ...fields }: Outcome): WireResult {
  const stored = { ...(text.cut && { text: text.ref }), ...(output?.cut && { output: output.ref }) };
  return {
    tree,
    ...fields,
    text: text.text,
    isError: fields.status !== 'done' && fields.status !== 'pending',
    ...(error !== undefined && { error }),
    ...(stop && { limit: stop.limit }),
    ...(pending && { pending }),
    ...(output && !output.cut && { output: JSON.parse(output.text) as unknown }),
    ...(Object.keys(stored).length > 0 && { stored }),
  } as WireResult;
}

/** The turn that a wait without a number is for: the one under way, else the last, else the first. */
export function awaitedTurn(h: Handle): number {
  return h.turn?.number ?? h.results.at(-1)?.outcome.turn ?? 1;
}

function settledOf(h: Handle, turn: number): Settled | undefined {
  return h.turn?.number === turn
    ? (h.turn.pending ?? undefined)
    : h.results.find(({ outcome }) => outcome.turn === turn);
}

/** The turn's result, once callers may see it. */
export function resultOfTurn(h: Handle, turn: number): WireResult | null {
  const settled = settledOf(h, turn);
  const final = isClosedForGood(h);
  if (settled) {
    const visible = h.task && !h.turn ? final : isConfirmed(h, settled.report);
    return visible ? toResult(h.tree, settled.outcome) : null;
  }
  const blank = { handle: h.id, turn, text: whole(''), turns: 0, totalTokens: 0 };
  if (turn < (h.results[0]?.outcome.turn ?? 0)) {
    const error = `the result of turn ${turn} is gone: a handle keeps its last ${WINDOWS.results}; see its transcript`;
    return toResult(h.tree, { ...blank, status: 'error', error });
  }
  return final ? toResult(h.tree, { ...blank, ...CLOSED }) : null;
}

export function snapshotOf(h: Handle): WireSnapshot {
  const last = h.turn?.pending ?? h.results.at(-1);
  const started = h.children.filter((child) => !child.launch);
  const children = [
    ...h.closedChildren.map(({ name, taskKey }) => ({ id: `${h.id}/${name}`, taskKey })),
    ...started.map((child) => ({ id: idOf(h, child), taskKey: child.taskKey })),
  ];
  const numberOf = ({ id }: { id: string }): number => Number(id.slice(id.lastIndexOf('.') + 1));
  return {
    id: h.id,
    state: h.state,
    def: h.agent?.name ?? null,
    parent: parentIdOf(h.id),
    depth: pathOf(h.id).length,
    inbox: h.inbox.map(({ text, opens, ...item }) => ({ text: text.text, ...item })),
    poolTokens: h.carve === null ? null : Math.max(0, h.carve - h.usage.tokens),
    usageTotal: h.usage.tokens,
    usageByModel: h.usage.byModel,
    turnsTotal: h.modelCalls,
    toolCallsTotal: h.usage.toolCalls,
    children: children.sort((a, b) => numberOf(a) - numberOf(b)),
    pendingReq: h.turn?.pending?.outcome.pending ?? null,
    lastResult: last ? toResult(h.tree, last.outcome) : null,
    taskKey: h.task?.key,
    refusals: h.refusals,
  };
}

function progressOf(h: Handle, asked: { turn?: number } | undefined): Progress {
  const turn = typeof asked?.turn === 'number' ? asked.turn : awaitedTurn(h);
  return { run: h.run, turn, result: resultOfTurn(h, turn) };
}

function positionOf(h: Handle): Queries['coppice.transcript'][1] {
  const { turn, run, head } = h;
  if (!turn?.started || h.oneShot) return { run, head, unsaved: [] };
  const results = turn.calls.map((call) => (call.stage === 'done' ? call.result : null));
  return { run, head, unsaved: results.length ? [{ results }] : unsavedOf(h, turn) };
}

function feedOf(h: Handle, asked: { turn?: number } | undefined): Feed {
  const progress = progressOf(h, asked);
  const turn = h.turn?.number === progress.turn && h.turn.started ? h.turn : null;
  const settled = settledOf(h, progress.turn);
  const { head, unsaved } = positionOf(h);
  const past = settled ? { after: settled.after, head: settled.head, unsaved: [] } : null;
  const call = turn?.model;
  return {
    ...progress,
    span: turn ? { after: turn.after, head, unsaved } : past,
    live: call && call.reserved !== null ? { entry: call.entry, attempt: call.attempt.number } : null,
    requests: turn ? VIEWS.requests(h, undefined) : [],
  };
}

export const VIEWS: { [Name in QueryName]: (h: Handle, input: Queries[Name][0]) => Queries[Name][1] } = {
  snapshot: snapshotOf,
  trace: (h) => h.trace.map(({ line }) => line),
  requests: (h) => openRequests(h).map(({ request }) => request),
  'coppice.progress': progressOf,
  'coppice.feed': feedOf,
  'coppice.survey': (h) => ({
    run: h.run,
    snapshot: snapshotOf(h),
    trace: h.trace,
    requests: VIEWS.requests(h, undefined),
    askFurther: h.children.filter(hasUnlistedRequests).map((child) => idOf(h, child)),
  }),
  'coppice.transcript': positionOf,
  'coppice.remains': (h) => ({
    run: h.run,
    usage: h.jobs.some((job) => job.name === 'model' && job.started)
      ? addUsage(h.usage, estimateOfAttempt(h))
      : h.usage,
    children: h.children.map((child) => ({ id: idOf(h, child), usage: child.usage })),
  }),
  'coppice.reply': (h, input) => findVerb(h, input?.verb, input?.key)?.reply ?? null,
};
