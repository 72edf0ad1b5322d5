import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import type { Bytes, Exchange, Failure, MockError, MockReply, Wire } from './dialect.ts';
import { withDefaults } from './reply.ts';

const ENDLESS_PIECE = 'and so on '.repeat(40);
const ENDLESS_CHARS = 20_000_000;

interface Listener {
  onBreak(): void;
  onEndless(chars: number): void;
  onUsage(usage: { prompt: number; output: number }): void;
}

/** Answers an accepted request as the script says. */
export async function play(reply: MockReply, wire: Wire, exchange: Exchange, response: ServerResponse, on: Listener) {
  const failureOf = (kind: MockError) =>
    kind === 'context-overflow'
      ? wire.overflow({ input: 205_113, cap: 0, limit: 200_000 })
      : wire.errors(exchange, reply.retryAfter)[kind];

  if (reply.holdAfter === undefined) await reply.hold;
  if (reply.silent) return;
  if (reply.error) {
    const failure = typeof reply.error === 'string' ? failureOf(reply.error) : reply.error;
    const isInBody = JSON.stringify(failure.body).includes('google.rpc.RetryInfo');
    const hasHeader = reply.retryAfter !== undefined && !isInBody;
    return sendFailure(response, failure, hasHeader ? { 'retry-after': String(reply.retryAfter) } : {});
  }

  const full = withDefaults(reply.endless ? endless(reply) : reply, wire, exchange);
  const { start, chunks, end, failWith } = wire.stream(full, exchange);
  // Settles once the bytes have left, so a client that does not read holds the mock up.
  const write = (bytes: Bytes) => new Promise((resolve) => response.write(bytes, resolve));
  response.writeHead(200, { 'content-type': wire.contentType ?? 'text/event-stream' });
  response.flushHeaders();
  await write(start);
  // A count past the last chunk means just before the end.
  const isAt = (count: number | undefined, sent: number) => Math.min(count ?? -1, chunks.length) === sent;
  for (let sent = 0; sent <= chunks.length; sent++) {
    if (isAt(reply.holdAfter, sent)) await reply.hold;
    if (isAt(reply.silentAfter, sent)) return;
    if (isAt(reply.breakAfter, sent)) {
      on.onBreak();
      return void response.destroy();
    }
    if (isAt(reply.errorAfter, sent)) {
      const kind = reply.streamError ?? 'server';
      return void response.end(failWith(failureOf(kind), kind));
    }
    // The piece before the last is sure to be neither the first nor the last of its block, so it can be repeated.
    if (reply.endless && sent === chunks.length - 1) {
      for (let chars = 0; chars < ENDLESS_CHARS && !response.destroyed; chars += ENDLESS_PIECE.length) {
        await write(chunks[sent - 1]!);
        on.onEndless(ENDLESS_PIECE.length);
        await setImmediate();
      }
    }
    if (sent < chunks.length) await write(chunks[sent]!);
  }
  if (reply.finish === 'none' || response.destroyed) return void response.end();
  if (full.usage) on.onUsage(full.usage);
  response.end(end);
}

function endless({ text = [], toolCalls, file, ...reply }: MockReply): MockReply {
  return { finish: 'length', ...reply, text: [text, ENDLESS_PIECE, ENDLESS_PIECE, ENDLESS_PIECE].flat() };
}

export function sendFailure(response: ServerResponse, { status, headers, body }: Omit<Failure, 'message'>, more = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers, ...more });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}
