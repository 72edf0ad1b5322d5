// A busy workflow buffers one query and rejects the rest, and the SDK then backs off for seconds. So a client's
// queries to one workflow go one at a time, and callers who ask the same share a query that has not left yet.
import type { Queries, QueryName } from '../../workflows/protocol/queries.ts';
import { race } from './async.ts';
import { hasCode } from '../errors.ts';
import type { Link } from './link.ts';
import { type Target, workflowOf } from './target.ts';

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
  const send = async (): Promise<unknown> => {
    await before;
    if (!sent && lane.unsent.get(question) === shared) lane.unsent.delete(question);
    sent = true;
    controller.signal.throwIfAborted();
    return link.client.workflow.getHandle(workflowId).query(name, ...args);
  };
  // The time in line counts towards the deadline.
  const answer = link.call(send, { servedBy: workflowId, signal: controller.signal });
  const shared = { answer, callers: 0, controller };
  const last = Promise.allSettled([before, answer.finally(() => controller.abort())]).then(() => {
    if (lane.last === last) lanes.delete(workflowId);
  });
  lane.last = last;
  lane.unsent.set(question, shared);
  return shared;
}

async function sendQuery(
  link: Link,
  workflowId: string,
  name: string,
  args: unknown[],
  signal?: AbortSignal,
): Promise<unknown> {
  signal?.throwIfAborted();
  const shared = share(link, workflowId, name, args);
  shared.callers++;
  try {
    // Callers who shared a query must not share its objects.
    return JSON.parse(JSON.stringify((await race([() => shared.answer], signal)) ?? null));
  } finally {
    if (--shared.callers === 0) shared.controller.abort();
  }
}

export function query<Name extends QueryName>(
  target: Target,
  name: Name,
  input: Queries[Name][0],
  signal?: AbortSignal,
): Promise<Queries[Name][1]> {
  return sendQuery(target.link, workflowOf(target), name, input === undefined ? [] : [input], signal) as Promise<
    Queries[Name][1]
  >;
}

/** A `check` for long calls: throws if the workflow's worker has stopped answering. */
export function stillServed(link: Link, workflowId: string): (signal: AbortSignal) => Promise<void> {
  return async (signal) => {
    try {
      await sendQuery(link, workflowId, '__temporal_workflow_metadata', [], signal);
    } catch (error) {
      if (!hasCode(error, 'failed', 'notFound')) throw error;
    }
  };
}
