import { createAnthropic } from '@ai-sdk/anthropic';
import { faultInToolNames, isObject, LEGAL_NAME, withDefaults, type Wire } from './dialect.ts';

const MODEL = 'claude-sonnet-4-5';
const LEGAL_ID = /^[a-zA-Z0-9_-]+$/;
const event = (type: string, data: object = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;
const failure = (status: number, type: string, message: string) => ({
  status,
  body: { type: 'error', error: { type, message } },
});
const overloaded = failure(529, 'overloaded_error', 'Overloaded');

export const anthropic: Wire = {
  model: (baseURL, apiKey) => createAnthropic({ baseURL, apiKey })(MODEL),
  keyOf: (headers) => String(headers['x-api-key']),
  errorEvent: event('error', overloaded.body),

  error: (kind, detail) =>
    ({
      invalid: failure(400, 'invalid_request_error', detail),
      // Anthropic does not echo the key, but a gateway in front of it may.
      auth: failure(401, 'authentication_error', `invalid x-api-key: ${detail}`),
      'rate-limit': failure(429, 'rate_limit_error', 'This request would exceed the rate limit for your organization.'),
      quota: failure(400, 'invalid_request_error', 'Your credit balance is too low to access the Anthropic API.'),
      server: failure(500, 'api_error', 'Internal server error'),
      overloaded,
      'context-overflow': failure(400, 'invalid_request_error', 'prompt is too long: 205113 tokens > 200000 maximum'),
    })[kind],

  stream(reply, index) {
    const { texts, calls, usage, finish } = withDefaults(reply, index);
    const chunks: string[] = [];
    let blocks = 0;
    /** Each group of deltas is one chunk. */
    const addBlock = (content_block: object, groups: object[][]) => {
      const index = blocks++;
      const parts = groups.map((group) => group.map((delta) => event('content_block_delta', { index, delta })));
      parts[0]!.unshift(event('content_block_start', { index, content_block }));
      parts.at(-1)!.push(event('content_block_stop', { index }));
      chunks.push(...parts.map((events) => events.join('')));
    };
    if (reply.reasoning) {
      const { text: thinking, signature } = reply.reasoning;
      const signing = signature ? [{ type: 'signature_delta', signature }] : [];
      addBlock({ type: 'thinking', thinking: '' }, [[{ type: 'thinking_delta', thinking }, ...signing]]);
    }
    const textDeltas = texts.map((text) => [{ type: 'text_delta', text }]);
    if (texts.length > 0) addBlock({ type: 'text', text: '' }, textDeltas);
    for (const { id, name, pieces } of calls) {
      const deltas = pieces.map((partial_json) => ({ type: 'input_json_delta', partial_json }));
      addBlock({ type: 'tool_use', id, name, input: {} }, [deltas]);
    }

    // The provider package refuses a stream without these fields, so "no usage" is zeros, as proxies send it.
    const inputUsage = {
      input_tokens: usage?.input ?? 0,
      cache_read_input_tokens: usage?.cacheRead ?? 0,
      cache_creation_input_tokens: usage?.cacheWrite ?? 0,
      output_tokens: 0,
    };
    const message = { id: `msg_${index}`, type: 'message', role: 'assistant', model: MODEL, content: [] };
    const start = event('message_start', { message: { ...message, usage: inputUsage } });
    if (finish === 'none') return { start, chunks, end: '' };

    const reasons = { stop: calls.length ? 'tool_use' : 'end_turn', length: 'max_tokens', 'content-filter': 'refusal' };
    const delta = { stop_reason: reasons[finish], stop_sequence: null };
    const end = event('message_delta', { delta, usage: { output_tokens: usage?.output ?? 0 } }) + event('message_stop');
    return { start, chunks, end };
  },

  faultIn(body, signed) {
    const seen = new Set<string>();
    const open = new Set<string>();
    const unanswered = () => `tool_use ids without a tool_result immediately after: ${[...open].join(', ')}`;
    for (const [at, { content }] of body.messages.entries()) {
      const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
      if (blocks.length === 0) return `messages.${at}: content must be non-empty`;
      const firstOther = blocks.findIndex((block: any) => block.type !== 'tool_result');
      const results = firstOther < 0 ? blocks : blocks.slice(0, firstOther);
      for (const result of results) {
        if (!open.delete(result.tool_use_id)) return `messages.${at}: a tool_result for no open tool_use`;
        if (result.is_error && !result.content?.length) return `messages.${at}: an error result must have content`;
        if (Array.isArray(result.content) && result.content.some(isBlank)) return `messages.${at}: empty text block`;
      }
      if (open.size > 0) return unanswered();
      for (const block of blocks.slice(results.length)) {
        const fault = faultInBlock(block, seen, signed);
        if (fault) return `messages.${at}: ${fault}`;
        if (block.type === 'tool_use') for (const ids of [seen, open]) ids.add(block.id);
      }
    }
    if (open.size > 0) return unanswered();
    if (Array.isArray(body.system) && body.system.some(isBlank)) return 'system: empty text block';
    return faultInToolNames((body.tools ?? []).map((tool: any) => tool.name));
  },
};

function isBlank(block: any) {
  return block.type === 'text' && block.text.trim() === '';
}

function faultInBlock(block: any, seen: Set<string>, signed: Map<string, string>) {
  if (isBlank(block)) return 'empty text block';
  if (block.type === 'tool_result') return 'tool_result blocks must come first';
  if (block.type === 'thinking' && signed.get(block.signature) !== block.thinking) {
    return 'invalid signature in thinking block';
  }
  if (block.type !== 'tool_use') return;
  if (!LEGAL_ID.test(block.id)) return `the tool_use id does not match ${LEGAL_ID}`;
  if (seen.has(block.id)) return `duplicate tool_use id ${block.id}`;
  if (!LEGAL_NAME.test(block.name)) return `the tool_use name does not match ${LEGAL_NAME}`;
  if (!isObject(block.input)) return 'tool_use input must be a JSON object';
}
