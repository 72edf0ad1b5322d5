// Values that JSON does not carry as they are, on their way into a tool and out of it.
import { randomBytes, randomUUID } from 'node:crypto';
import { expect, jest, test } from '@jest/globals';
import { scriptedModel } from 'coppice/testing';
import { z } from 'zod';
import { call, toolOf } from '../support/agents.ts';
import { conversation } from '../support/serverless.ts';

const echoing = (input = {}) =>
  scriptedModel(({ results }) => (results.length ? results[0] : { toolCalls: [call('it', input)] }));

let ticks = 0;
const stamped = z
  .object({ cents: z.number(), tags: z.array(z.string()).transform((tags) => new Set(tags)) })
  .transform((input) => ({ ...input, id: randomUUID(), at: new Date(++ticks), nested: [{ serial: BigInt(ticks) }] }));

test.each([false, true])(
  'a schema that reads the clock runs the value that was checked (approval: %s)',
  async (needsApproval) => {
    const [execute, beforeTool] = [jest.fn((input) => input), jest.fn()];
    const tools = { it: toolOf(execute, { inputSchema: stamped, needsApproval }) };
    const chat = await conversation({ model: echoing({ cents: 5, tags: ['a'] }), tools, beforeTool });
    const first = await chat.wake('Go');
    const { text } = needsApproval ? await chat.approve() : first;

    const shown = needsApproval ? first.pending.tool.input : beforeTool.mock.calls[0][0].input;
    expect(JSON.parse(text)).toEqual({ ...shown, tags: ['a'] });
    const [[{ at, tags, nested }]] = execute.mock.calls;
    expect([at.toISOString(), tags.has('a'), typeof nested[0].serial]).toEqual([shown.at, true, 'bigint']);
  },
);

test.each([
  ['URL', () => new URL(`https://shop.example/${randomUUID()}`)],
  ['Set', () => new Set([randomUUID()])],
  ['Map', () => new Map([['id', randomUUID()]])],
  ['Map', () => new Map([[1, new Date(++ticks)]])],
  ['Uint8Array', () => randomBytes(8)],
])('a schema that makes a new %s runs the one that was approved', async (kind, make) => {
  const execute = jest.fn((input) => input);
  const inputSchema = z.object({}).transform(() => ({ made: make() }));
  const chat = await conversation({
    model: echoing(),
    tools: { it: toolOf(execute, { inputSchema, needsApproval: true }) },
  });
  const { pending } = await chat.wake('Go');
  expect((await chat.approve()).text).toBe(JSON.stringify(pending.tool.input));
  expect(Object.prototype.toString.call(execute.mock.calls[0][0].made)).toBe(`[object ${kind}]`);
});

test('a schema that has come to give another shape does not run on the old approval', async () => {
  let unit = 'dollars';
  const execute = jest.fn();
  const inputSchema = z.object({ amount: z.number() }).transform(({ amount }) => ({ [unit]: amount }));
  const chat = await conversation({
    model: echoing({ amount: 5 }),
    tools: { it: toolOf(execute, { inputSchema, needsApproval: true }) },
  });
  await chat.wake('Go');
  unit = 'cents';
  expect((await chat.approve()).text).toContain('no longer gives the input that was approved');
  expect(execute).not.toHaveBeenCalled();
});

class Sealed {
  #secret = 1;
  get secret() {
    return this.#secret;
  }
}

test.each([
  ['a Map', new Map([['a', new Set([1])]]), { a: [1] }],
  ['a Map whose keys are not strings', new Map([[{ id: 1 }, 'a']]), [[{ id: 1 }, 'a']]],
  ['an Error', { failure: new RangeError('too far') }, { failure: { name: 'RangeError', message: 'too far' } }],
  ['Headers and a pattern', [new Headers({ a: 'b' }), /x/g], [{ a: 'b' }, '/x/g']],
  ['a promise that was not awaited', { rows: Promise.resolve(1) }, { rows: '[Promise, which has no JSON form]' }],
  ['an object with only private fields', [new Sealed(), {}], ['[Sealed, which has no JSON form]', {}]],
])('the model is never told {} for %s', async (_, value, told) => {
  const chat = await conversation({ model: echoing(), tools: { it: toolOf(() => value) } });
  expect(JSON.parse((await chat.wake('Go')).text)).toEqual(told);
});
