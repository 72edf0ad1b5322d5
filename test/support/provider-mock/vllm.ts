import * as chat from './chat-completions.ts';
import type { Wire } from './dialect.ts';
import { isImage } from './media.ts';
import { openaiErrors } from './openai.ts';
import { isObject, parsed, randomId } from './values.ts';

// From memory.
const failure = (code: number, type: string, message: string) => ({
  status: code,
  body: { error: { message, type, param: null, code } },
  message,
});
const invalid = (message: string) => failure(400, 'BadRequestError', message);
const isKimi = (modelId: string) => /kimi/i.test(modelId);

/** Most of what vLLM refuses, the model's chat template refuses. A model id with "kimi" or "gemma" brings in theirs. */
export const vllm: Wire = {
  modelId: 'mock-gpt',
  load: chat.loadCompatible('mock'),
  path: chat.CHAT_PATH,
  read: chat.readChat,

  // From memory, but for Kimi's ids.
  *faults({ body: { messages, tools, tool_choice, max_tokens }, modelId }) {
    if (max_tokens < 1) yield `max_tokens must be at least 1, got ${max_tokens}.`;
    if (tools?.length === 0) yield '`tools` must not be an empty array.';
    if (tool_choice && tool_choice !== 'none' && !tools) yield 'When using `tool_choice`, `tools` must be set.';
    for (const part of chat.partsIn(messages)) {
      if (part.type === 'file') yield 'Unknown part type: file';
      const base64 = part.image_url && chat.mediaIn(part)!.base64;
      if (base64 !== undefined && !isImage(base64)) yield 'cannot identify image file';
    }
    for (const { id, function: call } of chat.callsIn(messages)) {
      if (!isObject(parsed(call.arguments))) yield 'Can only get item pairs from a mapping.';
      // With any other id in its history, the real model answers with nothing: github.com/getkimchi/kimchi/pull/1066.
      // The mock refuses, in words of its own, so that a test sees it.
      if (isKimi(modelId) && id.replace(/:\d+$/, ':') !== `functions.${call.name}:`) {
        yield `The tool call id ${id} is not of the form functions.${call.name}:<index>`;
      }
    }
    // Only some templates check this. The second wording is the mock's own.
    yield* chat.pairingFaults(messages, {
      stray: () => 'Message has tool role, but there was no previous assistant message with a tool call!',
      unanswered: (ids) => `Tool calls without a result: ${ids.join(', ')}`,
    });
    const turns = messages.filter(({ role }: any) => role !== 'system');
    if (
      /gemma/i.test(modelId) &&
      turns.some(({ role }: any, at: number) => (role === 'assistant') !== (at % 2 === 1))
    ) {
      yield 'Conversation roles must alternate user/assistant/user/assistant/...';
    }
  },

  invalid,
  // vLLM has no limits or accounts of its own. Those errors are a gateway's, in OpenAI's form.
  errors: (exchange) => ({
    ...openaiErrors(exchange),
    server: failure(500, 'InternalServerError', 'EngineCore encountered an issue.'),
    'model-not-found': failure(404, 'NotFoundError', `The model \`${exchange.modelId}\` does not exist.`),
  }),
  // From memory.
  noVision: (modelId) => invalid(`${modelId} is not a multimodal model`),
  countsCap: true,
  // github.com/vllm-project/vllm/issues/42474
  overflow: ({ input, cap, limit }) =>
    invalid(
      `This model's maximum context length is ${limit} tokens. However, you requested ${cap} output tokens and your prompt contains at least ${input} input tokens, for a total of at least ${input + cap} tokens.`,
    ),

  // Kimi counts the calls of the whole conversation: github.com/vybestack/llxprt-code/issues/713
  callId: (name, position, { modelId, view }) =>
    isKimi(modelId) ? `functions.${name}:${view.callIds.length + position}` : `chatcmpl-tool-${randomId(32)}`,
  stream: (reply, exchange) =>
    chat.streamChat(reply, exchange, { reasoning: ({ text }) => [{ reasoning_content: text }] }),
};
