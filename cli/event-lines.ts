// How events read, one to a line. Nothing here does I/O.
import type { TreeEvent } from '../client/index.ts';
import { workflowIdOf } from '../workflows/protocol/names.ts';
import { tokensOf } from '../workflows/protocol/usage.ts';
import { andDollars, resultSummary } from './render.ts';
import { brief, count, json, oneLine, type Paint } from './text.ts';

export type Delta = Extract<TreeEvent, { type: 'text-delta' | 'reasoning-delta' }>;

const VALUE_CHARS = 200;
const HELD_CHARS = 4_000;

export const isDelta = (event: TreeEvent): event is Delta =>
  event.type === 'text-delta' || event.type === 'reasoning-delta';

export function closingText({ outcome, by, reason }: Extract<TreeEvent, { type: 'request-closed' }>): string {
  return oneLine(`${outcome}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`);
}

function detailsOf(paint: Paint, event: TreeEvent): string {
  const value = (given: unknown): string => brief(given, VALUE_CHARS);
  switch (event.type) {
    case 'turn':
    case 'steer':
      return [event.turn, ...event.prompts.map(value)].join(' ');
    case 'text-delta':
    case 'reasoning-delta':
      return json(event.text);
    case 'model-call': {
      const spend = `${count(tokensOf(event.usage), 'token')}${andDollars(event.usd)}`;
      const failure = event.error === undefined ? '' : `, failed: ${event.error}`;
      return oneLine(`${event.model}: ${spend}${event.isSummary ? ', for a summary' : ''}${failure}`);
    }
    case 'retry':
      return oneLine(`at ${event.until}: ${event.cause}`);
    case 'tool-call':
      return `${oneLine(event.name)} ${value(event.input)}`;
    case 'tool-progress':
      return `${oneLine(event.name)} ${value(event.value)}`;
    case 'tool-result':
      if (event.background) return oneLine(`${event.name} goes on in the background as ${event.background}`);
      return `${oneLine(event.name)} ${event.isError ? 'failed' : 'returned'} ${value(event.output)}`;
    case 'child':
      return oneLine(workflowIdOf(event.tree, event.child));
    case 'request':
      return `${oneLine(`${event.request.id} (${event.request.kind})`)} ${value(event.request.prompt)}`;
    case 'request-closed':
      return `${oneLine(event.id)} ${closingText(event)}`;
    case 'result':
      return resultSummary(paint, event.result);
    default:
      return '';
  }
}

export function eventLine(paint: Paint, event: TreeEvent): string {
  const { cursor, at, tree, handle, type } = event;
  const who = oneLine(workflowIdOf(tree, handle));
  return [paint('dim', `${cursor} ${at}`), who, paint('bold', oneLine(type)), detailsOf(paint, event)]
    .join(' ')
    .trimEnd();
}

/** Holds deltas back, so that handles that write at once get a line each, and not one for each token. */
export class DeltaJoiner {
  private readonly held = new Map<string, Delta>();
  private chars = 0;

  /** The events that are now ready. */
  add(event: TreeEvent): TreeEvent[] {
    if (!isDelta(event)) return [...this.flush(), event];
    const key = `${event.run} ${event.handle}`;
    const ready = (this.held.get(key) ?? event).type === event.type ? [] : this.flush();
    const text = (this.held.get(key)?.text ?? '') + event.text;
    // The highest cursor goes last, so that a reader can go on from the last line.
    this.held.delete(key);
    this.held.set(key, { ...event, text });
    this.chars += event.text.length;
    return this.chars > HELD_CHARS ? [...ready, ...this.flush()] : ready;
  }

  flush(): TreeEvent[] {
    const ready = [...this.held.values()];
    this.held.clear();
    this.chars = 0;
    return ready;
  }
}
