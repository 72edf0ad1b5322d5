// What the dialects of /chat/completions share.
import type { Exchange, Stream } from './dialect.ts';
import { type Media, mediaAt } from './media.ts';
import type { FullReply } from './reply.ts';
import { dataEvent, partsOf, randomId } from './values.ts';
import { Reading } from './view.ts';

export const CHAT_PATH = /^\/v1\/chat\/completions$/;

export const loadCompatible = (name: string) => async () => {
  const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
  return (settings: { baseURL: string }) => createOpenAICompatible({ ...settings, name, includeUsage: true });
};

export function readChat({ messages = [], tools = [], tool_choice, max_tokens, max_completion_tokens }: any) {
  const reading = new Reading();
  reading.tools = tools.map(({ function: { name, description, parameters } = {} as any, type }: any) => ({
    name: name ?? type,
    description,
    schema: parameters,
  }));
  reading.forbidsCalls = tool_choice === 'none';
  reading.outputCap = max_completion_tokens ?? max_tokens;
  for (const { role, content, tool_calls = [], reasoning_content, reasoning, reasoning_details } of messages) {
    const details = reasoning_details?.flatMap(({ text, signature, data }: any) => [text, signature, data]);
    reading.reasoning.push(...(details ?? [reasoning_content ?? reasoning]));
    for (const part of partsOf(content)) {
      const media = mediaIn(part);
      if (media) reading.media.push(media);
      else if (part.type === 'thinking') reading.reasoning.push(...part.thinking.map(({ text }: any) => text));
      else if (role === 'system' || role === 'developer') reading.system.push(part.text);
      else reading.addText(part.text);
    }
    for (const call of tool_calls) reading.addCall(call.id, call.function.arguments);
  }
  return reading;
}

export function mediaIn({ image_url, file, document_url, input_audio, video_url }: any): Media | undefined {
  if (image_url) return mediaAt(image_url.url ?? image_url, 'image/*');
  if (video_url) return mediaAt(video_url.url, 'video/*');
  if (file || document_url) return mediaAt(document_url ?? file.file_data, 'application/pdf');
  if (input_audio) return { mediaType: `audio/${input_audio.format}`, base64: input_audio.data };
}

export const callsIn = (messages: any[]): any[] => messages.flatMap(({ tool_calls }) => tool_calls ?? []);
export const partsIn = (messages: any[]): any[] => messages.flatMap(({ content }) => partsOf(content));

/** Each call has one result, in the messages right after it. `words` are the provider's for the two faults. */
export function* pairingFaults<T>(messages: any[], words: { stray(id: string): T; unanswered(ids: string[]): T }) {
  let open: string[] = [];
  for (const { role, tool_call_id, tool_calls = [] } of [...messages, {}]) {
    if (role !== 'tool') {
      if (open.length > 0) yield words.unanswered(open);
      open = tool_calls.map(({ id }: any) => id);
    } else if (open.includes(tool_call_id)) open.splice(open.indexOf(tool_call_id), 1);
    else yield words.stray(tool_call_id);
  }
}

interface Manner {
  /** The deltas that carry reasoning. */
  reasoning(reasoning: NonNullable<FullReply['reasoning']>): object[];
  /** Whether a call comes in one delta. */
  hasWholeCalls?: boolean;
  /** Whether usage comes with the finish reason, not in a chunk of its own. */
  hasUsageInFinish?: boolean;
  filtered?: string;
  /** The chunk that carries an error, if it is not the error's body. */
  errorChunk?(body: any): object;
}

export function streamChat(reply: FullReply, { modelId }: Exchange, manner: Manner): Stream {
  const { reasoning, texts, calls, usage, finishIn } = reply;
  const head = { id: `chatcmpl-${randomId(24)}`, object: 'chat.completion.chunk', created: 1, model: modelId };
  const chunk = (delta: object, finish_reason: string | null = null, more = {}) =>
    dataEvent({ ...head, choices: [{ index: 0, delta, finish_reason }], ...more });
  const joined = (deltas: object[]) => deltas.map((delta) => chunk(delta)).join('');
  const callChunk = ({ id, name, json, pieces }: FullReply['calls'][number], index: number) => {
    const [first, ...rest] = manner.hasWholeCalls ? [json] : ['', ...pieces];
    return joined([
      { tool_calls: [{ index, id, type: 'function', function: { name, arguments: first } }] },
      ...rest.map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]);
  };

  const counts = usage && {
    prompt_tokens: usage.prompt,
    completion_tokens: usage.output,
    total_tokens: usage.prompt + usage.output + usage.beside,
    prompt_tokens_details: { cached_tokens: usage.cacheRead },
  };
  const { filtered = 'content_filter', errorChunk } = manner;
  const reason = finishIn({ stop: 'stop', calls: 'tool_calls', length: 'length', 'content-filter': filtered });
  const last = manner.hasUsageInFinish
    ? chunk({ content: '' }, reason, { usage: counts })
    : chunk({}, reason) + (counts ? dataEvent({ ...head, choices: [], usage: counts }) : '');
  return {
    start: chunk({ role: 'assistant', content: '' }),
    chunks: [
      ...(reasoning ? [joined(manner.reasoning(reasoning))] : []),
      ...texts.map((content) => chunk({ content })),
      ...calls.map(callChunk),
    ],
    end: `${last}data: [DONE]\n\n`,
    failWith: ({ body }) => dataEvent(errorChunk ? { ...head, ...errorChunk(body) } : (body as object)),
  };
}

/** How a stream ends that has failed, where the finish reason says so. */
export const FAILED_CHOICES = [{ index: 0, delta: { content: '' }, finish_reason: 'error' }];
