import { signThinking } from './claude-thinking.ts';
import { claudeFaults, outputLimitOf, promptTooLong } from './claude.ts';
import type { Wire } from './dialect.ts';
import { newSignature, sign } from './reply.ts';
import { MIB, partsOf, randomId, typedEvent } from './values.ts';
import { Reading } from './view.ts';

// Statuses and types: platform.claude.com/docs/api/errors
const failure = (status: number, type: string, message: string) => ({
  status,
  body: { type: 'error', error: { type, message } },
  message,
});
const invalid = (message: string) => failure(400, 'invalid_request_error', message);
const overloaded = failure(529, 'overloaded_error', 'Overloaded');

export const anthropic: Wire = {
  modelId: 'claude-sonnet-4-5',
  load: async () => (await import('@ai-sdk/anthropic')).createAnthropic,
  path: /^\/v1\/messages$/,
  keyHeader: 'x-api-key',
  read: readMessages,

  *faults({ body, modelId, memory }) {
    const limit = outputLimitOf(modelId);
    // From memory.
    if (body.max_tokens < 1) yield 'max_tokens: Input should be greater than or equal to 1';
    if (body.max_tokens > limit) {
      yield `max_tokens: ${body.max_tokens} > ${limit}, which is the maximum allowed number of output tokens for ${modelId}`;
    }
    yield* claudeFaults(body, memory);
  },

  invalid,
  errors: ({ key, modelId }) => ({
    // Anthropic does not echo the key, but a gateway in front of it may.
    auth: failure(401, 'authentication_error', `invalid x-api-key: ${key}`),
    // github.com/FoundationAgents/OpenManus/issues/746
    'rate-limit': failure(
      429,
      'rate_limit_error',
      'This request would exceed the rate limit for your organization of 20,000 input tokens per minute. Please reduce the prompt length or the maximum tokens requested, or try again later.',
    ),
    // github.com/anthropics/claude-code/issues/38035
    'spend-cap': invalid(
      'You have reached your specified API usage limits. You will regain access on 2026-04-01 at 00:00 UTC.',
    ),
    // The wording from here on is from memory.
    quota: invalid(
      'Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.',
    ),
    server: failure(500, 'api_error', 'Internal server error'),
    overloaded,
    'model-not-found': failure(404, 'not_found_error', `model: ${modelId}`),
  }),
  // From memory.
  noVision: (modelId) => invalid(`'${modelId}' does not support image input.`),
  requestLimit: { bytes: 32 * MIB, failure: failure(413, 'request_too_large', 'Request exceeds the maximum size') },
  overflow: (sizes) => invalid(promptTooLong(sizes)),

  callId: () => `toolu_01${randomId(22)}`,
  stream({ reasoning, webSearch, texts, calls, usage, finishIn }, { body, modelId, memory }) {
    const chunks: string[] = [];
    let blocks = 0;
    /** Each group of deltas is one chunk. */
    const block = (content_block: object, groups: object[][] = [[]]) => {
      const index = blocks++;
      const parts = groups.map((group) => group.map((delta) => typedEvent('content_block_delta', { index, delta })));
      parts[0]!.unshift(typedEvent('content_block_start', { index, content_block }));
      parts.at(-1)!.push(typedEvent('content_block_stop', { index }));
      return parts.map((events) => events.join(''));
    };
    const inputOf = (pieces: string[]) => [pieces.map((partial_json) => ({ type: 'input_json_delta', partial_json }))];

    if (reasoning) {
      const { text: thinking, signature } = reasoning;
      signThinking(body, memory, reasoning);
      const signing = signature ? [{ type: 'signature_delta', signature }] : [];
      chunks.push(...block({ type: 'thinking', thinking: '' }, [[{ type: 'thinking_delta', thinking }, ...signing]]));
    }
    if (webSearch) {
      const id = `srvtoolu_01${randomId(22)}`;
      const input = inputOf([JSON.stringify({ query: webSearch.query })]);
      const events = block({ type: 'server_tool_use', id, name: 'web_search', input: {} }, input);
      const content = webSearch.results?.map(({ url, title = url }) => {
        const encrypted_content = sign(memory, newSignature());
        return { type: 'web_search_result', url, title, encrypted_content, page_age: null };
      });
      if (content) events.push(...block({ type: 'web_search_tool_result', tool_use_id: id, content }));
      chunks.push(events.join(''));
    }
    const textDeltas = texts.map((text) => [{ type: 'text_delta', text }]);
    if (texts.length > 0) chunks.push(...block({ type: 'text', text: '' }, textDeltas));
    for (const { id, name, pieces } of calls) {
      chunks.push(...block({ type: 'tool_use', id, name, input: {} }, inputOf(pieces)));
    }

    // The provider package refuses a stream without these fields, so "no usage" is zeros, as proxies send it.
    const inputUsage = {
      input_tokens: usage?.input ?? 0,
      cache_read_input_tokens: usage?.cacheRead ?? 0,
      cache_creation_input_tokens: usage?.cacheWrite ?? 0,
      output_tokens: 0,
    };
    const message = { id: `msg_01${randomId(22)}`, type: 'message', role: 'assistant', model: modelId, content: [] };
    const words = { stop: 'end_turn', calls: 'tool_use', length: 'max_tokens', 'content-filter': 'refusal' };
    const delta = { stop_reason: finishIn(words), stop_sequence: null };
    return {
      start: typedEvent('message_start', { message: { ...message, usage: inputUsage } }),
      chunks,
      end:
        typedEvent('message_delta', { delta, usage: { output_tokens: usage?.output ?? 0 } }) +
        typedEvent('message_stop'),
      failWith: ({ body }, kind) => typedEvent('error', kind === 'server' ? overloaded.body : (body as object)),
    };
  },
};

/** Reads a body of the Messages API. */
export function readMessages({ system, tools = [], tool_choice, max_tokens, messages = [] }: any) {
  const reading = new Reading();
  reading.system = partsOf(system).map(({ text }) => text);
  reading.tools = tools.map(({ name, description, input_schema }: any) => ({
    name,
    description,
    schema: input_schema,
  }));
  reading.forbidsCalls = tool_choice?.type === 'none';
  reading.outputCap = max_tokens;

  function read(block: any) {
    const { type, source } = block;
    if (type === 'text') reading.addText(block.text);
    else if (type.endsWith('thinking')) reading.reasoning.push(block.thinking, block.signature, block.data);
    else if (type.endsWith('tool_use')) reading.addCall(block.id, block.input);
    else if (type === 'tool_result') partsOf(block.content).forEach(read);
    else if (source) {
      const mediaType = source.media_type ?? (type === 'image' ? 'image/*' : 'application/pdf');
      const base64 = source.type === 'text' ? Buffer.from(source.data).toString('base64') : source.data;
      reading.media.push({ mediaType, base64 });
    } else reading.addText(block.content);
  }
  for (const { content } of messages) partsOf(content).forEach(read);
  return reading;
}
