// An agent for worker processes: it makes one call, and then writes its reply word by word.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { agent, tool } from '../../activities/index.ts';

export const WORDS = 40;

const usage = { inputTokens: { total: 10 }, outputTokens: { total: 10 } };

export function workerOptions({ stallAfter }: { stallAfter?: number }) {
  async function* parts({ prompt }) {
    if (stallAfter === undefined && prompt.at(-1).role === 'user') {
      yield { type: 'tool-call', toolCallId: 'c', toolName: 'where', input: '{}' };
      return yield { type: 'finish', finishReason: { unified: 'tool-calls' }, usage };
    }
    yield { type: 'text-start', id: '1' };
    for (let word = 0; word < WORDS; word++) {
      await sleep(word === stallAfter ? 3_600_000 : 25);
      yield { type: 'text-delta', id: '1', delta: `w${word} ` };
    }
    yield { type: 'finish', finishReason: { unified: 'stop' }, usage };
  }
  const doStream = async (options) => ({ stream: (ReadableStream as any).from(parts(options)) });
  const model: any = { specificationVersion: 'v3', provider: 'test', modelId: 'writer', supportedUrls: {}, doStream };
  const where = tool({
    inputSchema: z.object({}),
    async *execute() {
      yield process.pid;
    },
  });
  return { agents: [agent('writer', { does: 'writes', model, tools: { where } })], heartbeatTimeoutMs: 4000 };
}
