import { setTimeout as sleep } from 'node:timers/promises';

export const [FIRST_MS, GAP_MS, TOKENS] = [60, 25, 120];

/** Milliseconds on a clock that all processes of the machine share. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;

async function* parts(count) {
  yield { type: 'stream-start', warnings: [] };
  yield { type: 'text-start', id: 'text' };
  for (let sent = 0; sent < count; sent++) {
    await sleep(sent ? GAP_MS : FIRST_MS);
    yield { type: 'text-delta', id: 'text', delta: `${now()} ` };
  }
  yield { type: 'text-end', id: 'text' };
  const usage = { inputTokens: { total: 10 }, outputTokens: { total: count } };
  yield { type: 'finish', finishReason: { unified: 'stop', raw: 'stop' }, usage };
}

/** Writes as many tokens as the prompt says. Each is the time at which it was emitted. */
export const pacedModel = {
  specificationVersion: 'v3',
  provider: 'bench',
  modelId: 'paced',
  supportedUrls: {},
  async doStream({ prompt }) {
    const { readable, writable } = new globalThis.TransformStream();
    const writer = writable.getWriter();
    // As a provider does, it goes on whether or not anybody reads.
    void (async () => {
      for await (const part of parts(Number(prompt.at(-1).content.at(-1).text))) writer.write(part).catch(() => {});
      await writer.close().catch(() => {});
    })();
    return { stream: readable };
  },
};
