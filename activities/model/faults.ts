// Sorts a provider's errors by what to do about them. Fields decide first, and words only where a provider has no field.
import { preview } from '../../workflows/protocol/text.ts';
import { redact } from '../secrets.ts';
import { type Evidence, evidenceOf } from './evidence.ts';
import { UNFINISHED } from './gather.ts';
import { type Sizes, sizesIn } from './overflow.ts';

export type FaultKind =
  /** These two pass if we wait. */
  | 'throttle'
  | 'transient'
  /** These two are final for this model, but a fallback may answer. */
  | 'quota'
  | 'noModel'
  /** The request is refused for its size, for its output cap, or for something in it. */
  | 'overflow'
  | 'outputCap'
  | 'content'
  /** The model finished and said nothing. */
  | 'empty'
  | 'key'
  | 'final';

export interface Fault {
  kind: FaultKind;
  message: string;
  retryAfterMs?: number;
  /** The provider did no work on the request, so it cost nothing. */
  refused: boolean;
  /** The reply stopped with no word from the provider, who may have gone on, and may bill thinking that we never saw. */
  brokeOff?: boolean;
  /** A server can fail in this way on something in the request, and then does so each time. */
  mayBeContent?: boolean;
  sizes?: Sizes;
}

/** A row applies if all that it gives does. An error inside a stream may have no status, and passes a row's `only`. */
interface Row {
  kind: FaultKind;
  status?: number[];
  only?: number[];
  code?: RegExp;
  text?: RegExp;
  asksToWait?: true;
}

const ACCOUNT_AND_LOAD_STATUSES = [402, 429, 503, 529];

const CONNECTION_CODES = /^(UND_ERR_\w+|ECONNRESET|ECONNABORTED|ETIMEDOUT|EPIPE)$/;

const OVERFLOW_WORDS =
  /context[ _](length|window|size|limit)|(prompt|input) is too long|maximum number of tokens allowed|too many input tokens|payload size exceeds/i;

// prettier-ignore
const ROWS: Row[] = [
  // The SDK could not fetch a linked file. Its status is that of the file's server.
  { kind: 'content', code: /^AI_DownloadError$/ },
  // Every provider's 401; Gemini's 400 with an ErrorInfo; the SDK's error for a key that is not set.
  { kind: 'key', status: [401] },
  { kind: 'key', code: /^(API_KEY_INVALID|invalid_api_key|authentication_error|AI_LoadAPIKeyError)$/ },
  // OpenAI and Groq: one request is over a whole minute's tokens, so no wait helps. github.com/DrShushen/climb/issues/13
  { kind: 'overflow', only: [413, 429], text: /request too large for/i },
  // Gemini words every 429 alike and gives each a RetryInfo. Only the quotaId differs. github.com/google-gemini/gemini-cli/issues/8437
  { kind: 'quota', code: /PerDay/ },
  { kind: 'throttle', code: /PerMinute/ },
  // OpenAI: help.openai.com/en/articles/6614457. Anthropic: platform.claude.com/docs/api/errors
  { kind: 'quota', code: /insufficient_quota|^billing_|(spend|usage)_limit_(exceeded|reached)$|credit_balance/ },
  // Gemini, where it names no quota.
  { kind: 'throttle', code: /RetryInfo$/ },
  // OpenRouter's 402 says when to come back if the credit is only held by calls in flight.
  { kind: 'throttle', status: [402], asksToWait: true },
  { kind: 'quota', status: [402] },
  // Anthropic's spend cap and empty balance are plain 400s (github.com/anthropics/claude-code/issues/38035), Gemini's are
  // 429s without details, and Bedrock's daily quota is a throttle but for its words (github.com/minorun365/agent-book/issues/29).
  { kind: 'quota', only: [400, 403, 429], text: /reached your (\w+ ){0,2}API usage limits|credit balance|spending cap|credits are depleted|key limit exceeded|insufficient (credits|balance)|tokens per day, /i },
  { kind: 'throttle', status: [429], asksToWait: true },
  { kind: 'quota', only: [429], text: /exceeded your current quota/i },
  { kind: 'throttle', status: [429] },
  // Inside a stream. Bedrock's package passes on only the words: @ai-sdk/amazon-bedrock, bedrock-chat-language-model.ts
  { kind: 'throttle', code: /^(rate_limit|rate_limited|Throttling|RESOURCE_EXHAUSTED)/i },
  { kind: 'throttle', text: /too many (tokens|requests), please wait/i },
  // OpenAI's code, Anthropic's 413, and llama.cpp's type, at first with a 500: github.com/ggml-org/llama.cpp/pull/15780
  { kind: 'overflow', code: /^(context_length_exceeded|string_above_max_length|request_too_large|exceed_context_size_error)$/ },
  { kind: 'overflow', status: [413] },
  // The others have only words, which overflow.ts lists with their sources.
  { kind: 'overflow', only: [400, 422, 500], text: OVERFLOW_WORDS },
  // OpenAI, Anthropic and Gemini, for a cap above the model's most.
  { kind: 'outputCap', only: [400, 422], text: /max_?(output_?|completion_)?tokens.{0,40}(too large|> \d+, which is the maximum|supported range|less than or equal)|maximum tokens you requested exceeds/i },
  // OpenAI has forgotten an item; OpenRouter has no route for an image; llama.cpp and Ollama fail on one with a 500.
  { kind: 'content', only: [400, 404, 500], text: /item with id .* not found|image input/i },
  // OpenRouter's moderation.
  { kind: 'content', status: [403], text: /flagged|moderation/i },
  { kind: 'noModel', code: /^(model_not_found|invalid_model)$/ },
  { kind: 'noModel', status: [404, 410] },
  { kind: 'noModel', only: [400], text: /model identifier is invalid|not a valid model id/i },
  { kind: 'content', status: [400, 415, 422] },
  // A package throws these before it sends anything, for a part that it cannot convert: @ai-sdk/provider's errors.
  { kind: 'content', code: /^AI_(UnsupportedFunctionality|InvalidPrompt|InvalidDataContent|MissingToolResults)Error$/ },
  // Inside a stream: OpenAI's and Anthropic's types, and Bedrock's words for a validationException.
  { kind: 'content', only: [], code: /^(invalid_request|invalid_prompt|ValidationException)/i },
  { kind: 'content', only: [], text: /^The model returned the following errors/ },
  { kind: 'final', only: [], code: /permission|not_found/ },
];

function applies({ status, only, code, text, asksToWait }: Row, seen: Evidence): boolean {
  return (
    (!status || status.includes(seen.status ?? 0)) &&
    (!only || seen.status === undefined || only.includes(seen.status)) &&
    (!code || seen.codes.some((each) => code.test(each))) &&
    (!text || text.test(seen.text)) &&
    (!asksToWait || seen.retryAfterMs !== undefined)
  );
}

function kindOf(seen: Evidence, streaming: boolean): FaultKind {
  const { status, isRetryable, codes } = seen;
  const row = ROWS.find((each) => applies(each, seen));
  if (row) return row.kind;
  if (isRetryable || (status ? status >= 500 || status === 408 || status === 409 : streaming)) return 'transient';
  // A package that trips over a part of the request throws one of these.
  return /^(Type|Range|AI_TypeValidation|AI_JSONParse)Error$/.test(codes[0] ?? '') ? 'content' : 'final';
}

/** A firewall, a gateway or a chat template can answer a message that it trips over with almost any status. */
function mayBeContent(kind: FaultKind, { status }: Evidence, streaming: boolean): boolean {
  if (!['transient', 'quota', 'noModel', 'final'].includes(kind)) return false;
  if (status !== undefined) return !ACCOUNT_AND_LOAD_STATUSES.includes(status);
  return kind === 'final' || (kind === 'transient' && streaming);
}

function messageOf(kind: FaultKind, { status, message, codes }: Evidence, credentials: string[]): string {
  const start = status ? `HTTP ${status}: ` : '';
  // A provider may quote the key that it refuses, in any form.
  if (kind === 'key')
    return `${start}${codes.includes('AI_LoadAPIKeyError') ? 'no API key is set' : 'the API key was refused'}; check the provider's key`;
  const said = preview(start + redact(message, credentials), 500);
  if (kind === 'overflow')
    return `${said}. The request does not fit the model's context: shorten the prompt, set the agent's compaction option, or lower its atTokens`;
  const isFetchTimeout = codes.some((code) => /^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(code));
  return isFetchTimeout
    ? `${said}. Node's fetch gave up on a silent model: give the provider Coppice's patientFetch as its fetch`
    : said;
}

/** `streaming` says that the provider had accepted the request, and `hasOutput` that some of a reply had come. */
export function faultOf(
  error: unknown,
  { streaming: isOpen, hasOutput }: { streaming: boolean; hasOutput: boolean },
  credentials: string[],
): Fault {
  const seen = evidenceOf(error);
  const streaming = isOpen || seen.wasAccepted === true;
  const kind = kindOf(seen, streaming);
  return {
    kind,
    message: messageOf(kind, seen, credentials),
    retryAfterMs: seen.retryAfterMs,
    refused: !streaming || (!hasOutput && kind !== 'transient'),
    brokeOff: streaming && (seen.codes.some((code) => CONNECTION_CODES.test(code)) || seen.message === UNFINISHED),
    mayBeContent: mayBeContent(kind, seen, streaming),
    ...((kind === 'overflow' || kind === 'outputCap') && { sizes: sizesIn(seen.text) }),
  };
}
