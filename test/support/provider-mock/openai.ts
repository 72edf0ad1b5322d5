// What OpenAI's two APIs share.
import type { Faults, Wire } from './dialect.ts';
import { COMMON_IMAGES, isImage, type Media, sizeOf, sniff } from './media.ts';
import { COMBINATORS, malformedValue, oldTuple, subschemas } from './schema.ts';
import { MIB } from './values.ts';

export const failure = (status: number, type: string, code: string | null, message: string, param?: string) => ({
  status,
  body: { error: { message, type, param: param ?? null, code } },
  message,
});
export const invalid = (message: string, code: string | null = null, param?: string) =>
  failure(400, 'invalid_request_error', code, message, param);

const NO_QUOTA = 'You exceeded your current quota, please check your plan and billing details.';

export const openaiErrors: Wire['errors'] = ({ key, modelId }) => ({
  // help.openai.com/en/articles/6614457-troubleshooting-api-usage-and-spend-limits
  quota: failure(429, 'insufficient_quota', 'insufficient_quota', NO_QUOTA),
  'spend-cap': failure(429, 'insufficient_quota', 'project_spend_limit_exceeded', NO_QUOTA),
  // Type and code: github.com/DrShushen/climb/issues/13. The wording, and all that follows, is from memory.
  'rate-limit': failure(
    429,
    'tokens',
    'rate_limit_exceeded',
    `Rate limit reached for ${modelId} in organization org-mock on tokens per min (TPM): Limit 30000, Used 29513, Requested 1200.`,
  ),
  // OpenAI masks most of the key, but a gateway in front of it may not.
  auth: failure(401, 'invalid_request_error', 'invalid_api_key', `Incorrect API key provided: ${key}.`),
  server: failure(500, 'server_error', null, 'The server had an error while processing your request.'),
  overloaded: failure(503, 'server_error', null, 'The engine is currently overloaded, please try again later.'),
  'model-not-found': failure(
    404,
    'invalid_request_error',
    'model_not_found',
    `The model \`${modelId}\` does not exist or you do not have access to it.`,
  ),
});

// From memory.
export const OPENAI_REQUEST_LIMIT = {
  bytes: 50 * MIB,
  failure: failure(413, 'invalid_request_error', null, 'The data value transmitted exceeds the capacity limit.'),
};
export const MAX_TEXT_CHARS = 10 * MIB;

// github.com/vercel/ai/issues/5171 and github.com/openai/codex/issues/14355
export function* lengthFaults(value: string, param: string, max: number): Faults {
  if (value.length <= max) return;
  const message = `Invalid '${param}': string too long. Expected a string with maximum length ${max}, but got a string with length ${value.length} instead.`;
  yield invalid(message, 'string_above_max_length', param);
}

// From memory.
export function* idFaults(value: string, param: string, max: number): Faults {
  if (value === '') {
    const message = `Invalid '${param}': empty string. Expected a string with minimum length 1, but got an empty string instead.`;
    yield invalid(message, 'empty_string', param);
  }
  yield* lengthFaults(value, param, max);
}

// From memory.
export function* nameFaults(name: string, param: string): Faults {
  yield* idFaults(name, param, 64);
  if (/^[a-zA-Z0-9_-]+$/.test(name)) return;
  const message = `Invalid '${param}': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.`;
  yield invalid(message, 'invalid_value', param);
}

export function* functionFaults({ name, parameters, strict }: any, path: string): Faults {
  yield* nameFaults(name, `${path}.name`);
  for (const fault of parameters ? schemaFaults(parameters, strict) : []) {
    const message = `Invalid schema for function '${name}': ${fault}`;
    yield invalid(message, 'invalid_function_parameters', `${path}.parameters`);
  }
}

function* schemaFaults(root: any, isStrict: boolean) {
  // github.com/chatanywhere/GPT_API_free/issues/403
  if (root.type !== 'object') {
    yield `schema must be a JSON Schema of 'type: "object"', got 'type: "${root.type ?? 'None'}"'.`;
  }
  // github.com/nspady/google-calendar-mcp/issues/39
  if ([...COMBINATORS, 'enum', 'not'].some((key) => root[key])) {
    yield "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.";
  }
  // From memory.
  if (!root.properties) yield 'In context=(), object schema missing properties.';
  if (oldTuple(root)) yield `${JSON.stringify(oldTuple(root))} is not of type 'object', 'boolean'.`;
  const malformed = malformedValue(root);
  if (malformed !== undefined) yield `${JSON.stringify(malformed)} is not valid under any of the given schemas.`;

  for (const [schema, path] of subschemas(root)) {
    const context = `In context=(${path.map((key) => `'${key}'`).join(', ')})`;
    // github.com/PrefectHQ/fastmcp/issues/2464
    if ([schema.type].flat().includes('array') && schema.items === undefined) {
      yield `${context}, array schema missing items.`;
    }
    if (!isStrict) continue;
    // github.com/makenotion/notion-mcp-server/issues/102. The other two are from memory.
    for (const key of ['allOf', 'oneOf']) if (schema[key]) yield `${context}, '${key}' is not permitted.`;
    if (schema.type === 'object' && schema.additionalProperties !== false) {
      yield `${context}, 'additionalProperties' is required to be supplied and to be false.`;
    }
    const missing = Object.keys(schema.properties ?? {}).find((key) => !schema.required?.includes(key));
    if (missing !== undefined) {
      yield `${context}, 'required' is required to be supplied and to be an array including every key in properties. Missing '${missing}'.`;
    }
  }
}

// From memory. OpenAI goes by the bytes, so an image may be of another type than is declared.
export function* imageFaults({ mediaType, base64 }: Media): Faults {
  if (base64 === undefined) return;
  if (COMMON_IMAGES.includes(mediaType) && isImage(base64) && sizeOf(base64) <= 20 * MIB) return;
  const message =
    "You uploaded an unsupported image. Please make sure your image is below 20 MB in size and is of one the following formats: ['png', 'jpeg', 'gif', 'webp'].";
  yield invalid(message, 'invalid_image_format');
}

// From memory. That only a PDF is taken is also in @ai-sdk/openai's convert-to-openai-responses-input.ts.
export function* fileFaults({ mediaType, base64 }: Media, param: string): Faults {
  if (base64 === undefined) return;
  if (mediaType !== 'application/pdf') {
    const message = `Invalid file data: '${param}'. Expected a base64-encoded data URL with an application/pdf MIME type (e.g. 'data:application/pdf;base64,SGVsbG8sIFdvcmxkIQ=='), but got unsupported MIME type '${mediaType}'.`;
    yield invalid(message, 'invalid_value', param);
  }
  if (sniff(base64) !== mediaType) {
    const message = 'The file you uploaded is badly formatted or corrupted. Please fix the file and try again.';
    yield invalid(message, 'invalid_file');
  }
}
