import type { Exchange, Failure, Faults, Wire } from './dialect.ts';

/** How the provider would refuse this request, if at all. */
export function refusalOf(wire: Wire, exchange: Exchange, bytes: number): Failure | undefined {
  for (const fault of faults(wire, exchange, bytes)) return typeof fault === 'string' ? wire.invalid(fault) : fault;
}

function* faults(wire: Wire, exchange: Exchange, bytes: number): Faults {
  const { body, modelId, view, tokens: input, options } = exchange;
  if (bytes > (options.maxRequestBytes ?? wire.requestLimit?.bytes ?? Infinity)) {
    yield wire.requestLimit?.failure ?? TOO_LARGE_FOR_PROXY;
  }
  // Anthropic's wording, from memory. Every dialect refuses it here, though some servers would replace the character.
  if (hasLoneSurrogate(body)) yield 'The request body is not valid JSON: no low surrogate in string';
  if (!(body.messages ?? body.input ?? body.contents)?.length) yield 'messages: at least one message is required';
  if (options.vision === false && view.media.some(({ mediaType }) => mediaType.startsWith('image/'))) {
    yield wire.noVision(modelId);
  }
  yield* wire.faults(exchange);

  const extra = options.refuse?.(body);
  if (extra !== undefined) yield extra;
  const limit = options.contextTokens ?? Infinity;
  const cap = wire.countsCap ? (view.outputCap ?? 0) : 0;
  if (input + cap > limit && !wire.truncate) yield wire.overflow({ input, cap, limit });
}

/** A server with no limit of its own may stand behind nginx. */
const TOO_LARGE_FOR_PROXY: Failure = {
  status: 413,
  headers: { 'content-type': 'text/html' },
  body: '<html><head><title>413 Request Entity Too Large</title></head></html>',
  message: '413 Request Entity Too Large',
};

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === 'string') return !value.isWellFormed();
  return typeof value === 'object' && value !== null && Object.entries(value).flat().some(hasLoneSurrogate);
}
