// A provider that obeys the output cap and keeps its own bill, with no help from Coppice's arithmetic.
import type { MockReply, MockRequest } from './provider-mock.ts';

export const PRICES = {
  cheap: { input: 0.25, output: 1.25, cacheRead: 0.03, cacheWrite: 0.3 },
  usual: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 },
  dear: { input: 15, output: 75, cacheRead: 1.5, cacheWrite: 18.75 },
};

type Wanted = MockReply & { output?: number };

export function billed(script: (request: MockRequest, index: number) => Wanted | Promise<Wanted>) {
  const bill = { usd: 0, cutOff: 0 };
  async function reply(request: MockRequest, index: number): Promise<MockReply> {
    const { output: wanted = 20, ...rest } = await script(request, index);
    if (rest.error) return rest;
    const output = Math.min(wanted, request.view.outputCap ?? Infinity);
    const cacheRead = request.tokens >> 2;
    // The other dialects report no writes.
    const cacheWrite = request.headers['anthropic-version'] ? request.tokens >> 1 : 0;
    const usage = { input: request.tokens - cacheRead - cacheWrite, cacheRead, cacheWrite, output };
    for (const [kind, tokens] of Object.entries(usage)) bill.usd += (tokens * PRICES[request.modelId][kind]) / 1e6;
    if (output === wanted) return { ...rest, usage };
    bill.cutOff++;
    return { text: 'Half of an ans', finish: 'length', usage };
  }
  return { bill, reply };
}
