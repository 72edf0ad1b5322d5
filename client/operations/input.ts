// Checks on what callers pass, made before Temporal sees any of it.
import { messageOf, preview } from '../../workflows/protocol/text.ts';
import { nestsTooDeeply, type Parsed } from '../../workflows/protocol/verbs.ts';
import { refusal } from '../errors.ts';

/** Parses `input` as the workflow will see it: after a trip through JSON. */
export function parseAsJson<T>(what: string, input: unknown, parse: (json: unknown) => Parsed<T>): Parsed<T> {
  let json: unknown;
  try {
    json = JSON.parse(JSON.stringify(input, keepInfinities) ?? 'null');
  } catch (error) {
    const cause = preview(messageOf(error));
    if (!/circular/i.test(cause) && nestsTooDeeply(input)) return parse(input);
    return { ok: false, error: `${what}: the argument must be JSON: ${cause}` };
  }
  return parse(json);
}

/** JSON would turn these into null without a word. */
function keepInfinities(key: string, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new Error(`${key} is ${value}`);
  return value;
}

export function checkOptions(what: string, options: unknown, known: string[]): void {
  const fields = known.join(', ');
  if (typeof options !== 'object' || options === null) {
    throw refusal({ error: `${what}: expected an object with the fields ${fields}` });
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown) throw refusal({ error: `${what}: unknown field ${preview(unknown, 80)}; the fields are ${fields}` });
}

export function checkTurn(what: string, turn: number | undefined): void {
  if (turn === undefined || (Number.isSafeInteger(turn) && turn >= 1)) return;
  throw refusal({ error: `${what}: turn: expected a whole number from 1 up` });
}

export function checkTimeout(what: string, timeoutMs: number | undefined): void {
  if (timeoutMs === undefined || (typeof timeoutMs === 'number' && timeoutMs >= 0)) return;
  throw refusal({ error: `${what}: timeoutMs: expected a number from 0 up` });
}
