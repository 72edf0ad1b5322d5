// Logs what a generator yields, within bounds: many yield all that they have so far, each time.
import { messageOf, preview } from '../../workflows/protocol/text.ts';
import type { Execution } from '../tools/execution.ts';

const VALUE_CHARS = 16 * 1024;
const UNTHROTTLED = { values: 1000, chars: 1024 * 1024 };
const THROTTLED_GAP_MS = 1000;

function jsonOf(value: unknown): string {
  try {
    return JSON.stringify(value) ?? 'null';
  } catch (error) {
    return JSON.stringify(`a value that is not JSON: ${preview(messageOf(error))}`);
  }
}

export function progressLogger({ activity, definition, job, id }: Execution): (value: unknown) => void {
  // That hook may be there to take something out of the output.
  if (definition.agent.afterTool) return () => {};
  const call = { step: job.step, index: job.index };
  let [values, chars, lastAt] = [0, 0, 0];
  return (given) => {
    const isThrottled = values >= UNTHROTTLED.values || chars >= UNTHROTTLED.chars;
    if (isThrottled && Date.now() - lastAt < THROTTLED_GAP_MS) return;
    const json = jsonOf(given);
    const value: unknown = json.length > VALUE_CHARS ? preview(json) : JSON.parse(json);
    [chars, lastAt] = [chars + json.length, Date.now()];
    activity.log.add({ type: 'tool-progress', key: `${id}~${activity.attempt} progress ${++values}`, call, value });
  };
}
