// Reading a request within a limit, and answering with a refusal or with server-sent events.
import { messageOf } from '../../workflows/protocol/text.ts';

/** The request is refused, and the browser may be told why. */
export class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const PRIVATE = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };

export function textResponse(status: number, text: string): Response {
  return new Response(text.toWellFormed(), {
    status,
    headers: { ...PRIVATE, 'content-type': 'text/plain; charset=utf-8' },
  });
}

/** No form on another site can send this content type, so a cookie alone does not get a request through. */
export async function readJson({ headers, body }: Request, maxBytes: number): Promise<unknown> {
  if (!/^application\/json\s*(;|$)/i.test(headers.get('content-type') ?? ''))
    throw new HttpRefusal(415, 'The content-type must be application/json.');
  const tooLarge = new HttpRefusal(413, `The body is over ${maxBytes} bytes (maxBodyBytes).`);
  if (Number(headers.get('content-length')) > maxBytes) throw tooLarge;
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, out) => ((bytes += chunk.length) > maxBytes ? out.error(tooLarge) : out.enqueue(chunk)),
  });
  return new Response(body?.pipeThrough(counter, { preventCancel: true })).json().catch((error: unknown) => {
    throw bytes > maxBytes ? tooLarge : new HttpRefusal(400, `The body is not JSON: ${messageOf(error)}`);
  });
}

/**
 * Each batch is one write, and an empty one keeps the connection alive. `batches` is asked for more only when the reader
 * has taken the last, so one that stalls holds no more than that.
 */
export function eventStream(
  batches: (signal: AbortSignal) => AsyncGenerator<unknown[], void>,
  request: Request,
  headers: Record<string, string>,
): Response {
  const gone = new AbortController();
  const leave = (): void => gone.abort();
  if (request.signal.aborted) leave();
  request.signal.addEventListener('abort', leave);
  const source = batches(gone.signal);
  const encoder = new TextEncoder();
  const stream = new ReadableStream<Uint8Array>({
    // Some servers hold the headers back until the body begins.
    start: (out) => out.enqueue(encoder.encode(':\n\n')),
    async pull(out) {
      const { done, value } = await source.next();
      const lines = done ? ['[DONE]'] : value.map((item) => JSON.stringify(item));
      out.enqueue(encoder.encode(lines.map((line) => `data: ${line}\n\n`).join('') || ':\n\n'));
      if (done) out.close();
    },
    cancel: leave,
  });
  return new Response(stream, {
    headers: { ...PRIVATE, 'content-type': 'text/event-stream', 'x-accel-buffering': 'no', ...headers },
  });
}
