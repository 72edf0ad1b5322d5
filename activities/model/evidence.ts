// Gathers what an error says of itself, wherever its package or a gateway has put it.
import { messageOf } from '../../workflows/protocol/text.ts';

export interface Evidence {
  message: string;
  status?: number;
  /** The error's name first, then every name, type, code and reason in it, in its causes and in the response. */
  codes: string[];
  /** Its messages, and the response's body. */
  text: string;
  isRetryable: boolean;
  /** The response had begun well. OpenAI's package holds a stream back until its first output, so we may not have seen that. */
  wasAccepted?: boolean;
  retryAfterMs?: number;
}

const CODE_FIELDS = ['name', 'type', 'code', 'status', 'reason', 'error_code', 'quotaId', '@type', 'x-amzn-errortype'];
/** Not the request, whose text is anyone's. OpenRouter keeps the upstream's body in `metadata.raw`. */
const INNER_FIELDS = [
  'responseHeaders',
  'responseBody',
  'data',
  'error',
  'response',
  'details',
  'violations',
  'metadata',
  'raw',
  'cause',
  'lastError',
];
const MAX_DEPTH = 10;
const MAX_CHARS = 4000;
const LONGEST_RETRY_AFTER_MS = 86_400_000;

function waitOf(fields: Record<string, unknown>): number | undefined {
  const [after, afterMs, delay] = ['retry-after', 'retry-after-ms', 'retryDelay'].map((name) =>
    typeof fields[name] === 'string' && fields[name] ? fields[name] : 'none',
  ) as [string, string, string];
  const waits = [Number(afterMs), Number(after) * 1000, Date.parse(after) - Date.now(), parseFloat(delay) * 1000];
  const ms = waits.find(Number.isFinite);
  return ms === undefined ? undefined : Math.min(Math.max(0, Math.ceil(ms)), LONGEST_RETRY_AFTER_MS);
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function evidenceOf(error: unknown): Evidence {
  const seen: Evidence = { message: messageOf(error), codes: [], text: '', isRetryable: false };
  const texts = [seen.message];
  const visited = new Set<unknown>();
  function visit(value: unknown, depth: number): void {
    if (typeof value === 'string' && depth > 0) texts.push(value);
    const node = typeof value === 'string' ? parsed(value) : value;
    if (typeof node !== 'object' || node === null || depth > MAX_DEPTH || visited.has(node)) return;
    visited.add(node);
    if (Array.isArray(node)) return node.forEach((each) => visit(each, depth + 1));
    const fields = node as Record<string, unknown>;
    // An error inside a stream has the status 200, and its own in its code.
    seen.status ??= [fields.statusCode, fields.code].find(
      (each): each is number => typeof each === 'number' && each >= 400 && each < 600,
    );
    seen.wasAccepted ||= fields.statusCode === 200;
    seen.isRetryable ||= fields.isRetryable === true;
    seen.retryAfterMs ??= waitOf(fields);
    seen.codes.push(...CODE_FIELDS.map((name) => fields[name]).filter((code) => typeof code === 'string'));
    if (typeof fields.message === 'string') texts.push(fields.message);
    // The body of a stream that broke is the model's text.
    for (const name of INNER_FIELDS)
      if (name !== 'responseBody' || fields.statusCode !== 200) visit(fields[name], depth + 1);
  }
  visit(error, 0);
  return { ...seen, text: texts.map((text) => text.slice(0, MAX_CHARS)).join('\n') };
}
