// Sorts a provider's errors by what to do about them, and takes the secrets out of their text.
import { messageOf, preview } from '../../workflows/protocol/text.ts';

export interface Fault {
  /** `quota` is final for this model, but a fallback may still answer. */
  kind: 'transient' | 'quota' | 'final';
  message: string;
  retryAfterMs?: number;
  /** The provider refused the request, so it cost nothing. */
  refused: boolean;
}

interface ProviderError {
  name?: string;
  statusCode?: number;
  isRetryable?: boolean;
  responseHeaders?: Record<string, string>;
  responseBody?: string;
  type?: string;
  code?: unknown;
}

const QUOTA =
  /insufficient_quota|exceeded your current quota|credit balance|billing_error|billing_hard_limit|insufficient (credits|balance)/i;
const OVERFLOW =
  /context[ _](length|window|size)|prompt is too long|input is too long|maximum number of tokens|too many (input )?tokens/i;
const BAD_REQUEST = /invalid_request|authentication|permission|not_found|invalid_api_key/;
const CREDENTIAL =
  /\b(?:Bearer\s+\S+|(?:sk|pk|gsk|xai|key|AIza)[-_][\w*.-]{6,}|(?=[\w-]*\d)[\w-]{32,})|(?<=:\/\/)[^/\s@]+(?=@)|(?<=[?&][\w-]+=)[^&\s]+/g;
const LONGEST_RETRY_AFTER_MS = 86_400_000;

/** `credentials` are the values of the request's headers, where the provider's package lets us see them. */
function redact(text: string, credentials: string[]): string {
  return credentials
    .reduce((safe, secret) => safe.replaceAll(secret, '[hidden]'), text)
    .replace(CREDENTIAL, '[hidden]');
}

function retryAfterOf(headers: Record<string, string> = {}): number | undefined {
  const after = headers['retry-after'] || 'none';
  const waits = [Number(headers['retry-after-ms'] || NaN), Number(after) * 1000, Date.parse(after) - Date.now()];
  const ms = waits.find(Number.isFinite);
  return ms === undefined ? undefined : Math.min(Math.max(0, Math.ceil(ms)), LONGEST_RETRY_AFTER_MS);
}

/** `streaming` says that the provider had accepted the request. */
export function faultOf(error: unknown, streaming: boolean, credentials: string[]): Fault {
  const { name, statusCode, isRetryable, responseHeaders, responseBody, type, code } = Object(error) as ProviderError;
  const status = statusCode !== undefined && statusCode >= 400 ? statusCode : undefined;
  const said = messageOf(error).slice(0, 4000);
  const evidence = `${said} ${responseBody?.slice(0, 4000)} ${type} ${String(code)}`;
  const message = preview(`${status ? `HTTP ${status}: ` : ''}${redact(said, credentials)}`, 500);
  const refused = !streaming;

  // A provider may quote the key that it refuses, in any form.
  if (status === 401 || name === 'AI_LoadAPIKeyError') {
    return {
      kind: 'final',
      refused,
      message: `${status ? 'HTTP 401: the API key was refused' : 'no API key is set'}; check the provider's key`,
    };
  }
  if (status === 402 || QUOTA.test(evidence)) return { kind: 'quota', refused, message };
  if (status !== 429 && OVERFLOW.test(evidence)) {
    const advice =
      "The transcript does not fit the model's context: set the agent's compaction option, or lower its atTokens";
    return { kind: 'final', refused, message: `${message}. ${advice}` };
  }
  const transient = status
    ? status >= 500 || [408, 409, 429].includes(status)
    : isRetryable || (streaming && !BAD_REQUEST.test(`${type} ${String(code)}`));
  return { kind: transient ? 'transient' : 'final', refused, message, retryAfterMs: retryAfterOf(responseHeaders) };
}
