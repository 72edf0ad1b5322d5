import type { CallToolResult } from '@modelcontextprotocol/client';
import type { Redact } from './secrets.ts';

type Part = { type: 'text'; text: string } | { type: 'image-data'; data: string; mediaType: string };
export type ModelOutput = { type: 'text'; value: string } | { type: 'content'; value: Part[] };

/** Providers refuse a whole request that holds an image of any other type. */
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
const VALUES_COMPARED = 200;

/** A result as plain text, or as a list of parts when it holds an image. */
export function toOutput(result: CallToolResult, redact: Redact): string | Part[] {
  const parts = result.content.map(toPart);
  if (result.structuredContent !== undefined && !isRepeated(result)) {
    parts.push(text(JSON.stringify(result.structuredContent)));
  }
  const shown = parts
    .filter((part) => part.type !== 'text' || part.text.trim() !== '')
    .map((part) => (part.type === 'text' ? text(redact(part.text)) : part));
  return shown.some((part) => part.type !== 'text') ? shown : textOf(shown) || '(no output)';
}

export function textOf(output: string | Part[]): string {
  return typeof output === 'string' ? output : output.flatMap((part) => ('text' in part ? part.text : [])).join('\n');
}

export function toModelOutput({ output }: { output: unknown }): ModelOutput {
  if (typeof output === 'string') return { type: 'text', value: output };
  // A hook may have put anything in the place of our parts.
  if (Array.isArray(output) && output.some((part: Part | null) => part?.type === 'image-data')) {
    return { type: 'content', value: output as Part[] };
  }
  return { type: 'text', value: JSON.stringify(output ?? null) };
}

function toPart(block: CallToolResult['content'][number]): Part {
  switch (block.type) {
    case 'text':
      return text(block.text);
    case 'image':
    case 'audio':
      return binary(block.data, block.mimeType, block.type);
    case 'resource_link':
      return text(`Resource ${block.uri} (${block.name})${block.description ? `: ${block.description}` : ''}`);
    case 'resource': {
      const { resource } = block;
      if ('text' in resource) return text(`Resource ${resource.uri}:\n${resource.text}`);
      return binary(resource.blob, resource.mimeType ?? 'unknown type', `Resource ${resource.uri}`);
    }
  }
}

function binary(data: string, mediaType: string, label: string): Part {
  if (IMAGE_TYPES.includes(mediaType)) return { type: 'image-data', data, mediaType };
  if (mediaType.startsWith('text/')) return text(`${label}:\n${Buffer.from(data, 'base64').toString()}`);
  return text(`[${label}: ${Buffer.byteLength(data, 'base64')} bytes of ${mediaType}, not shown]`);
}

function text(value: string): Part {
  return { type: 'text', text: value };
}

/** Most servers send their structured content as text too, and the model should pay for it once. */
function isRepeated({ content, structuredContent }: CallToolResult): boolean {
  const said = valuesIn(content).join('\n');
  const values = valuesIn(structuredContent).slice(0, VALUES_COMPARED);
  const isSaid = (value: string): boolean => said.includes(value) || said.includes(JSON.stringify(value));
  return content.length > 0 && values.every(isSaid);
}

function valuesIn(json: unknown): string[] {
  return typeof json === 'object' && json !== null ? Object.values(json).flatMap(valuesIn) : [String(json)];
}
