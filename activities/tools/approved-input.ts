// A schema that reads the clock or makes an id gives another value at each parse, and only the one that was shown may run.
import { isPlainObject, kindOf, wellFormed } from '../../transcripts/values.ts';

export const shownOf = (value: unknown): string => JSON.stringify(wellFormed(value));

function differs(): never {
  throw new Error("Not run: the tool's schema no longer gives the input that was approved. Make the call again.");
}

/** Gives the values of `shown`, which is JSON, the types that they have in `fresh`. Throws if the two differ in shape. */
export function restored(shown: unknown, fresh: unknown): unknown {
  if (shownOf(fresh) === JSON.stringify(shown)) return fresh;
  const kind = kindOf(fresh);
  if (typeof shown === 'string' && kind === 'Date') return new Date(shown);
  if (typeof shown === 'string' && kind === 'BigInt') return BigInt(shown);
  if (typeof shown === 'string' && kind === 'URL') return new URL(shown);
  if (isPlainObject(shown) && Array.isArray(shown.data) && Buffer.isBuffer(fresh)) return Buffer.from(shown.data);
  if (Array.isArray(shown) && kind === 'Set') return new Set(restored(shown, [...(fresh as [])]) as []);
  if (typeof shown === 'object' && shown && kind === 'Map' && JSON.stringify(shown) !== '{}')
    return new Map(restored(Array.isArray(shown) ? shown : Object.entries(shown), [...(fresh as [])]) as []);
  if (Array.isArray(shown) && Array.isArray(fresh) && shown.length === fresh.length)
    return shown.map((item, index) => restored(item, fresh[index]));
  if (isPlainObject(shown) && isPlainObject(fresh)) {
    const keys = Object.keys(wellFormed(fresh));
    if (keys.sort().join() !== Object.keys(shown).sort().join()) differs();
    return { ...fresh, ...Object.fromEntries(keys.map((key) => [key, restored(shown[key], fresh[key])])) };
  }
  // 0.1.0 showed a Map, a Set and the like as this.
  if (JSON.stringify(shown) === '{}' && JSON.stringify(fresh) === '{}') return fresh;
  return typeof fresh !== 'object' && typeof shown === typeof fresh ? shown : differs();
}
