// Reads and checks a request to OpenAI's Responses API, whose input may refer to items that OpenAI has stored.
import type { Exchange, Faults, Memory } from './dialect.ts';
import { mediaAt } from './media.ts';
import * as openai from './openai.ts';
import { firstRepeated, partsOf } from './values.ts';
import { Reading } from './view.ts';

const { failure, invalid } = openai;
const ID_PREFIXES: Record<string, string> = { message: 'msg', reasoning: 'rs', function_call: 'fc' };

/** The input, with each reference that is still good replaced by its item. */
function itemsOf(body: any, { items }: Memory): any[] {
  return (body.input ?? []).map((item: any) =>
    item.type === 'item_reference' ? (items.get(item.id)?.item ?? item) : { type: 'message', ...item },
  );
}

function mediaIn({ type, image_url, file_data }: any) {
  if (type === 'input_image') return mediaAt(image_url, 'image/*');
  if (type === 'input_file') return mediaAt(file_data, 'application/pdf');
}

export function readResponses(body: any, memory: Memory) {
  const reading = new Reading();
  if (body.instructions) reading.system.push(body.instructions);
  reading.tools = (body.tools ?? []).map(({ type, name = type, description, parameters }: any) => ({
    name,
    description,
    schema: parameters,
  }));
  reading.forbidsCalls = body.tool_choice === 'none';
  reading.outputCap = body.max_output_tokens;
  for (const item of itemsOf(body, memory)) {
    if (item.type === 'reasoning') {
      reading.reasoning.push(...item.summary.map(({ text }: any) => text), item.encrypted_content);
    } else if (item.type.endsWith('_call')) reading.addCall(item.call_id ?? item.id, item.arguments ?? item.action);
    for (const part of partsOf(item.content ?? item.output)) {
      const media = mediaIn(part);
      if (media) reading.media.push(media);
      else if (item.role === 'system' || item.role === 'developer') reading.system.push(part.text);
      else reading.addText(part.text);
    }
  }
  return reading;
}

export function* responsesFaults(exchange: Exchange): Faults {
  const { body, memory } = exchange;
  // From memory.
  if (body.max_output_tokens < 16) {
    const message = `Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got ${body.max_output_tokens} instead.`;
    yield invalid(message, 'integer_below_min_value', 'max_output_tokens');
  }
  for (const [at, tool] of (body.tools ?? []).entries()) {
    if (tool.type === 'function') yield* openai.functionFaults(tool, `tools[${at}]`);
  }
  const items = itemsOf(body, memory);
  for (const [at, item] of items.entries()) yield* itemFaults(item, `input[${at}]`);
  yield* storageFaults(items, exchange);
  yield* pairingFaults(items);
}

function* itemFaults({ type, id, call_id, name, content, output }: any, path: string): Faults {
  const prefix = ID_PREFIXES[type];
  // From memory.
  if (id !== undefined && prefix && !id.startsWith(prefix)) {
    const message = `Invalid '${path}.id': '${id}'. Expected an ID that begins with '${prefix}'.`;
    yield invalid(message, 'invalid_value', `${path}.id`);
  }
  if (typeof call_id === 'string') yield* openai.idFaults(call_id, `${path}.call_id`, 64);
  if (type === 'function_call') yield* openai.nameFaults(name, `${path}.name`);
  for (const [at, part] of partsOf(content ?? output).entries()) {
    const param = `${path}.${content ? 'content' : 'output'}[${at}]`;
    if (part.text) yield* openai.lengthFaults(part.text, param, openai.MAX_TEXT_CHARS);
    if (part.type === 'input_image') yield* openai.imageFaults(mediaIn(part)!);
    if (part.type === 'input_file') yield* openai.fileFaults(mediaIn(part)!, `${param}.file_data`);
  }
}

function* storageFaults(items: any[], exchange: Exchange): Faults {
  const { signed, items: stored } = exchange.memory;
  const ids = items.flatMap(({ id }) => id ?? []);
  // Named in @ai-sdk/openai's convert-to-openai-responses-input.ts. The rest of the wording is from memory.
  if (firstRepeated(ids)) {
    yield `Duplicate item found with id ${firstRepeated(ids)}. Remove duplicate items from your input and try again.`;
  }
  for (const [at, { type, id, encrypted_content: encrypted }] of items.entries()) {
    if (type === 'item_reference' || (type === 'reasoning' && !encrypted && !stored.has(id))) {
      yield notFound(id, exchange);
    }
    // github.com/openai/codex/issues/8145
    if (encrypted && !signed.has(encrypted)) {
      const message = `The encrypted content ${encrypted.slice(0, 4)}...${encrypted.slice(-4)} could not be verified.`;
      yield invalid(message, 'invalid_encrypted_content');
    }
    // github.com/continuedev/continue/issues/8933
    const next = items[at + 1];
    if (type === 'reasoning' && id && !(next?.role === 'assistant' || /_call$|^reasoning$|^item_/.test(next?.type))) {
      yield invalid(
        `Item '${id}' of type 'reasoning' was provided without its required following item.`,
        null,
        'input',
      );
    }
    // github.com/continuedev/continue/issues/10018
    const needed = stored.get(id)?.reasoningId;
    if (needed && !ids.includes(needed)) {
      const message = `Item '${id}' of type '${type}' was provided without its required 'reasoning' item: '${needed}'.`;
      yield invalid(message, null, 'input');
    }
  }
}

// github.com/twentyhq/twenty/issues/20877 and github.com/continuedev/continue/issues/9101
function notFound(id: string, { body, options }: Exchange) {
  let why = '';
  if (options.zeroRetention) {
    why =
      ' Items are not persisted for Zero Data Retention organizations. Remove this item from your input and try again.';
  } else if (body.store === false) {
    why =
      ' Items are not persisted when `store` is set to false. Try again with `store` set to true, or remove this item from your input.';
  }
  return failure(404, 'invalid_request_error', null, `Item with id '${id}' not found.${why}`, 'input');
}

// The first is named in @ai-sdk/openai's convert-to-openai-responses-input.ts. The second is from memory.
function* pairingFaults(items: any[]) {
  const open: string[] = [];
  for (const { type, call_id } of items) {
    if (!call_id) continue;
    if (!type.endsWith('_output')) open.push(call_id);
    else if (open.includes(call_id)) open.splice(open.indexOf(call_id), 1);
    else yield `No tool call found for function call output with call_id ${call_id}.`;
  }
  for (const id of open) yield `No tool output found for function call ${id}.`;
}
