// The text and the files of a tool's stored output.
import type { ToolOutput } from './entries.ts';
import type { FileRef, Part } from './files.ts';

export function partsOf(output: ToolOutput): Part[] {
  return output.type === 'content' ? (output.value as Part[]) : [];
}

export function filesOf(output: ToolOutput): FileRef[] {
  return partsOf(output).flatMap(({ file }) => file ?? []);
}

export function textOfOutput(output: ToolOutput): string {
  if (output.type === 'execution-denied') return output.reason ?? 'The call was denied.';
  if (output.type !== 'content') return typeof output.value === 'string' ? output.value : JSON.stringify(output.value);
  return partsOf(output)
    .map(({ text }) => text)
    .join('\n');
}
