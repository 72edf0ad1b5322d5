import { isObject } from './values.ts';

const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];

export const COMBINATORS = ['oneOf', 'allOf', 'anyOf'];

/** A JSON Schema and all schemas in it, each with the keys that lead there. */
export function* subschemas(schema: any, path: string[] = []): Generator<[any, string[]]> {
  if (!isObject(schema)) return;
  yield [schema, path];
  for (const key of ['items', 'additionalProperties']) yield* subschemas(schema[key], [...path, key]);
  for (const key of ['properties', '$defs', 'definitions', 'prefixItems', ...COMBINATORS]) {
    for (const [name, inner] of Object.entries(schema[key] ?? {})) yield* subschemas(inner, [...path, key, name]);
  }
}

/** The first value that no draft of JSON Schema allows where it stands, of the mistakes that tools often make. */
export function malformedValue(schema: any): unknown {
  for (const [{ type = [], required = [], properties = {} }] of subschemas(schema)) {
    if (![type].flat().every((each) => TYPES.includes(each))) return type;
    if (!Array.isArray(required)) return required;
    if (!isObject(properties)) return properties;
    const noSchema = Object.values(properties).find((each) => !isObject(each) && typeof each !== 'boolean');
    if (noSchema !== undefined) return noSchema;
  }
}

/** Draft 7 wrote a tuple as a list of `items`, which draft 2020-12 does not allow. */
export function oldTuple(schema: any): unknown[] | undefined {
  return [...subschemas(schema)].map(([{ items }]) => items).find(Array.isArray);
}
