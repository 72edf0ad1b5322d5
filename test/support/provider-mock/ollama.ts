import * as chat from './chat-completions.ts';
import type { Wire } from './dialect.ts';
import { isImage } from './media.ts';
import { failure, invalid, openaiErrors } from './openai.ts';
import { isObject, parsed, randomId } from './values.ts';
import { countTokens } from './view.ts';

/** Ollama checks little: neither the order of roles, nor ids, nor that calls have results. */
export const ollama: Wire = {
  modelId: 'qwen3:8b',
  load: chat.loadCompatible('ollama'),
  path: chat.CHAT_PATH,
  read: chat.readChat,

  *faults({ body: { messages, tools = [] } }) {
    for (const part of chat.partsIn(messages)) {
      // github.com/Kilo-Org/kilocode/issues/11878
      if (part.type !== 'text' && part.type !== 'image_url') yield 'invalid message format';
      if (part.type !== 'image_url') continue;
      // From here on, from memory.
      const { mediaType, base64 = '' } = chat.mediaIn(part)!;
      if (!/^image\/(jpe?g|png|webp)$/.test(mediaType)) yield 'invalid image input';
      if (!isImage(base64)) yield failure(500, 'api_error', null, 'failed to process inputs: image: unknown format');
    }
    if (messages.some(({ content, tool_calls }: any) => content == null && !tool_calls)) {
      yield 'invalid message content type: <nil>';
    }
    for (const call of chat.callsIn(messages)) {
      if (!isObject(parsed(call.function.arguments))) yield 'invalid tool call arguments';
    }
    for (const tool of tools) {
      if (Object.values(tool.function.parameters?.properties ?? {}).some((each) => typeof each === 'boolean')) {
        yield 'json: cannot unmarshal bool into Go struct field .tools.function.parameters.properties of type api.ToolProperty';
      }
    }
  },

  invalid,
  // From memory. Limits and accounts are a gateway's, in OpenAI's form.
  errors: (exchange) => ({
    ...openaiErrors(exchange),
    server: failure(500, 'api_error', null, 'model runner has unexpectedly stopped'),
    overloaded: failure(503, 'api_error', null, 'server busy, please try again.  maximum pending requests exceeded'),
    'model-not-found': failure(404, 'api_error', null, `model "${exchange.modelId}" not found, try pulling it first`),
  }),
  // github.com/ollama/ollama/issues/17301
  noVision: () => invalid('this model does not support image input'),
  // Only a script asks for this. The wording is as public code quotes it.
  overflow: ({ input, limit }) => invalid(`prompt too long; exceeded max context length by ${input - limit} tokens`),

  // The oldest messages go, but never the system's or the last: server/prompt.go in github.com/ollama/ollama
  truncate({ body: { messages, tools } }, limit) {
    const system = messages.filter(({ role }: any) => role === 'system');
    const others = messages.filter(({ role }: any) => role !== 'system');
    let kept = countTokens(chat.readChat({ tools, messages: [...system, ...others.splice(-1)] }));
    for (const message of others.reverse()) {
      const tokens = countTokens(chat.readChat({ messages: [message] }));
      if (kept + tokens > limit) break;
      kept += tokens;
    }
    return Math.min(kept, limit);
  },

  callId: () => `call_${randomId(8).toLowerCase()}`,
  stream: (reply, exchange) =>
    chat.streamChat(reply, exchange, { reasoning: ({ text }) => [{ reasoning: text }], hasWholeCalls: true }),
};
