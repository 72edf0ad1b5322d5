// Stands in for the event log, and holds it against what the world saw happen.
import { EVENT_KEY, type WireEvent } from '../../workflows/protocol/events.ts';
import { Violation, type World } from './world.ts';

export function writeLog(world: World, events: WireEvent[] = []): void {
  for (const event of events) world.log?.(`the log gets ${event.key}`);
  for (const event of events) if (!world.events.has(event.key)) world.events.set(event.key, event);
}

/** After the close. Only a terminated handle, an earlier engine or a log that was given up on may lose events. */
export function checkLog(world: World): void {
  const workflows = [...world.workflows.values()];
  if (world.scenario.released || workflows.some(({ h, orphaned }) => orphaned || h.log.failures > 0)) return;
  const places = new Map([...world.events.keys()].map((key, place) => [key, place]));
  const fail = (detail: string): never => {
    throw new Violation('events', detail);
  };
  const expectOrder = (first: string, then: string) => {
    if (!(places.get(first)! < places.get(then)!)) fail(`"${first}" does not come before "${then}"`);
  };
  for (const { h, results } of workflows.filter(({ parent }) => parent)) {
    for (const [turn, status] of [...results].filter(([number]) => number > 0)) {
      const event = world.events.get(EVENT_KEY.result(h.id, turn));
      if (event?.type !== 'result' || event.result.status !== status) fail(`${h.id} has no result ${turn} ${status}`);
      expectOrder(EVENT_KEY.child(h.id), EVENT_KEY.result(h.id, turn));
      world.count('logged result');
    }
  }
  for (const event of world.events.values()) {
    if (event.type === 'turn' || event.type === 'steer')
      expectOrder(event.key, EVENT_KEY.result(event.handle, event.turn));
    if (event.type === 'request') expectOrder(event.key, `${event.key} closed`);
    if (event.type === 'request-closed') {
      expectOrder(EVENT_KEY.request(event.id), event.key);
      if (world.done.has(event.id) && !['answered', 'declined'].includes(event.outcome))
        fail(`${event.id} had an answer, but is logged as ${event.outcome}`);
      world.count(`logged as ${event.outcome}`);
    }
  }
}
