// What queries answer. Nothing here changes the record.
import { toUsd } from '../protocol/money.ts';
import { parentIdOf, pathOf } from '../protocol/names.ts';
import type { Feed, Progress, Queries, QueryName, WireSnapshot } from '../protocol/queries.ts';
import { addUsage, shownUsage, spendOf } from '../protocol/usage.ts';
import { leftForLife } from './budget/pools.ts';
import { closedRefusal, idOf } from './record/access.ts';
import { hasStarted } from './record/phase.ts';
import type { HandleRecord } from './record/record.ts';
import { findVerb } from './record/replies.ts';
import { hasUnlistedRequests, openRequests } from './requests/requests.ts';
import { awaitedTurn, resultOfTurn, storedResultOf, toResult } from './turn/results.ts';
import { estimateOfAttempt, unsavedOf } from './turn/transcript.ts';

function snapshotOf(h: HandleRecord): WireSnapshot {
  const last = h.turn?.pending ?? h.results.at(-1);
  const started = h.children.filter((child) => !child.launch);
  const children = [
    ...h.closedChildren.map(({ name, ...rest }) => ({ id: `${h.id}/${name}`, ...rest })),
    ...started.map((child) => ({
      id: idOf(h, child),
      taskKey: child.taskKey,
      ...(child.spend ?? spendOf(child.usage)),
    })),
  ];
  const nanoUsdLeft = leftForLife(h, 'nanoUsd');
  const numberOf = ({ id }: { id: string }): number => Number(id.slice(id.lastIndexOf('.') + 1));
  return {
    id: h.id,
    state: h.state,
    def: h.agent?.name ?? null,
    parent: parentIdOf(h.id),
    depth: pathOf(h.id).length,
    inbox: h.inbox.map(({ text, opens, refused, ...item }) => ({ text: text.text, ...item })),
    poolTokens: h.poolAtSpawn === null ? null : Math.max(0, h.poolAtSpawn - h.usage.tokens),
    ...(nanoUsdLeft !== null && { poolUsd: toUsd(nanoUsdLeft) }),
    ...shownUsage(h.usage),
    turnsTotal: h.modelCalls,
    children: children.sort((a, b) => numberOf(a) - numberOf(b)),
    pendingReq: h.turn?.pending?.outcome.pending ?? null,
    lastResult: last ? toResult(h.tree, last.outcome) : null,
    taskKey: h.task?.key,
    refusals: h.refusals,
    storeFault: h.storeFault,
  };
}

function progressOf(h: HandleRecord, asked: { turn?: number } | undefined): Progress {
  const turn = typeof asked?.turn === 'number' ? asked.turn : awaitedTurn(h);
  return { run: h.run, turn, result: resultOfTurn(h, turn) };
}

function positionOf(h: HandleRecord): Queries['coppice.transcript'][1] {
  const { turn, run, head } = h;
  if (!turn || !hasStarted(turn) || !h.agent) return { run, head, unsaved: h.unsaved };
  const results = turn.calls.map((call) => (call.stage === 'done' ? call.result : null));
  return { run, head, unsaved: results.length ? [{ results }] : unsavedOf(h, turn) };
}

function feedOf(h: HandleRecord, asked: { turn?: number } | undefined): Feed {
  const progress = progressOf(h, asked);
  const turn = h.turn?.number === progress.turn && hasStarted(h.turn) ? h.turn : null;
  const kept = storedResultOf(h, progress.turn);
  const { head, unsaved } = positionOf(h);
  const past = kept ? { after: kept.after, head: kept.head, unsaved: [] } : null;
  const call = turn && h.jobs.find((job) => job.name === 'model')?.input;
  return {
    ...progress,
    span: turn ? { after: turn.after, head, unsaved } : past,
    live: call ? { entry: call.entry, attempt: call.attempt.number } : null,
    requests: turn ? VIEWS.requests(h, undefined) : [],
  };
}

export const VIEWS: { [Name in QueryName]: (h: HandleRecord, input: Queries[Name][0]) => Queries[Name][1] } = {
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
  'coppice.reply': (h, input) => {
    const known = findVerb(h, input?.verb, input?.key);
    return known ? (known.reply ?? null) : h.state === 'closed' ? closedRefusal(h) : null;
  },
};
