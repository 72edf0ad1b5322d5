// What queries answer. Nothing here changes the record.
import type { SettledFeed } from '../protocol/commissions.ts';
import { activityIdOf } from '../protocol/jobs.ts';
import { toUsd } from '../protocol/money.ts';
import { parentIdOf, pathOf } from '../protocol/names.ts';
import type { Feed, Progress, Queries, QueryName, Survey, WireSnapshot } from '../protocol/queries.ts';
import { addUsage, shownUsage, spendOf } from '../protocol/usage.ts';
import { leftForLife } from './budget/pools.ts';
import { closedRefusal, idOf } from './record/access.ts';
import { callAt, nameOf, openWork } from './record/calls.ts';
import { hasStarted } from './record/phase.ts';
import type { HandleRecord } from './record/record.ts';
import { findVerb } from './record/replies.ts';
import { hasUnlistedRequests, openRequests } from './requests/requests.ts';
import { awaitedTurn, resultOfTurn, storedResultOf, toResult } from './turn/results.ts';
import { estimateOfAttempt, positionOf } from './turn/transcript.ts';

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
  const work = openWork(h);
  const background = [...work.children.map(nameOf), ...work.calls.map(({ away }) => away.name)];
  const { arrived, lookingUp, queued, running } = h.commissions;
  const tasks = { queued: arrived.length + lookingUp.length + queued.length, running: running.length };
  const nanoUsdLeft = leftForLife(h, 'nanoUsd');
  const numberOf = ({ id }: { id: string }): number => Number(id.slice(id.lastIndexOf('.') + 1));
  return {
    id: h.id,
    state: h.state,
    def: h.agent?.name ?? null,
    parent: parentIdOf(h.id),
    depth: pathOf(h.id).length,
    inbox: h.inbox.map(({ text, opens, once, refused, droppedBy, ...item }) => ({ text: text.text, ...item })),
    poolTokens: h.poolAtSpawn === null ? null : Math.max(0, h.poolAtSpawn - h.usage.tokens),
    ...(nanoUsdLeft !== null && { poolUsd: toUsd(nanoUsdLeft) }),
    ...shownUsage(h.usage),
    turnsTotal: h.modelCalls,
    children: children.sort((a, b) => numberOf(a) - numberOf(b)),
    ...(background.length > 0 && { background }),
    ...(h.wakes.length > 0 && { wakes: h.wakes.map(({ at, prompt }) => ({ at: new Date(at).toISOString(), prompt })) }),
    ...(tasks.queued + tasks.running > 0 && { tasks }),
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

/** Without a cursor it gives all that the window has. */
function settledOf({ run, commissions }: HandleRecord, asked: { cursor?: number } | undefined): SettledFeed {
  const { settled, settledCount } = commissions;
  const missed = typeof asked?.cursor === 'number' ? Math.max(0, settledCount - asked.cursor) : settledCount;
  const news = settled.slice(Math.max(0, settled.length - missed));
  return { run, cursor: settledCount, hasGap: missed > settled.length, settled: news };
}

function sentAway(h: HandleRecord): Survey['sentAway'] {
  return h.jobs.flatMap((job) => {
    const taskQueue = job.name === 'tool' ? job.input.taskQueue : undefined;
    const tool = job.owner && callAt(h, job.owner.id)?.name;
    return taskQueue && tool ? { activityId: activityIdOf(job.id), taskQueue, tool } : [];
  });
}

function unheard(h: HandleRecord): Survey['unheard'] {
  const calls = h.background.map((call) => {
    const request = call.stage === 'suspended' ? call.request.id : undefined;
    return { name: call.away.name, ...(request && { request, passed: h.offers[request] !== 'offered' }) };
  });
  return [...calls, ...h.notices.flatMap(({ id, isQuiet }) => (isQuiet ? [] : { name: id }))];
}

export const VIEWS: { [Name in QueryName]: (h: HandleRecord, input: Queries[Name][0]) => Queries[Name][1] } = {
  snapshot: snapshotOf,
  trace: (h) => h.trace.map(({ line }) => line),
  requests: (h) => openRequests(h).map(({ request }) => request),
  settled: settledOf,
  'coppice.progress': progressOf,
  'coppice.feed': feedOf,
  'coppice.survey': (h) => ({
    run: h.run,
    snapshot: snapshotOf(h),
    trace: h.trace,
    requests: VIEWS.requests(h, undefined),
    sentAway: sentAway(h),
    unheard: unheard(h),
    askFurther: h.children.filter(hasUnlistedRequests).map((child) => idOf(h, child)),
  }),
  'coppice.transcript': (h) => ({ run: h.run, ...positionOf(h) }),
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
