// An OpenAI-compatible server on loopback, whose replies a test dictates piece by piece.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { until } from './harness.ts';

export interface DictatedCall {
  /** The request's body. */
  asked: string;
  say(words: string): void;
  end(words: string): void;
}

export async function dictatedModel() {
  const calls: DictatedCall[] = [];
  const server = createServer(async (request, response) => {
    const asked = await text(request);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const write = (chunk: object) => void response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    const say = (content: string) => write({ choices: [{ delta: { content } }] });
    function end(words: string) {
      say(words);
      write({ choices: [{ delta: {}, finish_reason: 'stop' }], usage: { prompt_tokens: 90, completion_tokens: 10 } });
      response.end('data: [DONE]\n\n');
    }
    calls.push({ asked, say, end });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    next: async () => (await until(() => calls.shift()))!,
    close: () => server.close().closeAllConnections(),
  };
}
