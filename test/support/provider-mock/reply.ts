import type { Exchange, Memory, MockReply, Wire } from './dialect.ts';
import { randomId } from './values.ts';
import { tokensIn } from './view.ts';

/** What a model writes at most when the request sets no cap. */
const OWN_OUTPUT_LIMIT = 64_000;

export type FullReply = ReturnType<typeof withDefaults>;

export function withDefaults(reply: MockReply, wire: Wire, exchange: Exchange) {
  const { reasoning, webSearch, file, rawFinish } = reply;
  const texts = [reply.text ?? []].flat();
  const calls = (reply.toolCalls ?? []).map(({ name, input = {}, id }, position) => {
    const json = typeof input === 'string' ? input : JSON.stringify(input);
    const half = Math.floor(json.length / 2);
    const pieces = [json.slice(0, half), json.slice(half)];
    return { name, id: id ?? wire.callId(name, position, exchange), json, pieces };
  });
  const written = [reasoning?.text, ...texts, ...calls.map(({ json }) => json)];
  const finish = reply.finish === 'none' ? 'stop' : (reply.finish ?? 'stop');

  return {
    webSearch,
    file,
    texts,
    calls,
    reasoning: reasoning && { text: reasoning.text, signature: reasoning.signature ?? newSignature() },
    usage: reply.usage === null ? null : usageOf(reply.usage ?? {}, tokensIn(written), wire, exchange),
    /** Picks the finish reason from the provider's words for each. */
    finishIn: (words: Record<typeof finish | 'calls', string>) =>
      rawFinish ?? words[finish === 'stop' && calls.length > 0 ? 'calls' : finish],
  };
}

function usageOf(given: NonNullable<MockReply['usage']>, written: number, wire: Wire, exchange: Exchange) {
  const { tokens, view, options } = exchange;
  const { countUsage, contextTokens = Infinity } = options;
  const kept = tokens > contextTokens ? wire.truncate?.(exchange, contextTokens) : undefined;
  const { input = kept ?? (countUsage ? tokens : 10), cacheRead = 0, cacheWrite = 0, beside = 0 } = given;
  const wanted = given.output ?? (countUsage ? written : 5);
  const output = wanted === 'cap' ? (view.outputCap ?? OWN_OUTPUT_LIMIT) : wanted;
  return { input, output, cacheRead, cacheWrite, beside, prompt: input + cacheRead + cacheWrite };
}

export const newSignature = () => randomId(44);

/** Notes that this mock gave the signature out. A script may use the same one in several replies. */
export function sign({ signed }: Memory, signature: string, bound: object = {}) {
  signed.set(signature, [...(signed.get(signature) ?? []), bound]);
  return signature;
}
