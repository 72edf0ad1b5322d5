import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { faultInToolNames, isObject, LEGAL_NAME, withDefaults, type Wire } from './dialect.ts';

const MAX_ID_CHARS = 40;
const event = (data: object) => `data: ${JSON.stringify(data)}\n\n`;
const failure = (status: number, type: string, code: string | null, message: string) => ({
  status,
  body: { error: { message, type, param: null, code } },
});
const serverError = failure(500, 'server_error', null, 'The server had an error while processing your request.');

export const openai: Wire = {
  model: (baseURL, apiKey) => createOpenAICompatible({ name: 'mock', baseURL, apiKey, includeUsage: true })('mock-gpt'),
  keyOf: (headers) => headers.authorization?.replace('Bearer ', '') ?? '',
  errorEvent: event(serverError.body),

  error: (kind, detail) =>
    ({
      invalid: failure(400, 'invalid_request_error', null, detail),
      auth: failure(401, 'invalid_request_error', 'invalid_api_key', `Incorrect API key provided: ${detail}.`),
      'rate-limit': failure(429, 'requests', 'rate_limit_exceeded', 'Rate limit reached for requests per min (RPM).'),
      quota: failure(429, 'insufficient_quota', 'insufficient_quota', 'You exceeded your current quota.'),
      server: serverError,
      overloaded: failure(503, 'server_error', null, 'The engine is currently overloaded.'),
      'context-overflow': failure(
        400,
        'invalid_request_error',
        'context_length_exceeded',
        "This model's maximum context length is 128000 tokens. However, your messages resulted in 130512 tokens.",
      ),
    })[kind],

  stream(reply, index) {
    const { texts, calls, usage, finish } = withDefaults(reply, index);
    const head = { id: `chatcmpl-${index}`, object: 'chat.completion.chunk', created: 1, model: 'mock-gpt' };
    const delta = (delta: object, finish_reason: string | null = null) =>
      event({ ...head, choices: [{ index: 0, delta, finish_reason }] });
    const chunks = [
      ...(reply.reasoning ? [delta({ reasoning_content: reply.reasoning.text })] : []),
      ...texts.map((content) => delta({ content })),
      ...calls.map(
        ({ id, name, pieces }, index) =>
          delta({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }) +
          pieces.map((piece) => delta({ tool_calls: [{ index, function: { arguments: piece } }] })).join(''),
      ),
    ];
    const start = delta({ role: 'assistant', content: '' });
    if (finish === 'none') return { start, chunks, end: '' };

    const reasons = {
      stop: calls.length ? 'tool_calls' : 'stop',
      length: 'length',
      'content-filter': 'content_filter',
    };
    let end = delta({}, reasons[finish]);
    if (usage) {
      const prompt_tokens = usage.input + usage.cacheRead + usage.cacheWrite;
      const counts = { prompt_tokens, completion_tokens: usage.output, total_tokens: prompt_tokens + usage.output };
      const prompt_tokens_details = { cached_tokens: usage.cacheRead };
      end += event({ ...head, choices: [], usage: { ...counts, prompt_tokens_details } });
    }
    return { start, chunks, end: `${end}data: [DONE]\n\n` };
  },

  faultIn(body) {
    if (body.tools?.length === 0) return 'tools: the array is empty';
    if (body.tool_choice && !body.tools) return 'tool_choice is only allowed when tools are specified';
    const open = new Set<string>();
    for (const [at, message] of body.messages.entries()) {
      if (message.role === 'tool') {
        if (!open.delete(message.tool_call_id)) return `messages.${at}: a result for no open tool call`;
        continue;
      }
      if (open.size > 0) break;
      if (message.content == null && !message.tool_calls?.length) return `messages.${at}: content is required`;
      for (const { id, function: call } of message.tool_calls ?? []) {
        if (!id || id.length > MAX_ID_CHARS)
          return `messages.${at}: a tool call id has 1 to ${MAX_ID_CHARS} characters`;
        if (open.has(id)) return `messages.${at}: duplicate tool call id ${id}`;
        if (!LEGAL_NAME.test(call.name)) return `messages.${at}: the function name does not match ${LEGAL_NAME}`;
        // OpenAI lets this pass, but compatible servers that fill a chat template do not.
        if (!isObject(JSON.parse(call.arguments))) return `messages.${at}: arguments must be a JSON object`;
        open.add(id);
      }
    }
    if (open.size > 0) return `tool calls without a result: ${[...open].join(', ')}`;
    return faultInToolNames((body.tools ?? []).map((tool: any) => tool.function.name));
  },
};
