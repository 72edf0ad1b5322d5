// Conversations that do not simply grow: edits, regenerated replies, imports and forks, and prompts with files.
import { randomUUID } from 'node:crypto';
import { describe, expect, jest, test } from '@jest/globals';
import { call, never, scripted, times, toolOf } from '../support/agents.ts';
import { until } from '../support/harness.ts';
import { historyText } from '../support/records.ts';
import { png } from '../support/sample-files.ts';
import { refused, withStore } from '../support/with-store.ts';

const wordsOf = (messages) =>
  messages.flatMap(({ content }) =>
    typeof content === 'string' ? content : content.map((part) => part.text ?? part.output?.value ?? part.type),
  );
const said = async (chat) => wordsOf(await chat.transcript());
const idOf = async (chat, word) => (await chat.messages()).find(({ message }) => wordsOf([message])[0] === word).id;

/** Answers `x` with `x 1`, `x 2` and so on. It sends first for the prompt `send`, and never answers `hang`. */
async function chatting(options = {}) {
  const send = jest.fn(() => 'sent');
  let replies = 0;
  const script = ({ prompt, results }) => {
    if (prompt === 'hang') return never();
    return prompt === 'send' && !results.length ? { toolCalls: [call('send')] } : `${prompt} ${++replies}`;
  };
  const peer = scripted('peer', script, { tools: { send: toolOf(send, { needsApproval: true }) } });
  const held = await withStore({ agents: [peer] });
  const chat = await held.coppice.open('peer', { id: held.id, ...options });
  const tree = held.coppice.tree(held.id);
  const sent = async () => tree.resume({ id: (await chat.run('send')).pending.id, ok: true });
  return { ...held, chat, tree, send, sent, calls: peer.model.calls };
}

describe('a wake with before', () => {
  test('edits and regenerates, back to the very start, and refunds nothing', async () => {
    const { chat, calls } = await chatting();
    for (const prompt of ['a', 'b', 'c']) await chat.run(prompt);
    await chat.run('B', { before: await idOf(chat, 'b') });
    expect(wordsOf(calls.at(-1).messages)).toEqual(['a', 'a 1', 'B']);
    await chat.run(undefined, { before: await idOf(chat, 'B 4') });
    expect(await said(chat)).toEqual(['a', 'a 1', 'B', 'B 5']);
    const streamed = [];
    for await (const event of chat.stream()) streamed.push(event.text ?? event.type);
    expect(streamed).toEqual(['B 5', 'result']);

    const again = { before: await idOf(chat, 'a'), key: 'once' };
    expect([(await chat.run('A', again)).turn, (await chat.run('A', again)).turn]).toEqual([6, 6]);
    expect(await said(chat)).toEqual(['A', 'A 6']);
    expect((await chat.snapshot()).usageTotal).toBe(120);
  });

  test('repeats no tool, and inherits no approval', async () => {
    const { chat, send, sent } = await chatting();
    await sent();
    await chat.run(undefined, { before: await idOf(chat, 'send 1') });
    expect(await said(chat)).toEqual(['send', 'tool-call', 'sent', 'send 2']);
    expect((await chat.wake('x', { before: await idOf(chat, 'sent') })).error).toMatch(/part calls from their results/);
    expect((await chat.run(undefined, { before: await idOf(chat, 'tool-call') })).status).toBe('pending');
    expect(send).toHaveBeenCalledTimes(1);
  });

  test('can interrupt the reply to the prompt that it edits, and drops waiting prompts but no post', async () => {
    const { chat, calls } = await chatting();
    await chat.run('a');
    await chat.wake('hang');
    await until(() => calls.length === 2);
    await chat.wake('hello?');
    await chat.wake('look here', { ifBusy: 'steer' });
    await chat.post({ text: 'news' });
    await chat.run('b', { before: await idOf(chat, 'hang'), ifBusy: 'interrupt' });
    expect(await said(chat)).toEqual(['a', 'a 1', expect.stringContaining('news'), 'b', 'b 2']);
  });

  test('that only regenerates is dropped with its turn, and no later wake overtakes it', async () => {
    const { chat, calls, client, id } = await chatting();
    await chat.run('a');
    const before = await idOf(chat, 'a 1');
    await chat.wake('hang');
    await until(() => calls.length === 2);
    expect(await chat.wake(undefined, { before })).toEqual({ ok: true, turn: 3 });
    await chat.interrupt();
    await chat.run('b');
    expect(await said(chat)).toEqual(['a', 'a 1', 'hang', 'b', 'b 2']);

    const workflow = client.workflow.getHandle(`${id}/peer.1`);
    await workflow.signal('wake', { prompt: 'edit', before });
    const later = await chat.wake('later');
    await chat.wait({ turn: later.turn ?? 5 });
    // It is refused if it comes while the message is looked up, and is never accepted only to be cut off.
    expect((await said(chat)).filter((word) => ['edit', 'later'].includes(word))).toEqual(
      later.ok ? ['edit', 'later'] : ['edit'],
    );
  });

  test('changes nothing if it is refused', async () => {
    const { chat } = await chatting({ budget: { maxTokens: 20 } });
    await chat.run('a');
    const before = await idOf(chat, 'a');
    expect(await chat.wake('x', { before })).toMatchObject({ ok: false, limit: 'maxTokens' });
    await chat.extend({ maxTokens: 90_000 });
    expect((await chat.wake('x', { before: 'root/peer.1#9:0' })).error).toMatch(/has no message/);
    expect((await chat.wake('x', { before, ifBusy: 'steer' })).error).toMatch(/neither a steer nor at/);
    await chat.run('b');
    expect(await said(chat)).toEqual(['a', 'a 1', 'b', 'b 2']);
  });
});

describe('a prompt with parts', () => {
  test('reaches the model and readers whole, and Temporal only as a preview', async () => {
    const { chat, calls, client, tree } = await chatting();
    const [image, text] = [png(2_500_000), 'look '.repeat(50)];
    const result = await chat.wake([
      { type: 'text', text },
      { type: 'image', image },
    ]);
    await chat.wait({ turn: result.turn });
    for (const { content } of [calls[0].messages[0], (await chat.messages())[0].message]) {
      expect(content.map((part) => part.text ?? part.mediaType)).toEqual([text, 'image/png']);
      expect(content[1].data === image.toString('base64')).toBe(true);
    }
    const inTemporal = await historyText(client, tree);
    expect([inTemporal.includes('look look'), inTemporal.length < 100_000]).toEqual([true, true]);
  });

  test('waits on a busy handle like any other, however many tokens its files have', async () => {
    const { chat } = await chatting();
    await chat.wake('hang');
    const images = times(20, (seed) => ({ type: 'image', image: png(200, seed) }));
    for (const ifBusy of ['queue', 'steer']) expect(await chat.wake(images, { ifBusy })).toMatchObject({ ok: true });
  });

  test('that cannot be stored is refused by name', async () => {
    const { chat, storeless, id, calls } = await chatting();
    const file = (data) => [{ type: 'file', data, mediaType: 'image/png', filename: 'big.png' }];
    expect(await chat.wake(file(png(21 * 2 ** 20)))).toMatchObject({
      limit: 'fileBytes',
      error: expect.stringContaining('big.png'),
    });
    for (const url of ['https://example.invalid/a.png', new URL('https://example.invalid/a.png'), 'data:text/plain,hi'])
      expect((await chat.wake(file(url))).error).toMatch(/not as a URL/);
    for (const junk of [[], [7], [{ type: 'text' }]])
      expect((await chat.wake(junk)).error).toMatch(/expected text, or/);
    expect((await chat.wake([{ type: 'text', text: 'x'.repeat(2 ** 20 + 1) }])).limit).toBe('promptBytes');
    expect((await storeless.tree(id).handle(chat.id).wake(file(png()))).error).toMatch(/has no store/);
    expect(calls).toEqual([]);
  });
});

describe('a history', () => {
  const toolCall = (toolCallId) => ({ type: 'tool-call', toolCallId, toolName: 'send', input: {} });
  const toolResult = {
    type: 'tool-result',
    toolCallId: '1',
    toolName: 'send',
    output: { type: 'text', value: 'went' },
  };
  const history = [
    { role: 'user', content: 'old' },
    { role: 'assistant', content: [toolCall('1'), toolCall('2')] },
    { role: 'tool', content: [toolResult] },
    { role: 'assistant', content: 'over' },
  ];

  test('of messages runs nothing, and can be paged and edited like any other', async () => {
    const { chat, send, calls } = await chatting({ history });
    await chat.run('a');
    const start = ['old', 'tool-call', 'tool-call', 'went', expect.stringMatching(/no result/)];
    expect(wordsOf(calls[0].messages)).toEqual([...start, 'over', 'a']);
    await chat.run('b', { before: await idOf(chat, 'over') });
    expect(await said(chat)).toEqual([...start, 'b', 'b 2']);
    expect(send).not.toHaveBeenCalled();
  });

  test('that is unfit is refused by name', async () => {
    const { tree, storeless } = await chatting();
    const unfit = [
      [[{ role: 'system', content: 'x' }], /system message/],
      [[history[2]], /answers no call/],
      [[history[0], { role: 'user', parts: [] }], /item 1 is not a ModelMessage/],
      [{ handle: 'x' }, /not an id/],
      [{ handle: 'root/peer.1', before: 'x' }, /has no message/],
      ['text', /expected an object/],
    ];
    for (const [given, cause] of unfit)
      await expect(tree.spawn('peer', { history: given })).rejects.toMatchObject(refused(cause));
    await expect(storeless.tree(tree.id).spawn('peer', { history })).rejects.toMatchObject(refused(/has no store/));
    expect(await tree.list()).toHaveLength(2);
  });

  test('of another handle is a copy that outlasts its tree, and has none of its requests or spend', async () => {
    const { coppice, chat, tree, send, sent, store } = await chatting();
    await sent();
    await chat.run([{ type: 'file', data: png(), mediaType: 'image/png' }]);
    await chat.run('b');
    const upToB = (await chat.transcript()).slice(0, -2);
    const before = await idOf(chat, 'b');
    await chat.run('send');

    const whole = await tree.spawn('peer', { history: { handle: chat.id } });
    expect((await said(whole)).slice(-3)).toEqual(['send', 'tool-call', expect.stringMatching(/no result/)]);
    expect(await whole.snapshot()).toMatchObject({ usageTotal: 0, pendingReq: null });

    const fork = await coppice.open('peer', { id: randomUUID(), history: { tree: tree.id, handle: chat.id, before } });
    expect(await store.erase(`default/${tree.id}`)).toBe(true);
    expect(await fork.transcript()).toEqual(upToB);
    expect((await fork.run('c')).status).toBe('done');
    expect(send).toHaveBeenCalledTimes(1);
  });
});
