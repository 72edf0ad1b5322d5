import { INLINE } from './limits.ts';

const encoder = new TextEncoder();

/** Text that may be too long for history. */
export interface TextOrRef {
  text: string;
  /** The size of the whole. */
  bytes: number;
  /** A store entry that has the whole. */
  ref?: string;
  /** `text` is only a preview. */
  cut?: true;
}

export function utf8Bytes(text: string): number {
  return encoder.encode(text).length;
}

export function jsonBytes(value: unknown): number {
  return utf8Bytes(JSON.stringify(value) ?? '');
}

/** The size of text inside a JSON payload, where a control character takes six bytes. */
export function textBytes(text: string): number {
  return jsonBytes(text) - 2;
}

/** The longest start of `text` that has at most `maxBytes` of UTF-8. */
export function startOf(text: string, maxBytes: number): string {
  return text.slice(0, encoder.encodeInto(text, new Uint8Array(maxBytes)).read);
}

/** One line of at most `maxBytes`, without control characters. */
export function preview(text: string, maxBytes: number = INLINE.previewBytes): string {
  const start = startOf(text, maxBytes - 3);
  return (start.length < text.length ? `${start}…` : start).replace(/[\p{Cc}\u2028\u2029]+/gu, ' ').toWellFormed();
}

export function whole(text: string): TextOrRef {
  return { text, bytes: textBytes(text) };
}

/** `text`, which is stored at `ref`, or a preview of it if it does not fit in `inlineBytes`. */
export function textOrRef(text: string, ref: string, inlineBytes: number): TextOrRef {
  const bytes = textBytes(text);
  if (bytes <= inlineBytes) return { text, bytes, ref };
  return { text: preview(text, Math.min(inlineBytes, INLINE.previewBytes)), bytes, ref, cut: true };
}

export function messageOf(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message;
  if (typeof message === 'string') return message;
  try {
    return typeof error === 'string' ? error : (JSON.stringify(error) ?? 'an unknown error');
  } catch {
    return 'an error that cannot be shown';
  }
}
