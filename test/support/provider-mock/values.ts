import { randomBytes } from 'node:crypto';

export const LEGAL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;
export const MIB = 1024 * 1024;

const ALPHANUMERICS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789';

export function randomId(length: number) {
  return Array.from(randomBytes(length), (byte) => ALPHANUMERICS[byte % ALPHANUMERICS.length]).join('');
}

export function isObject(value: unknown) {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** What the text stands for, or the text itself if it is no JSON. */
export function parsed(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function firstRepeated<T>(values: T[]) {
  const seen = new Set<T>();
  return values.find((value) => seen.size === seen.add(value).size);
}

/** Content that may be a string, a list of parts or missing, as a list. */
export function partsOf(content: any): any[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
}

/** A server-sent event with no name. */
export const dataEvent = (data: object) => `data: ${JSON.stringify(data)}\n\n`;

/** A server-sent event that is named for its type. */
export const typedEvent = (type: string, data: object = {}) => `event: ${type}\n${dataEvent({ type, ...data })}`;
