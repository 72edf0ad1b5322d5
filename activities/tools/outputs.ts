// What a tool returns, as the output that is stored for the model.
import { startOf, utf8Bytes } from '../../workflows/protocol/text.ts';
import type { ToolOutput } from '../../transcripts/entries.ts';
import { type FileSink, isBytes, type Part, toPart } from '../../transcripts/files.ts';
import { partsOf, textOfOutput } from '../../transcripts/output-text.ts';
import { kindOf, wellFormed } from '../../transcripts/values.ts';

export function errorOutput(value: string): ToolOutput {
  return { type: 'error-text', value };
}

export async function outputOf(value: unknown): Promise<ToolOutput> {
  if (typeof value === 'string') return { type: 'text', value };
  const blob = ['Blob', 'File'].includes(kindOf(value)) ? (value as File) : undefined;
  const data = blob ? await blob.arrayBuffer() : value;
  if (!isBytes(data)) return { type: 'json', value: (value ?? null) as null };
  return {
    type: 'content',
    value: [{ type: 'file-data', data, mediaType: blob?.type, filename: blob?.name } as never],
  };
}

/** An output that every provider's package can read, whatever `toModelOutput` gave. Its parts are all text parts. */
export async function orderly(output: ToolOutput, sink?: FileSink): Promise<ToolOutput> {
  const { type, value } = Object(output) as { type?: string; value?: unknown };
  if (type === 'execution-denied') return output;
  if (type === 'text' || type === 'error-text')
    return typeof value === 'string' ? output : { type, value: JSON.stringify(wellFormed(value)) };
  if (type === 'json' || type === 'error-json') return value === undefined ? { type, value: null } : output;
  if (type !== 'content' || !Array.isArray(value)) return orderly(await outputOf(output), sink);
  const parts: Part[] = [];
  for (const part of value) parts.push(await toPart(part, sink));
  return { ...output, type, value: parts };
}

/** Text in place of an output's own, since part of a JSON value is not JSON. `files` stay with it. */
export function withText(output: ToolOutput, text: string, files: Part[]): ToolOutput {
  if (files.length > 0) return { type: 'content', value: [{ type: 'text', text }, ...files] };
  return { type: output.type.startsWith('error') ? 'error-text' : 'text', value: text };
}

/** The output to store. Its files go to the sink, and do not count towards `maxBytes`. */
export async function fit(given: ToolOutput, maxBytes: number, sink: FileSink): Promise<ToolOutput> {
  const output = wellFormed(await orderly(given, sink));
  const text = textOfOutput(output);
  const bytes = utf8Bytes(text);
  if (bytes <= maxBytes) return output;
  sink.warn(`its output was cut from ${bytes} to ${maxBytes} bytes (maxToolOutputBytes)`);
  const notice = `[Cut: the output had ${bytes} bytes, and the limit is ${maxBytes}.]`;
  const files = partsOf(output).filter(({ file }) => file);
  return withText(output, `${startOf(text, maxBytes)}\n${notice}`, files);
}
