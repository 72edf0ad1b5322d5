import { CHAT_PATH, mediaIn, pairingFaults, readChat, streamChat } from './chat-completions.ts';
import type { Faults, Wire } from './dialect.ts';
import * as openai from './openai.ts';
import { firstRepeated, partsOf, randomId } from './values.ts';

const { invalid } = openai;
const MAX_OUTPUT = 128_000;

export const openaiChat: Wire = {
  modelId: 'gpt-5',
  load: async () => (await import('@ai-sdk/openai')).createOpenAI,
  method: 'chat',
  path: CHAT_PATH,
  read: readChat,

  // From memory, but for what openai.ts gives a source for.
  *faults({ body: { messages, tools, tool_choice }, view: { outputCap = 0 } }) {
    if (outputCap > MAX_OUTPUT) {
      yield `max_tokens is too large: ${outputCap}. This model supports at most ${MAX_OUTPUT} completion tokens, whereas you provided ${outputCap}.`;
    }
    if (tools?.length === 0) yield emptyArray('tools');
    if (tools?.length > 128) {
      const message = `Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length ${tools.length} instead.`;
      yield invalid(message, 'array_above_max_length', 'tools');
    }
    if (tool_choice && !tools) {
      yield "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified.";
    }
    for (const [at, tool] of (tools ?? []).entries()) {
      yield* openai.functionFaults(tool.function, `tools[${at}].function`);
    }
    for (const [at, message] of messages.entries()) yield* messageFaults(message, `messages[${at}]`);
    yield* pairingFaults(messages, {
      stray: () =>
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.",
      unanswered: (ids) =>
        `An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${ids.join(', ')}`,
    });
  },

  invalid,
  errors: openai.openaiErrors,
  // From memory.
  noVision: () => invalid('Invalid content type. image_url is only supported by certain models.'),
  requestLimit: openai.OPENAI_REQUEST_LIMIT,
  // github.com/archi-physics/archi/issues/497
  overflow: ({ input, limit }) =>
    invalid(
      `Input tokens exceed the configured limit of ${limit} tokens. Your messages resulted in ${input} tokens. Please reduce the length of the messages.`,
      'context_length_exceeded',
      'messages',
    ),

  callId: () => `call_${randomId(24)}`,
  stream: (reply, exchange) => streamChat(reply, exchange, { reasoning: () => [{}] }),
};

function emptyArray(param: string) {
  const message = `Invalid '${param}': empty array. Expected an array with minimum length 1, but got an empty array instead.`;
  return invalid(message, 'empty_array', param);
}

function* messageFaults({ role, content, tool_calls }: any, path: string): Faults {
  if (content == null && !tool_calls) yield "Invalid value for 'content': expected a string, got null.";
  if (Array.isArray(content) && content.length === 0) yield emptyArray(`${path}.content`);
  if (tool_calls?.length === 0) yield emptyArray(`${path}.tool_calls`);
  for (const [at, part] of partsOf(content).entries()) {
    if (part.text) yield* openai.lengthFaults(part.text, `${path}.content`, openai.MAX_TEXT_CHARS);
    if (part.image_url && role !== 'user') {
      yield `Invalid '${path}'. Image URLs are only allowed for messages with role 'user', but this message with role '${role}' contains an image URL.`;
    }
    if (part.image_url) yield* openai.imageFaults(mediaIn(part)!);
    if (part.file) yield* openai.fileFaults(mediaIn(part)!, `${path}.content[${at}].file.file_data`);
  }
  for (const [at, call] of (tool_calls ?? []).entries()) {
    yield* openai.idFaults(call.id, `${path}.tool_calls[${at}].id`, 40);
    yield* openai.nameFaults(call.function.name, `${path}.tool_calls[${at}].function.name`);
  }
  const repeated = firstRepeated((tool_calls ?? []).map(({ id }: any) => id));
  if (repeated !== undefined) yield `Invalid parameter: Duplicate value for 'tool_call_id' of '${repeated}'.`;
}
