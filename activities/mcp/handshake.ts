import { Client, SdkError, SdkErrorCode, SdkHttpError, type Transport } from '@modelcontextprotocol/client';
import { kindOf } from './faults.ts';

/** Some HTTP servers of the older protocol never answer the newer one's first request. */
const PROBE_TIMEOUT_MS = 10_000;

/** `legacy` opens with `initialize`. `auto` asks for the server's versions first, as the 2026 protocol does. */
type Mode = 'legacy' | 'auto';

/**
 * Connects in a protocol version that both sides speak, with a new transport for each of at most two attempts.
 *
 * Older programs may exit or fall silent at any request before `initialize`, and may not bear being started twice, so a
 * program is offered the older protocol first. An HTTP server is offered the newer one first, since one that speaks
 * both often announces changes of its tools only in that.
 */
export async function handshake(
  isHttp: boolean,
  newTransport: () => Promise<Transport>,
  timeoutMs: number,
): Promise<Client> {
  const attempt = async (mode: Mode): Promise<Client> => {
    const probe = { timeoutMs: isHttp ? PROBE_TIMEOUT_MS : timeoutMs };
    const client = new Client({ name: 'coppice', version: '1' }, { versionNegotiation: { mode, probe } });
    await client.connect(await newTransport(), { timeout: timeoutMs });
    return client;
  };
  try {
    return await attempt(isHttp ? 'auto' : 'legacy');
  } catch (first) {
    if (!(isHttp ? isProbeRefused(first) : kindOf(first).delivery === 'answered')) throw first;
    return attempt(isHttp ? 'legacy' : 'auto').catch((second: unknown) => {
      // A server of the newer protocol that was only slow or busy refuses the older one for good.
      throw kindOf(first).isPassing && !kindOf(second).isPassing ? first : second;
    });
  }
}

/** The client falls back by itself after most refusals, but not after these, which older servers and gateways give too. */
function isProbeRefused(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status >= 500 || error.status === 403;
  if (!(error instanceof SdkError)) return false;
  return error.code === SdkErrorCode.RequestTimeout || kindOf(error).delivery === 'answered';
}
