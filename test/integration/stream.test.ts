import { afterEach, describe, expect, test } from '@jest/globals';
import { agent, tool } from 'coppice';
import type { StreamEvent } from 'coppice/client';
import { z } from 'zod';
import { gate, until } from '../support/harness.ts';
import { type MockScript, type ProviderMock, startProviderMock } from '../support/provider-mock.ts';
import { withStore } from '../support/with-store.ts';

let mock: ProviderMock;
afterEach(() => mock.close());

/** Reads in the background. Deltas in a row are joined, since where they are cut depends on timing. */
function read(stream: AsyncIterable<StreamEvent>) {
  const events: StreamEvent[] = [];
  const ended = (async () => {
    for await (const event of stream) {
      const last = events.at(-1);
      if (event.type === 'text-delta' && last?.type === 'text-delta') last.text += event.text;
      else events.push(event);
    }
    return events;
  })();
  const saw = (text: string) => until(() => events.some((event) => 'text' in event && event.text === text));
  return { events, ended, saw };
}

const delta = (text: string) => ({ type: 'text-delta', text });
const done = (text: string) => ({ type: 'result', result: expect.objectContaining({ status: 'done', text }) });
const simple = (execute: () => unknown, more = {}) => tool({ inputSchema: z.looseObject({}), execute, ...more });

describe.each([
  ['with the store', 'coppice'],
  ['without a store', 'storeless'],
])('%s', (_, via) => {
  async function setUp(script: MockScript, tools = {}) {
    mock = await startProviderMock('vllm', script);
    const kit = await withStore({ agents: [agent('writer', { does: 'writes', model: mock.model, tools })] });
    const tree = await kit[via].start();
    return { ...kit, tree, handle: await tree.spawn('writer') };
  }

  test('text arrives while the model writes, a late reader starts from the text so far, and neither adds history', async () => {
    const rest = gate();
    const { handle, tree, client } = await setUp([
      { text: ['Once ', 'upon ', 'a time'], hold: rest.opened, holdAfter: 2 },
    ]);
    const early = read(handle.stream());
    await handle.wake('tell');
    await early.saw('Once upon ');
    const workflow = client.workflow.getHandle(`${tree.id}/writer.1`);
    const { historyLength } = await workflow.describe();
    const late = read(handle.stream());
    await late.saw('Once upon ');
    expect((await workflow.describe()).historyLength).toBe(historyLength);
    rest.open();
    const all = [delta('Once upon a time'), done('Once upon a time')];
    expect(await early.ended).toEqual(all);
    expect(await late.ended).toEqual(all);
    expect(await read(handle.stream()).ended).toEqual(all);
  });

  test('each call and each result is told once, a result as soon as it is there, and only for the turn asked', async () => {
    const slow = gate();
    const calls = [
      { name: 'slow', id: 'a', input: { n: 1 } },
      { name: 'broken', id: 'b', input: {} },
    ];
    const { handle } = await setUp(['first', { text: 'Looking.', toolCalls: calls }, 'Found.'], {
      slow: simple(() => slow.opened.then(() => ({ rows: 2 }))),
      broken: simple(() => Promise.reject(new Error('no luck'))),
    });
    await handle.wake('one');
    await handle.wait();
    await handle.wake('two');
    const reader = read(handle.stream());
    await until(() => reader.events.some(({ type }) => type === 'tool-result'));
    slow.open();
    expect(await reader.ended).toEqual([
      delta('Looking.'),
      ...calls.map((call) => ({ type: 'tool-call', ...call })),
      { type: 'tool-result', id: 'b', name: 'broken', output: expect.stringContaining('no luck'), isError: true },
      { type: 'tool-result', id: 'a', name: 'slow', output: { rows: 2 }, isError: false },
      delta('Found.'),
      done('Found.'),
    ]);
    expect(await read(handle.stream({ turn: 1 })).ended).toEqual([delta('first'), done('first')]);
  });

  test('a stream that the provider breaks off is followed by a reset and the new attempt', async () => {
    const breaks = gate();
    const { handle } = await setUp([
      { text: ['Wro', 'ng'], hold: breaks.opened, holdAfter: 1, breakAfter: 1 },
      'Right',
    ]);
    await handle.wake('go');
    const reader = read(handle.stream());
    await reader.saw('Wro');
    breaks.open();
    expect(await reader.ended).toEqual([delta('Wro'), { type: 'reset' }, delta('Right'), done('Right')]);
  });

  test('a request is told, and the stream ends at pending', async () => {
    const { handle } = await setUp([{ toolCalls: [{ name: 'send', input: { to: 'a' } }] }], {
      send: simple(() => 'sent', { needsApproval: true }),
    });
    await handle.wake('go');
    expect(await read(handle.stream()).ended).toMatchObject([
      { type: 'tool-call', name: 'send' },
      { type: 'request', request: { kind: 'approval', tool: { name: 'send', input: { to: 'a' } } } },
      { type: 'result', result: { status: 'pending' } },
    ]);
  });

  test('an abort ends the stream with its reason, and the turn goes on', async () => {
    const rest = gate();
    const { handle, tree } = await setUp([{ text: ['a', 'b'], hold: rest.opened, holdAfter: 1 }]);
    await handle.wake('go');
    const controller = new AbortController();
    const reader = read(handle.stream({ signal: controller.signal }));
    await reader.saw('a');
    controller.abort(new Error('enough'));
    await expect(reader.ended).rejects.toThrow('enough');
    rest.open();
    expect(await handle.wait()).toMatchObject({ status: 'done', text: 'ab' });
    await expect(tree.handle('root/writer.2').stream().next()).rejects.toMatchObject({ code: 'notFound' });
  });
});
