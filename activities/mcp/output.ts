import { unescape } from 'node:querystring';
import type { CallToolResult } from '@modelcontextprotocol/client';
import type { Redact } from './secrets.ts';

type Part =
  | { type: 'text'; text: string }
  | { type: 'image-data'; data: string; mediaType: string }
  | { type: 'file-data'; data: string; mediaType: string; filename?: string };
export type ModelOutput = { type: 'text'; value: string } | { type: 'content'; value: Part[] };

const TEXT_TYPE = /^text\/|^application\/([\w.-]+\+)?(json|xml)$/;
const MAX_FILENAME_CHARS = 255;
const VALUES_COMPARED = 200;

/** A result as plain text, or as a list of parts when it holds an image or a file. */
export function toOutput(result: CallToolResult, redact: Redact): string | Part[] {
  const parts = result.content.map((block) => toPart(block, redact));
  if (result.structuredContent !== undefined && !isRepeated(result)) {
    const attached = new Set<unknown>(parts.flatMap((part) => ('data' in part && part.data ? part.data : [])));
    const json = JSON.stringify(result.structuredContent, (_, value: unknown) =>
      attached.has(value) ? '[attached]' : value,
    );
    parts.push(text(json));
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
  if (Array.isArray(output) && output.every(isPart) && output.some((part) => part.type !== 'text')) {
    return { type: 'content', value: output };
  }
  return { type: 'text', value: JSON.stringify(output ?? null) };
}

function isPart(value: unknown): value is Part {
  const { type, text, data, mediaType } = (value ?? {}) as Record<string, unknown>;
  if (type === 'text') return typeof text === 'string';
  return (type === 'image-data' || type === 'file-data') && typeof data === 'string' && typeof mediaType === 'string';
}

function toPart(block: CallToolResult['content'][number], redact: Redact): Part {
  switch (block.type) {
    case 'text':
      return text(block.text);
    case 'image':
      return { type: 'image-data', data: block.data, mediaType: essenceOf(block.mimeType) };
    case 'audio':
      return { type: 'file-data', data: block.data, mediaType: essenceOf(block.mimeType) };
    case 'resource_link':
      return text(`Resource ${block.uri} (${block.name})${block.description ? `: ${block.description}` : ''}`);
    case 'resource': {
      const { resource } = block;
      if ('text' in resource) return text(`Resource ${resource.uri}:\n${resource.text}`);
      return blobPart(redact(resource.uri), resource.blob, essenceOf(resource.mimeType));
    }
  }
}

function blobPart(uri: string, data: string, mediaType: string): Part {
  if (mediaType.startsWith('image/')) return { type: 'image-data', data, mediaType };
  if (TEXT_TYPE.test(mediaType)) return text(`Resource ${uri}:\n${Buffer.from(data, 'base64').toString()}`);
  const filename = unescape(/[^/\\:]*$/.exec(uri.replace(/[?#].*/s, '').slice(-MAX_FILENAME_CHARS))?.[0] ?? '');
  return { type: 'file-data', data, mediaType, ...(filename && { filename }) };
}

/** `Image/PNG; q=1` is `image/png`. */
function essenceOf(mediaType = ''): string {
  return mediaType.replace(/;.*/s, '').trim().toLowerCase() || 'application/octet-stream';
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
