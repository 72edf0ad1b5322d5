// Tool inputs and outputs as JSON values.

/** Unlike `instanceof`, this holds across realms. */
export const kindOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  const prototype: unknown = kindOf(value) === 'Object' && Object.getPrototypeOf(value);
  return prototype === null || (prototype !== false && Object.getPrototypeOf(prototype) === null);
}

/** The content of an object for which JSON would write `{}`. */
function contentOf(object: object): unknown {
  const kind = kindOf(object);
  if (kind === 'Set') return [...(object as Set<unknown>)];
  if (kind === 'RegExp') return (object as RegExp).toString();
  if (kind === 'Error') return { name: (object as Error).name, message: (object as Error).message };
  if (['Map', 'Headers', 'URLSearchParams'].includes(kind)) {
    const entries = [...(object as Map<unknown, unknown>)];
    const keys = new Set(entries.map(([key]) => key).filter((key) => typeof key === 'string'));
    return keys.size === entries.length ? Object.fromEntries(entries) : entries;
  }
  return `[${kind === 'Object' ? object.constructor?.name : kind}, which has no JSON form]`;
}

function mend(_: string, part: unknown): unknown {
  if (typeof part === 'string' || typeof part === 'bigint') return String(part).toWellFormed();
  if (typeof part !== 'object' || part === null || Array.isArray(part)) return part;
  const keys = Object.keys(part);
  if (keys.length === 0 && !isPlainObject(part)) return mend(_, contentOf(part));
  if (keys.every((key) => key.isWellFormed())) return part;
  return Object.fromEntries(Object.entries(part).map(([key, field]) => [key.toWellFormed(), field]));
}

/** A copy as JSON. Providers refuse half a surrogate pair, which a tool's `slice` easily makes. */
export function wellFormed<T>(value: T): T {
  return JSON.parse(JSON.stringify(value, mend) ?? 'null') as T;
}
