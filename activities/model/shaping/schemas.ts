// A tool's schema as every provider takes it. It only has to guide the model: input is checked against the real one.
import { isPlainObject } from '../../../transcripts/values.ts';

type Node = Record<string, unknown>;

const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const UNIONS = ['anyOf', 'oneOf', 'allOf'];
const SUBSCHEMAS = ['items', 'additionalProperties', 'not', 'if', 'then', 'else', 'contains', 'propertyNames'];
const SUBSCHEMA_MAPS = ['properties', 'patternProperties', '$defs', 'definitions'];
/** Anthropic's rule for the keys at the top. */
const PROPERTY_KEY = /^[\w.-]{1,64}$/;
const MAX_REF_DEPTH = 8;
/** What a schema may grow by when its references are put in place. */
const MAX_INLINED_CHARS = 16_000;

const nodeOf = (value: unknown): Node => (isPlainObject(value) ? value : {});
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const mapValues = (node: Node, map: (value: unknown) => unknown): Node =>
  Object.fromEntries(Object.entries(node).map(([key, value]) => [key, map(value)]));

function eitherOf(choices: unknown[]): Node {
  const distinct = [...new Map(choices.map((choice) => [JSON.stringify(choice), nodeOf(choice)])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {});
}

function lookUp(ref: string, root: Node): Node {
  const path = ref.split('/').slice(1);
  return path.reduce((node, key) => nodeOf(node[key.replaceAll('~1', '/').replaceAll('~0', '~')]), root);
}

/** One object with the properties of all the branches. It requires only what every choice does. */
function merged(given: Node, root: Node, depth = 0): Node {
  const { $ref, anyOf, oneOf, allOf, not, enum: values, const: value, ...own } = given;
  if (depth > MAX_REF_DEPTH) return own;
  const branches = (list: unknown[]): Node[] => list.map((branch) => merged(nodeOf(branch), root, depth + 1));
  const all = [own, ...branches([...listOf(allOf), ...(typeof $ref === 'string' ? [lookUp($ref, root)] : [])])];
  const some = branches([...listOf(anyOf), ...listOf(oneOf)]);
  const choices = new Map<string, unknown[]>();
  for (const [key, schema] of [...all, ...some].flatMap(({ properties }) => Object.entries(nodeOf(properties))))
    choices.set(key, [...(choices.get(key) ?? []), schema]);
  const common = listOf(some[0]?.required).filter((key) =>
    some.every(({ required }) => listOf(required).includes(key)),
  );
  const required = [...new Set([...all.flatMap((branch) => listOf(branch.required)), ...common])];
  return {
    ...own,
    type: 'object',
    properties: Object.fromEntries([...choices].map(([key, schemas]) => [key, eitherOf(schemas)])),
    ...(required.length > 0 && { required }),
  };
}

/** Applies `change` to every schema in a schema, from the inside out. */
function rewritten(given: unknown, change: (node: Node) => Node): unknown {
  if (Array.isArray(given)) return given.map((each) => rewritten(each, change));
  if (!isPlainObject(given)) return given;
  const node = { ...given };
  const inner = (value: unknown): unknown => rewritten(value, change);
  for (const key of [...UNIONS, ...SUBSCHEMAS, 'prefixItems']) if (key in node) node[key] = inner(node[key]);
  for (const key of SUBSCHEMA_MAPS) if (key in node) node[key] = mapValues(nodeOf(node[key]), inner);
  return change(node);
}

/** Every type is one of JSON's, every array has one schema for its items, and all that is required is a property. */
function withCommonRules(node: Node): Node {
  const { items, prefixItems, additionalItems, required, ...rest } = node;
  if (![node.type].flat().every((type) => TYPES.includes(type as string))) delete rest.type;
  if (node.properties) rest.properties = mapValues(nodeOf(node.properties), nodeOf);
  const isArray = [node.type].flat().includes('array');
  const known = listOf(required).filter((key) => !node.properties || Object.hasOwn(node.properties, String(key)));
  return {
    ...rest,
    ...((isArray || items !== undefined) && { items: eitherOf([...listOf(prefixItems), ...[items || []].flat()]) }),
    ...(Array.isArray(required) && { required: known }),
  };
}

/** Gemini reads a part of OpenAPI: an enum is of strings, and a union stands alone. */
function withGeminiRules(node: Node): Node {
  const { enum: values, const: value, properties, required, items, ...rest } = node;
  const description = typeof node.description === 'string' ? `${node.description} ` : '';
  const types = listOf(node.type).filter((type) => type !== 'null');
  const choices =
    types.length > 1 ? types.map((type) => withGeminiRules({ ...node, type })) : (node.anyOf ?? node.oneOf);
  if (choices) return { anyOf: choices };
  const type = types[0] ?? node.type ?? (properties ? 'object' : items ? 'array' : undefined);
  const allowed = value === undefined ? listOf(values) : [value];
  const isEnum = allowed.length > 0 && allowed.every((each) => typeof each === 'string' && each);
  const keys = nodeOf(properties);
  return {
    ...rest,
    type,
    ...(isEnum && { type: 'string', enum: allowed }),
    ...(!isEnum &&
      allowed.length > 0 && {
        description: `${description}One of ${JSON.stringify(allowed)}.`,
      }),
    ...(type === 'object' && {
      properties: keys,
      required: listOf(required).filter((key) => Object.hasOwn(keys, String(key))),
    }),
    ...(type === 'array' && { items: Object.keys(nodeOf(items)).length > 0 ? items : { type: 'string' } }),
  };
}

/** Puts what each reference names in its place. One that leads round in a circle, or too deep, keeps only its type. */
function inlined(schema: unknown, root: Node, depth: number, open: string[] = []): unknown {
  return rewritten(schema, ({ $ref, $defs, definitions, ...node }) => {
    if (typeof $ref !== 'string') return node;
    if (open.includes($ref) || open.length >= depth) return { type: lookUp($ref, root).type ?? 'object', ...node };
    return { ...nodeOf(inlined(lookUp($ref, root), root, depth, [...open, $ref])), ...node };
  });
}

export interface ShapedSchema {
  schema: Node;
  /** It no longer says what must be given, so the tool's description has to. */
  isLossy: boolean;
}

export function commonSchema(given: unknown): ShapedSchema {
  const root = nodeOf(given);
  const top = merged(root, root);
  const entries = Object.entries(nodeOf(top.properties));
  const legal = entries.filter(([key]) => PROPERTY_KEY.test(key));
  const isLossy = legal.length < entries.length || [...UNIONS, 'not'].some((key) => key in root);
  if (isLossy) delete top.additionalProperties;
  return { schema: nodeOf(rewritten({ ...top, properties: Object.fromEntries(legal) }, withCommonRules)), isLossy };
}

export function geminiSchema({ schema, isLossy }: ShapedSchema): ShapedSchema {
  const { $defs, definitions, ...top } = schema;
  const most = JSON.stringify(schema).length + MAX_INLINED_CHARS;
  // Types that refer to each other multiply at each level, so it goes one level at a time.
  let fitting = inlined(top, schema, 0);
  let isCut = false;
  for (let depth = 1; depth <= MAX_REF_DEPTH + 1 && !isCut; depth++) {
    const deeper = inlined(top, schema, depth);
    isCut = JSON.stringify(deeper).length > most;
    if (!isCut) fitting = deeper;
  }
  return { schema: nodeOf(rewritten(fitting, withGeminiRules)), isLossy: isLossy || isCut };
}

/** The properties at the top, with their types and descriptions alone. */
export function plainSchema({ schema, isLossy }: ShapedSchema): ShapedSchema {
  const properties = mapValues(nodeOf(schema.properties), (property) => {
    const { type, description } = nodeOf(property);
    return { type: typeof type === 'string' && type !== 'array' ? type : undefined, description };
  });
  if (!isLossy && JSON.stringify(properties) === JSON.stringify(schema.properties)) return { schema, isLossy };
  return { schema: { type: 'object', properties, required: schema.required }, isLossy: true };
}
