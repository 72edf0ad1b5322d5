// Reads and checks a request to the Gemini API.
import type { Exchange } from './dialect.ts';
import { isImage, sniff } from './media.ts';
import { subschemas } from './schema.ts';
import { firstRepeated, isObject } from './values.ts';
import { Reading } from './view.ts';

// @ai-sdk/google's convert-to-google-generative-ai-messages.ts puts this on a call that has no signature.
const NO_SIGNATURE = 'skip_thought_signature_validator';
// github.com/EvanZhouDev/gemini-ai/issues/3 for the images. The other types are from memory.
const MEDIA_TYPES = /^(image\/(png|jpeg|webp|heic|heif)|application\/pdf|(text|audio|video)\/.+)$/;
const RESULT_MEDIA_TYPES = /^(image\/(png|jpeg|webp)|application\/pdf|text\/plain)$/;

const declarationsOf = (tools: any[] = []): any[] => tools.flatMap((tool) => tool.functionDeclarations ?? []);
const fieldOf = (path: string) => `* GenerateContentRequest.${path}`;

export function readGoogle({ systemInstruction, tools = [], toolConfig, generationConfig, contents = [] }: any) {
  const reading = new Reading();
  reading.system = (systemInstruction?.parts ?? []).map(({ text }: any) => text);
  reading.tools = tools
    .flatMap((tool: any) => tool.functionDeclarations ?? { name: Object.keys(tool)[0] })
    .map(({ name, description, parameters, parametersJsonSchema }: any) => ({
      name,
      description,
      schema: parameters ?? parametersJsonSchema,
    }));
  reading.forbidsCalls = toolConfig?.functionCallingConfig?.mode === 'NONE';
  reading.outputCap = generationConfig?.maxOutputTokens;

  function read({ text, thought, thoughtSignature, functionCall, functionResponse, inlineData, fileData }: any) {
    if (thought) reading.reasoning.push(text);
    else reading.addText(text);
    if (thoughtSignature !== NO_SIGNATURE) reading.reasoning.push(thoughtSignature);
    if (functionCall) reading.addCall(functionCall.id, functionCall.args);
    if (functionResponse) reading.addText(functionResponse.response?.content ?? functionResponse.response);
    functionResponse?.parts?.forEach(read);
    const file = inlineData ?? fileData;
    if (file) reading.media.push({ mediaType: file.mimeType, base64: file.data });
  }
  for (const { parts } of contents) parts.forEach(read);
  return reading;
}

export function* googleFaults(exchange: Exchange) {
  const { contents, tools } = exchange.body;
  yield* toolFaults(declarationsOf(tools));
  for (const [at, { parts }] of contents.entries()) {
    // From memory.
    if (parts.length === 0) yield `${fieldOf(`contents[${at}].parts`)}: contents.parts must not be empty.\n`;
    for (const [index, part] of parts.entries()) yield* partFaults(part, `contents[${at}].parts[${index}]`);
  }
  yield* orderFaults(contents, exchange.modelId);
  yield* signatureFaults(exchange);
}

function* toolFaults(declarations: any[]) {
  // From memory.
  const repeated = firstRepeated(declarations.map(({ name }) => name));
  if (repeated !== undefined) yield `Duplicate function declaration found: ${repeated}`;
  for (const [at, { name, parameters }] of declarations.entries()) {
    const field = fieldOf(`tools[0].function_declarations[${at}]`);
    if (!/^[a-zA-Z_][\w.:-]{0,63}$/.test(name)) {
      yield `${field}.name: Invalid function name. Must start with a letter or an underscore. Must be alphameric (a-z, A-Z, 0-9), underscores (_), dots (.), colons (:), or dashes (-), with a maximum length of 64.\n`;
    }
    if (parameters && parameters.type !== 'object') {
      yield `Unable to submit request because \`${name}\` functionDeclaration parameters schema should be of type OBJECT.`;
    }
    for (const [schema, keys] of subschemas(parameters)) {
      const path = `.${keys.join('.')}`.replace(/\.(properties|\w+Of)\.([^.]*)/g, '.$1[$2]').replace(/^\.$/, '');
      for (const fault of schemaFaults(schema)) yield `${field}.parameters${path}.${fault}\n`;
    }
  }
}

/**
 * Reports of 2024 and 2025 show three more refusals: an object with no properties, a schema with no type, and most
 * formats of strings. They are left out, since the package now sends all three as a matter of course.
 */
function* schemaFaults({ type, items, anyOf, format, properties, required, enum: values = [] }: any) {
  // github.com/router-for-me/CLIProxyAPI/issues/5292
  if (type === 'array' && !items) yield 'items: missing field.';
  // The next two are named in @ai-sdk/google's convert-json-schema-to-openapi-schema.ts. Their wording is from memory.
  if (anyOf && (items || format || properties)) {
    yield 'any_of: schema specified other fields alongside any_of. When using any_of, it must be the only field set.';
  }
  if (items && type !== 'array') yield 'items: field predicate failed: $type == Type.ARRAY';
  // From memory.
  if (Array.isArray(items)) yield 'items: Proto field is not repeating, cannot start list.';
  if (type !== 'object' && Object.keys(properties ?? {}).length > 0) yield 'properties: only allowed for OBJECT type';
  if (type !== 'object' && required?.length > 0) yield 'required: only allowed for OBJECT type';
  for (const [at, key] of [required ?? []].flat().entries()) {
    if (!Object.hasOwn(properties ?? {}, key)) yield `required[${at}]: property is not defined`;
  }
  if (values.includes('')) yield `enum[${values.indexOf('')}]: cannot be empty`;
}

function* partFaults({ text, thoughtSignature, functionCall, functionResponse, inlineData }: any, path: string) {
  // github.com/boldsoftware/sketch/issues/68
  if (text === '' && !thoughtSignature) {
    yield `${fieldOf(path)}.data: required oneof field 'data' must have one initialized field\n`;
  }
  // From memory.
  if ((functionCall ?? functionResponse)?.name === '') {
    yield `${fieldOf(path)}.function_${functionCall ? 'call' : 'response'}.name: Name cannot be empty.\n`;
  }
  if (functionCall?.args !== undefined && !isObject(functionCall.args)) {
    yield `Invalid value at '${path}.function_call.args' (type.googleapis.com/google.protobuf.Struct)`;
  }
  if (inlineData) yield* mediaFaults(inlineData, MEDIA_TYPES);
  for (const { inlineData } of functionResponse?.parts ?? []) {
    if (inlineData) yield* mediaFaults(inlineData, RESULT_MEDIA_TYPES);
  }
}

function* mediaFaults({ mimeType, data }: any, types: RegExp) {
  // github.com/charmbracelet/crush/issues/995
  if (!types.test(mimeType)) yield `Unsupported MIME type: ${mimeType}`;
  // github.com/pollinations/pollinations/issues/4157
  if (/^image\/(png|jpeg|webp)/.test(mimeType) && !isImage(data)) {
    yield 'Unable to process input image. Please retry or report in https://developers.generativeai.google/guide/troubleshooting';
  }
  // From memory.
  if (mimeType === 'application/pdf' && sniff(data) !== mimeType) yield 'The document has no pages.';
  if (data === '') yield 'Unable to submit request because it has an empty inlineData parameter.';
}

const count = (turn: any, kind: string): number => turn?.parts.filter((part: any) => part[kind]).length ?? 0;

function* orderFaults(contents: any[], modelId: string) {
  for (const [at, turn] of contents.entries()) {
    const calls = count(turn, 'functionCall');
    // github.com/google-gemini/gemini-cli/issues/26486
    if (calls > 0 && contents[at - 1]?.role !== 'user') {
      yield 'Please ensure that function call turn comes immediately after a user turn or after a function response turn.';
    }
    // github.com/google-gemini/gemini-cli/issues/3814
    if (calls > 0 && count(contents[at + 1], 'functionResponse') !== calls) {
      yield 'Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.';
    }
    // github.com/GoogleCloudPlatform/generative-ai/pull/368
    if (count(turn, 'functionResponse') > 0 && count(contents[at - 1], 'functionCall') === 0) {
      yield 'Please ensure that function response turn comes immediately after a function call turn.';
    }
  }
  // github.com/crewAIInc/crewAI/pull/6973. The wording, and that it began with 3.6, is as public code has it.
  if (contents.at(-1).role === 'model' && parseFloat(modelId.replace('gemini-', '')) >= 3.6) {
    yield 'Requests ending with a model turn are not supported.';
  }
}

function* signatureFaults({ body: { contents }, modelId, memory }: Exchange) {
  const prompt = contents.findLastIndex((turn: any) => turn.role === 'user' && !count(turn, 'functionResponse'));
  for (const [at, { role, parts }] of contents.entries()) {
    for (const [index, { thoughtSignature: signature, inlineData }] of parts.entries()) {
      // github.com/google-gemini/gemini-cli/issues/13467
      if (signature && signature !== NO_SIGNATURE && !memory.signed.has(signature))
        yield 'Corrupted thought signature.';
      // From memory.
      if (role === 'model' && inlineData && !signature && /^gemini-3.*-image/.test(modelId)) {
        yield `Image part is missing a thought_signature in content position ${at + 1}, part position ${index + 1}.`;
      }
    }
    // github.com/lbjlaq/Antigravity-Manager/issues/3202. That only the turn in progress is checked is from memory.
    const first = parts.find((part: any) => part.functionCall);
    if (first && !first.thoughtSignature && at > prompt && modelId.startsWith('gemini-3')) {
      yield `Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly, and missing thought_signature may lead to degraded model performance. Additional data, function call \`default_api:${first.functionCall.name}\` , position ${at + 1}. Please refer to https://ai.google.dev/gemini-api/docs/thought-signatures for more details.`;
    }
  }
}
