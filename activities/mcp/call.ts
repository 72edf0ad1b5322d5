import { setTimeout as sleep } from 'node:timers/promises';
import { untilAborted } from '../abort.ts';
import type { McpServerConfig } from './config.ts';
import { Fault, McpServerError } from './error.ts';
import { textOf, toOutput } from './output.ts';
import type { Pool } from './pool.ts';

const FIRST_PAUSE_MS = 125;
const MAX_PAUSE_MS = 4_000;

interface Call {
  server: McpServerConfig;
  name: string;
  input: unknown;
  idempotent: boolean;
  retryMs: number;
  signal?: AbortSignal;
}

/** Calls a tool, and tries again after a passing fault for as long as that cannot repeat an effect. */
export async function callTool(pool: Pool, call: Call): Promise<unknown> {
  const { server, idempotent, retryMs, signal } = call;
  let giveUpAt: number | undefined;
  let hasExpired = false;
  let mayHaveRun = false;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    try {
      return await (signal ? untilAborted(signal, () => callOnce(pool, call)) : callOnce(pool, call));
    } catch (error) {
      // The client reports an abort as a timeout.
      signal?.throwIfAborted();
      if (!(error instanceof Fault)) throw error;
      const { isPassing, delivery } = error.kind;
      mayHaveRun ||= delivery === 'unknown';
      giveUpAt ??= performance.now() + retryMs;
      // When a new session is turned away too, the server objects to the request itself.
      const isRefused = delivery === 'answered' || (delivery === 'expired' && hasExpired);
      hasExpired ||= delivery === 'expired';
      const isOver = pool.isClosed || performance.now() + pauseMs > giveUpAt;
      if (!isPassing || isRefused || (mayHaveRun && !idempotent) || isOver) {
        const doubt = mayHaveRun ? '\nThe call may or may not have taken effect.' : '';
        throw new McpServerError(server.name, `failed: ${error.message}${doubt}`, false);
      }
    }
    // At an abort, the next round throws its reason.
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
}

function callOnce(pool: Pool, { server, name, input, signal }: Call): Promise<unknown> {
  return pool.use(server, async (session) => {
    const result = await session.call(name, input, signal);
    const output = toOutput(result, session.redact);
    if (result.isError) throw new Error(textOf(output));
    return output;
  });
}
