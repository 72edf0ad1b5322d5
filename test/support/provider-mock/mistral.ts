// Unless another source is named, the rules are those of protocol/instruct/validator.py in github.com/mistralai/mistral-common.
import * as chat from './chat-completions.ts';
import type { Faults, Wire } from './dialect.ts';
import { isImage, sizeOf } from './media.ts';
import { malformedValue } from './schema.ts';
import { firstRepeated, LEGAL_NAME, MIB, randomId } from './values.ts';

const MAY_FOLLOW: Record<string, string[]> = {
  system: ['system', 'user', 'assistant'],
  user: ['system', 'user', 'assistant'],
  assistant: ['user', 'assistant', 'tool'],
  tool: ['assistant', 'tool'],
};

// The body's form: @ai-sdk/mistral's mistral-error.ts
const failure = (status: number, type: string, code: string | null, message: string) => ({
  status,
  body: { object: 'error', message, type, param: null, code },
  message,
});
const invalid = (message: string) => failure(400, 'invalid_request_error', null, message);
// github.com/onyx-dot-app/onyx/issues/6458
const outOfOrder = (message: string) => failure(400, 'invalid_request_message_order', '3230', message);
// github.com/cline/cline/issues/9085
const throttled = failure(429, 'rate_limited', '1300', 'Rate limit exceeded');

export const mistral: Wire = {
  modelId: 'magistral-medium-latest',
  load: async () => (await import('@ai-sdk/mistral')).createMistral,
  path: chat.CHAT_PATH,
  read: chat.readChat,

  *faults({ body: { messages, tools = [] }, modelId }) {
    yield* orderFaults(messages);
    for (const { role, content, tool_calls = [], name } of messages) {
      if (role === 'assistant' && !content?.length && tool_calls.length === 0) {
        yield 'Assistant message must have either content or tool_calls, but not none.';
      }
      if (role === 'tool' && name != null) yield* nameFaults(name);
      // From memory.
      if (firstRepeated(tool_calls.map(({ id }: any) => id))) yield 'Duplicate tool call id in assistant message';
    }
    for (const { id, function: call } of chat.callsIn(messages)) {
      if (!/^[a-zA-Z0-9]{9}$/.test(id)) yield `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`;
      yield* nameFaults(call.name);
    }
    for (const { function: declared } of tools) {
      const malformed = malformedValue(declared.parameters);
      if (malformed !== undefined) {
        yield `Invalid tool schema: ${JSON.stringify(malformed)} is not valid under any of the given schemas`;
      }
      yield* nameFaults(declared.name);
    }
    yield* partFaults(chat.partsIn(messages), modelId);
  },

  invalid,
  errors: ({ modelId }) => ({
    'rate-limit': throttled,
    // A month's limit is a 429 too: github.com/vanna-ai/vanna/issues/177. No body is known that tells it from a throttle.
    quota: throttled,
    'spend-cap': throttled,
    // The message: github.com/continuedev/continue/issues/6185. All else from here on is from memory.
    overloaded: failure(
      429,
      'service_tier_capacity_exceeded',
      '3505',
      'Service tier capacity exceeded for this model.',
    ),
    auth: { status: 401, body: { detail: 'Unauthorized' }, message: 'Unauthorized' },
    server: failure(500, 'internal_server_error', '1000', 'Service unavailable.'),
    'model-not-found': failure(400, 'invalid_model', '1500', `Invalid model: ${modelId}`),
  }),
  // From memory.
  noVision: () => failure(400, 'invalid_request_invalid_args', '3051', 'Image input is not enabled for this model'),
  // The message is as public code quotes it.
  overflow: ({ input, limit }) =>
    failure(
      400,
      'invalid_request_invalid_args',
      '3051',
      `Prompt contains ${input} tokens and 0 draft tokens, too large for model with ${limit} maximum context length`,
    ),

  callId: () => randomId(9),
  // Mistral has no finish reason for a filter, and its chunks have no place for an error: mistral-chat-language-model.ts.
  stream: (reply, exchange) =>
    chat.streamChat(reply, exchange, {
      reasoning: ({ text }) => [{ content: [{ type: 'thinking', thinking: [{ type: 'text', text }] }] }],
      hasWholeCalls: true,
      hasUsageInFinish: true,
      filtered: 'error',
      errorChunk: () => ({ choices: chat.FAILED_CHOICES }),
    }),
};

function* orderFaults(messages: any[]): Faults {
  const last = messages.at(-1);
  if (messages.length === 1 && last.role !== 'user' && last.role !== 'system') {
    yield outOfOrder('Conversation must start with a user message or system message');
  }
  if (last.role === 'assistant' && !last.prefix) {
    yield outOfOrder('Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant');
  }
  for (const [at, { role }] of messages.entries()) {
    const before = messages[at - 1]?.role;
    if (before && !MAY_FOLLOW[before]!.includes(role)) {
      yield outOfOrder(`Unexpected role '${role}' after role '${before}'`);
    }
  }
  yield* chat.pairingFaults(messages, {
    // From memory.
    stray: (id) => outOfOrder(`Unexpected tool call id ${id} in tool results`),
    unanswered: () => outOfOrder('Not the same number of function calls and responses'),
  });
}

function* nameFaults(name: string) {
  if (LEGAL_NAME.test(name)) return;
  yield `Function name was ${name} but must be a-z, A-Z, 0-9, or contain underscores and dashes, with a maximum length of 64.`;
}

// From memory.
function* partFaults(parts: any[], modelId: string) {
  if (/large|codestral|devstral/.test(modelId) && parts.some(({ type }) => type === 'thinking')) {
    yield 'Reasoning input is not enabled for this model';
  }
  const images = parts.filter(({ type }) => type === 'image_url').map((part) => chat.mediaIn(part)!);
  if (images.length > 8) yield 'Total number of images exceeds the maximum allowed of 8.';
  for (const { base64 } of images) {
    if (base64 === undefined) continue;
    if (!isImage(base64)) yield 'Image could not be loaded as a valid image. Allowed formats are JPEG, PNG, WEBP, GIF.';
    if (sizeOf(base64) > 10 * MIB) yield 'Image exceeds the maximum allowed size of 10 MB.';
  }
}
