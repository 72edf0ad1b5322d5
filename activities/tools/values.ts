// Tool inputs and outputs: validating the one, and making the other fit for a model.
import type { Schema } from 'ai';
import { z } from 'zod';
import { jsonBytes, messageOf, startOf, utf8Bytes } from '../../workflows/protocol/text.ts';
import type { ToolOutput } from '../entries.ts';

export async function validated(schema: Schema<unknown>, value: unknown): Promise<unknown> {
  const checked = (await schema.validate?.(value)) ?? { success: true, value };
  if (checked.success) return checked.value;
  throw new Error('issues' in checked.error ? z.prettifyError(checked.error as z.ZodError) : messageOf(checked.error));
}

/** A copy as JSON. Providers refuse half a surrogate pair, which a tool's `slice` easily makes. */
export function wellFormed<T>(value: T): T {
  const mend = (_: string, part: unknown): unknown => {
    if (typeof part === 'string' || typeof part === 'bigint') return String(part).toWellFormed();
    if (typeof part !== 'object' || part === null || Array.isArray(part)) return part;
    if (Object.keys(part).every((key) => key.isWellFormed())) return part;
    return Object.fromEntries(Object.entries(part).map(([key, field]) => [key.toWellFormed(), field]));
  };
  return JSON.parse(JSON.stringify(value, mend) ?? 'null') as T;
}

export function errorOutput(value: string): ToolOutput {
  return { type: 'error-text', value };
}

export function outputOf(value: unknown): ToolOutput {
  return typeof value === 'string' ? { type: 'text', value } : { type: 'json', value: (value ?? null) as null };
}

export function textOfOutput(output: ToolOutput): string {
  if (!('value' in output)) return JSON.stringify(output);
  if (output.type === 'content')
    return output.value.map((part) => (part.type === 'text' ? part.text : `[${part.type}]`)).join('\n');
  return typeof output.value === 'string' ? output.value : JSON.stringify(output.value);
}

/** Output that is too long becomes text, since part of a JSON value or an image is neither. */
export function fit(given: ToolOutput, maxBytes: number): ToolOutput {
  const output = wellFormed(given);
  const text = textOfOutput(output);
  const bytes = output.type === 'content' ? jsonBytes(output.value) : utf8Bytes(text);
  if (bytes <= maxBytes) return output;
  const value = `${startOf(text, maxBytes)}\n[Cut: the output had ${bytes} bytes, and the limit is ${maxBytes}.]`;
  return { type: output.type.startsWith('error') ? 'error-text' : 'text', value };
}
