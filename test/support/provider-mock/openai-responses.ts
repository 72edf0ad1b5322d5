import type { Exchange, Stream, Wire } from './dialect.ts';
import { readResponses, responsesFaults } from './openai-responses-request.ts';
import { invalid, OPENAI_REQUEST_LIMIT, openaiErrors } from './openai.ts';
import { type FullReply, sign } from './reply.ts';
import { randomId, typedEvent } from './values.ts';

// It names no numbers, and comes in the stream: github.com/the-open-agent/openagent/issues/2344
const OVERFLOW = invalid(
  'Your input exceeds the context window of this model. Please adjust your input and try again.',
  'context_length_exceeded',
  'input',
);

export const openaiResponses: Wire = {
  modelId: 'gpt-5',
  load: async () => (await import('@ai-sdk/openai')).createOpenAI,
  method: 'responses',
  path: /^\/v1\/responses$/,
  read: readResponses,
  faults: responsesFaults,

  invalid,
  errors: openaiErrors,
  // From memory.
  noVision: (modelId) => invalid(`Model '${modelId}' does not support image inputs.`, null, 'input'),
  requestLimit: OPENAI_REQUEST_LIMIT,
  overflow: () => ({
    status: 200,
    headers: { 'content-type': 'text/event-stream' },
    body: created('') + typedEvent('error', { sequence_number: 1, ...OVERFLOW.body }) + failed(OVERFLOW.body),
    message: OVERFLOW.message,
  }),

  callId: () => `call_${randomId(24)}`,
  stream,
};

// The events are those of openaiResponsesChunkSchema in @ai-sdk/openai's openai-responses-api.ts.
const event = (type: string, data: object) => typedEvent(`response.${type}`, { sequence_number: 0, ...data });
const created = (model: string) => event('created', { response: { id: `resp_${randomId(48)}`, created_at: 1, model } });
const failed = ({ error: { code, type, message } }: any) =>
  event('failed', { response: { status: 'failed', error: { code: code ?? type, message } } });

function stream(reply: FullReply, { body, modelId, memory, options }: Exchange): Stream {
  const { reasoning, webSearch, texts, calls, usage, finishIn } = reply;
  const chunks: string[] = [];
  let count = 0;
  let reasoningId: string | undefined;
  /** Each group of events is one chunk. */
  function addItem(prefix: string, fields: any, groups: [string, object][][], unfinished = {}) {
    const item = { id: `${prefix}_${randomId(48)}`, status: 'completed', ...fields };
    const output_index = count++;
    if (body.store !== false && !options.zeroRetention) memory.items.set(item.id, { item, reasoningId });
    const at = { item_id: item.id, output_index };
    const parts = groups.map((group) => group.map(([type, data]) => event(type, { ...at, ...data })));
    const added = { ...item, status: 'in_progress', ...unfinished };
    parts[0]!.unshift(event('output_item.added', { output_index, item: added }));
    parts.at(-1)!.push(event('output_item.done', { output_index, item }));
    chunks.push(...parts.map((events) => events.join('')));
    return item.id;
  }

  if (reasoning) {
    const { text, signature } = reasoning;
    const isEncrypted = signature && body.include?.includes('reasoning.encrypted_content');
    const encrypted_content = isEncrypted ? sign(memory, signature) : undefined;
    const first = { summary_index: 0 };
    const events: [string, object][] = [
      ['reasoning_summary_part.added', first],
      ['reasoning_summary_text.delta', { ...first, delta: text }],
      ['reasoning_summary_part.done', first],
    ];
    const summary = text ? [{ type: 'summary_text', text }] : [];
    const item = { type: 'reasoning', summary, encrypted_content };
    reasoningId = addItem('rs', item, [text ? events : []], { summary: [] });
  }
  if (webSearch) {
    const sources = webSearch.results?.map(({ url }) => ({ type: 'url', url }));
    addItem('ws', { type: 'web_search_call', action: { type: 'search', query: webSearch.query, sources } }, [[]]);
  }
  if (texts.length > 0) {
    const item = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: texts.join('') }] };
    const groups = texts.map((delta): [string, object][] => [['output_text.delta', { delta }]]);
    addItem('msg', item, groups, { content: [] });
  }
  for (const { id, name, json, pieces } of calls) {
    const deltas = pieces.map((delta): [string, object] => ['function_call_arguments.delta', { delta }]);
    addItem('fc', { type: 'function_call', call_id: id, name, arguments: json }, [deltas], { arguments: '' });
  }

  const reason = finishIn({ stop: '', calls: '', length: 'max_output_tokens', 'content-filter': 'content_filter' });
  const status = reason ? 'incomplete' : 'completed';
  const counts = usage && {
    input_tokens: usage.prompt,
    input_tokens_details: { cached_tokens: usage.cacheRead },
    output_tokens: usage.output,
    total_tokens: usage.prompt + usage.output,
  };
  return {
    start: created(modelId),
    chunks,
    end: event(status, { response: { status, incomplete_details: reason ? { reason } : null, usage: counts } }),
    failWith: ({ body }, kind) => failed(kind === 'context-overflow' ? OVERFLOW.body : body),
  };
}
