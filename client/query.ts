// A busy workflow buffers one query and rejects the rest, and the SDK then backs off for seconds. So a client's
// queries to one workflow go one at a time, and callers who ask the same share a query that has not left yet.
import type { Queries, QueryName } from '../workflows/protocol/queries.ts';
import { race } from './async.ts';
import { hasCode } from './errors.ts';
import type { Link } from './link.ts';
import { type Place, workflowOf } from './place.ts';

interface Shared {
  answer: Promise<unknown>;
  callers: number;
  controller: AbortController;
}

interface Lane {
  last: Promise<unknown>;
  unsent: Map<string, Shared>;
}

const lanesByLink = new WeakMap<Link, Map<string, Lane>>();

function share(link: Link, workflowId: string, name: string, args: unknown[]): Shared {
  const lanes = lanesByLink.get(link) ?? new Map<string, Lane>();
  const lane = lanes.get(workflowId) ?? { last: Promise.resolve(), unsent: new Map<string, Shared>() };
  lanesByLink.set(link, lanes.set(workflowId, lane));
  const question = JSON.stringify([name, args]);
  const known = lane.unsent.get(question);
  if (known && !known.controller.signal.aborted) return known;

  const controller = new AbortController();
  const before = lane.last;
  let sent = false;
  const ask = async (): Promise<unknown> => {
    await before;
    if (!sent && lane.unsent.get(question) === shared) lane.unsent.delete(question);
    sent = true;
    controller.signal.throwIfAborted();
    return link.client.workflow.getHandle(workflowId).query(name, ...args);
  };
  // The time in line counts towards the deadline.
  const answer = link.call(ask, { servedBy: workflowId, signal: controller.signal });
  const shared = { answer, callers: 0, controller };
  const last = Promise.allSettled([before, answer.finally(() => controller.abort())]).then(() => {
    if (lane.last === last) lanes.delete(workflowId);
  });
  lane.last = last;
  lane.unsent.set(question, shared);
  return shared;
}

export async function query<Name extends QueryName>(
  place: Place,
  name: Name,
  input: Queries[Name][0],
  signal?: AbortSignal,
): Promise<Queries[Name][1]> {
  signal?.throwIfAborted();
  const shared = share(place.link, workflowOf(place), name, input === undefined ? [] : [input]);
  shared.callers++;
  try {
    return copyOf(await race([() => shared.answer], signal)) as Queries[Name][1];
  } finally {
    if (--shared.callers === 0) shared.controller.abort();
  }
}

/** Callers who shared a query must not share its objects. */
function copyOf(json: unknown): unknown {
  return JSON.parse(JSON.stringify(json ?? null));
}

/** A `check` for long calls: throws if the workflow's worker has stopped answering. */
export function stillServed(link: Link, workflowId: string): (signal: AbortSignal) => Promise<void> {
  const ask = (): Promise<unknown> => link.client.workflow.getHandle(workflowId).query('__temporal_workflow_metadata');
  return async (signal) => {
    try {
      await link.call(ask, { servedBy: workflowId, signal });
    } catch (error) {
      if (!hasCode(error, 'failed', 'notFound')) throw error;
    }
  };
}
