// Works out from a refusal for size how much smaller the next request has to be.
import type { Form } from '../../transcripts/entries.ts';
import { CHARS_PER_TOKEN } from '../items.ts';

/** In tokens, as far as the provider gave them. `output` is there only if the provider counts the cap. */
export interface Sizes {
  limit?: number;
  input?: number;
  output?: number;
}

// prettier-ignore
const WORDINGS = [
  // Anthropic: github.com/anthropics/claude-code/issues/408
  /too long: (?<input>\d+) tokens > (?<limit>\d+)/,
  /context limit: (?<input>\d+) \+ (?<output>\d+) > (?<limit>\d+)/,
  // OpenAI: github.com/archi-physics/archi/issues/497
  /(?:maximum context length is|configured limit of) (?<limit>\d+)/,
  /messages resulted in (?<input>\d+)/,
  /Limit (?<limit>\d+), Requested/,
  // vLLM, whose "at least" is no count: github.com/vllm-project/vllm/issues/42474 and 20409
  /(?<input>\d+) in the messages/,
  /(?:has|contains) (?<input>\d+) input tokens/,
  /(?<output>\d+) (?:output tokens|in the completion|in the output)/,
  /too large: (?<output>\d+)/,
  // OpenRouter: github.com/OpenHands/OpenHands/issues/9937
  /(?<input>\d+) of text input/,
  // Gemini: github.com/google-gemini/gemini-cli/issues/13006
  /token count \((?<input>\d+)\) exceeds [a-z ]+\((?<limit>\d+)\)/,
  // Mistral
  /Prompt contains (?<input>\d+) tokens.{0,60}model with (?<limit>\d+)/,
  // llama.cpp: github.com/ggml-org/llama.cpp/pull/15780
  /"n_prompt_tokens": ?(?<input>\d+), ?"n_ctx": ?(?<limit>\d+)/,
  /request \((?<input>\d+) tokens\) exceeds [a-z ]+\((?<limit>\d+)/,
];

export function sizesIn(text: string): Sizes {
  const found = WORDINGS.flatMap((wording) => Object.entries(wording.exec(text)?.groups ?? {}));
  return Object.fromEntries(found.reverse().map(([name, digits]) => [name, Number(digits)]));
}

/** The request that was refused. */
export interface Refused {
  chars: number;
  /** Of the instructions and tools, which cannot be shortened. */
  baseChars: number;
  outputCap: number | undefined;
}

/** Leaves room for the next few steps, and for our measure being rough. */
const MARGIN = 0.85;
/** Where the provider does not say what its context is. */
export const LEAST_OUTPUT_CAP = 1024;

/** A smaller output cap if that is what takes the room, and fewer characters if that is not enough. */
export function smallerForm(form: Form, sent: Refused, { limit, input: counted, output }: Sizes): Form {
  const chars = sent.chars + sent.baseChars;
  const input = counted ?? Math.ceil(chars / CHARS_PER_TOKEN);
  const forReply = limit ? Math.min(Math.ceil(limit / 8), 4096) : LEAST_OUTPUT_CAP;
  const capIsCounted = output !== undefined || (limit ? input <= limit : input < (sent.outputCap ?? 0));
  const cap = capIsCounted ? Math.min(output ?? Infinity, sent.outputCap ?? Infinity) : Infinity;

  let smaller = form;
  if (cap > forReply && cap < Infinity) {
    const outputCap = Math.floor(Math.max(forReply, Math.min(cap / 2, ((limit ?? Infinity) - input) * MARGIN)));
    smaller = { ...form, outputCap };
    if (input + outputCap <= (limit ?? Infinity)) return smaller;
  }
  const share = limit ? (MARGIN * (limit - forReply)) / input : 0.5;
  // Without the provider's count, ours may be far too low.
  const maxChars = Math.floor(chars * Math.min(share, counted ? MARGIN : 0.7) - sent.baseChars);
  return { ...smaller, maxChars: Math.max(0, maxChars) };
}
