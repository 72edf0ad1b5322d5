import type { Exchange, Stream, Wire } from './dialect.ts';
import { googleFaults, readGoogle } from './google-request.ts';
import { type FullReply, newSignature, sign } from './reply.ts';
import { dataEvent, MIB, parsed, randomId } from './values.ts';

// The body's form: @ai-sdk/google's google-error.ts
const failure = (code: number, status: string, message: string, details?: object[]) => ({
  status: code,
  body: { error: { code, message, status, details } },
  message,
});
const invalid = (message: string, details?: object[]) => failure(400, 'INVALID_ARGUMENT', message, details);
const detail = (type: string, fields: object) => ({ '@type': `type.googleapis.com/google.rpc.${type}`, ...fields });

/** Only the id tells a minute's quota from a day's, which names a short wait too: github.com/diegosouzapw/OmniRoute/issues/9504 */
function overQuota(period: 'Minute' | 'Day', modelId: string, retryAfter?: number | string) {
  const seconds =
    typeof retryAfter === 'string' ? Math.max(0, (Date.parse(retryAfter) - Date.now()) / 1000) : retryAfter;
  const quotaMetric = 'generativelanguage.googleapis.com/generate_content_free_tier_requests';
  const quotaId = `GenerateRequestsPer${period}PerProjectPerModel-FreeTier`;
  const message = `You exceeded your current quota, please check your plan and billing details. For more information on this error, head to: https://ai.google.dev/gemini-api/docs/rate-limits.\n* Quota exceeded for metric: ${quotaMetric}, limit: 20, model: ${modelId}`;
  const details = [detail('QuotaFailure', { violations: [{ quotaMetric, quotaId, quotaValue: '20' }] })];
  if (seconds === undefined) return failure(429, 'RESOURCE_EXHAUSTED', message, details);
  details.push(detail('RetryInfo', { retryDelay: `${seconds}s` }));
  return failure(429, 'RESOURCE_EXHAUSTED', `${message}\nPlease retry in ${seconds}s.`, details);
}

export const google: Wire = {
  modelId: 'gemini-3.6-flash',
  load: async () => (await import('@ai-sdk/google')).createGoogleGenerativeAI,
  path: /^\/v1\/models\/(.+):streamGenerateContent\?alt=sse$/,
  keyHeader: 'x-goog-api-key',
  read: readGoogle,
  faults: googleFaults,

  invalid,
  errors: ({ modelId }, retryAfter) => ({
    'rate-limit': overQuota('Minute', modelId, retryAfter),
    quota: overQuota('Day', modelId, retryAfter ?? 36),
    // As public code quotes it.
    'spend-cap': failure(
      429,
      'RESOURCE_EXHAUSTED',
      'Your project has exceeded its monthly spending cap. Please go to AI Studio at https://ai.studio/spend',
    ),
    // From here on, from memory.
    auth: invalid('API key not valid. Please pass a valid API key.', [
      detail('ErrorInfo', { reason: 'API_KEY_INVALID', domain: 'googleapis.com' }),
    ]),
    server: failure(500, 'INTERNAL', 'An internal error has occurred.'),
    overloaded: failure(503, 'UNAVAILABLE', 'The model is overloaded. Please try again later.'),
    'model-not-found': failure(
      404,
      'NOT_FOUND',
      `models/${modelId} is not found for API version v1beta, or is not supported for generateContent.`,
    ),
  }),
  // These two are from memory.
  noVision: (modelId) => invalid(`Image input modality is not enabled for models/${modelId}`),
  requestLimit: { bytes: 20 * MIB, failure: invalid(`Request payload size exceeds the limit: ${20 * MIB} bytes.`) },
  // github.com/google-gemini/gemini-cli/issues/13006
  overflow: ({ input, limit }) =>
    invalid(`The input token count (${input}) exceeds the maximum number of tokens allowed (${limit}).`),

  callId: () => randomId(8).toLowerCase(),
  stream,
};

function stream({ reasoning, texts, file, calls, usage, finishIn }: FullReply, { modelId, memory }: Exchange): Stream {
  const head = { modelVersion: modelId, responseId: randomId(22) };
  const chunk = (part: object, candidate = {}, more = {}) =>
    dataEvent({ candidates: [{ content: { role: 'model', parts: [part] }, ...candidate }], ...head, ...more });
  const signed = (signature = newSignature()) => (signature ? { thoughtSignature: sign(memory, signature) } : {});

  // Gemini 3 signs a reply's first call, whether or not it shows thoughts. With no call, it signs the last part.
  const signsLast = reasoning && calls.length === 0;
  const parts: object[] = texts.map((text) => ({ text }));
  if (reasoning) {
    const isAlone = signsLast && texts.length === 0;
    parts.unshift({ text: reasoning.text, thought: true, ...(isAlone && signed(reasoning.signature)) });
  }
  if (file) {
    const data = typeof file.data === 'string' ? file.data : Buffer.from(file.data).toString('base64');
    parts.push({ inlineData: { mimeType: file.mediaType, data }, ...signed() });
  }
  for (const [at, { id, name, json }] of calls.entries()) {
    parts.push({
      functionCall: { id, name, args: parsed(json || '{}') },
      ...(at === 0 && signed(reasoning?.signature)),
    });
  }

  const last = { text: '', ...(signsLast && texts.length > 0 && signed(reasoning.signature)) };
  const finishReason = finishIn({ stop: 'STOP', calls: 'STOP', length: 'MAX_TOKENS', 'content-filter': 'SAFETY' });
  const usageMetadata = usage && {
    promptTokenCount: usage.prompt,
    cachedContentTokenCount: usage.cacheRead,
    candidatesTokenCount: usage.output,
    totalTokenCount: usage.prompt + usage.output,
  };
  return {
    start: '',
    chunks: parts.map((part) => chunk(part)),
    end: chunk(last, { finishReason }, { usageMetadata }),
    failWith: ({ body }) => dataEvent(body as object),
  };
}
