import { setTimeout as sleep } from 'node:timers/promises';
import type { LanguageModelMiddleware } from 'ai';

const WORD_MS = 45;

/** Gives a model's text at about the pace of a real one. */
export const wordByWord: LanguageModelMiddleware = {
  specificationVersion: 'v3',
  async wrapStream({ doStream, params }) {
    const { stream, ...rest } = await doStream();
    const paced: typeof stream = stream.pipeThrough(
      new TransformStream({
        async transform(part, out) {
          if (part.type !== 'text-delta') return out.enqueue(part);
          for (const delta of part.delta.split(/(?<=\s)/)) {
            await sleep(WORD_MS, undefined, { signal: params.abortSignal });
            out.enqueue({ ...part, delta });
          }
        },
      }),
    );
    return { ...rest, stream: paced };
  },
};
