import { randomUUID } from 'node:crypto';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { TreeStore } from '../../transcripts/tree-store.ts';
import { call, scripted, times, toolOf } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';
import { refused, withStore } from '../support/with-store.ts';

const echo = (name = 'echo', options = {}) => scripted(name, ({ prompt }) => `re: ${prompt}`, options);
/** Calls its tool once in each turn. */
const looker = (execute) =>
  scripted('looker', ({ prompt, results }) => (results.length ? `re: ${prompt}` : { toolCalls: [call('look')] }), {
    tools: { look: toolOf(execute) },
  });

afterEach(() => void jest.restoreAllMocks());

describe('open and run', () => {
  test('callers who open one id share one conversation, whose first options stand', async () => {
    const tenant = scripted('tenant', ({ system, messages }) => `${system} ${messages.length}`, {
      instructions: ({ context }) => context.tenant,
    });
    const { coppice } = await harness({ agents: [tenant] });
    const id = randomUUID();
    const options = { id, context: { tenant: 'acme' }, budget: { maxTokens: 90_000 } };
    const chats = await Promise.all(times(4, () => coppice.open('tenant', options)));
    expect(chats.map((chat) => chat.id)).toEqual(times(4, () => 'root/tenant.1'));
    expect(await chats[0].run('one')).toMatchObject({ status: 'done', turn: 1, text: 'acme 1' });

    const again = await coppice.open('tenant', { id, context: { tenant: 'other' } });
    expect(await again.run('two', { key: 'k' })).toMatchObject({ turn: 2, text: 'acme 3' });
    expect(await again.run('two', { key: 'k' })).toMatchObject({ turn: 2 });
    expect(await again.extend({ maxTokens: 1 })).toEqual({ ok: true });
    expect(await coppice.tree(id).list()).toHaveLength(2);

    await again.close();
    await expect(coppice.open('tenant', { id })).rejects.toMatchObject(refused(/is closed.*close the tree/));
    await coppice.tree(id).close();
    const next = await coppice.open('tenant', { id, context: { tenant: 'next' } });
    expect(await next.run('one')).toMatchObject({ turn: 1, text: 'next 1' });
  });

  test('a tree that is something else is refused and left alone, and a failed open leaves no live tree', async () => {
    const { opened, open } = gate();
    const { coppice, client } = await harness({ agents: [echo(), scripted('slow', () => opened.then(() => 'done'))] });
    const [chat, once, unknown] = times(3, () => randomUUID());
    await coppice.open('echo', { id: chat });
    await expect(coppice.open('slow', { id: chat })).rejects.toMatchObject(refused(/not a conversation with "slow"/));
    expect(await coppice.tree(chat).list()).toHaveLength(2);

    const oneShot = await coppice.start({ id: once, agent: 'slow', prompt: 'go' });
    await until(async () => (await oneShot.list()).length === 2);
    await expect(coppice.open('slow', { id: once })).rejects.toMatchObject(refused(/not a conversation/));
    open();

    await expect(coppice.open('nobody', { id: unknown })).rejects.toMatchObject(refused(/nobody/));
    expect((await client.workflow.getHandle(unknown).describe()).status.name).toBe('COMPLETED');
    await expect(coppice.open('echo', {} as any)).rejects.toMatchObject(refused(/tree id/));
    await expect(coppice.open('echo', { id: 'x', budget: { maxUsd: -1 } })).rejects.toMatchObject(refused(/maxUsd/));
  });

  test('run waits for the turn that sees its prompt, and throws a refusal', async () => {
    const { opened, open } = gate();
    const slow = scripted('slow', ({ prompt }) => opened.then(() => `re: ${prompt}`));
    const { coppice } = await harness({ agents: [slow] });
    const chat = await coppice.open('slow', { id: randomUUID() });
    await expect(chat.run('never', { timeoutMs: -1 })).rejects.toMatchObject(refused(/timeoutMs/));
    await expect(chat.run('never', { at: new Date() } as any)).rejects.toMatchObject(refused(/unknown field at/));
    expect(await chat.run('one', { timeoutMs: 0 })).toMatchObject({ status: 'timeout', turn: 1 });
    await until(() => slow.model.calls.length);
    await expect(chat.run('never', { ifBusy: 'refuse' })).rejects.toMatchObject(refused(/busy/));
    const second = chat.run('two');
    await until(async () => (await chat.snapshot()).inbox.length);
    open();
    expect(await second).toMatchObject({ turn: 2, text: 're: two' });
  });
});

describe('messages', () => {
  test('pages of any size add up to the transcript, and a page reads only its own steps', async () => {
    const prices = { 'm-looker': { input: 1000, output: 2000 } };
    const { coppice, store, id } = await withStore({ agents: [looker(() => 'seen')], prices });
    const chat = await coppice.open('looker', { id });
    expect(await chat.messages()).toEqual([]);
    const startedAt = new Date().toISOString();
    for (const prompt of ['one', 'long '.repeat(20_000), 'three', 'four']) await chat.run(prompt);

    const all = await chat.messages();
    expect(all).toHaveLength(16);
    expect(all.map(({ message }) => message)).toEqual(await chat.transcript());
    expect(new Set(all.map((each) => each.id)).size).toBe(16);
    const dates = [startedAt, ...all.map(({ at }) => at), new Date().toISOString()];
    expect(dates).toEqual(dates.toSorted());
    expect(Object.keys(all[0])).toEqual(['id', 'at', 'message']);
    expect(all[1]).toMatchObject({ model: 'm-looker', usage: { input: 10, output: 10 }, usd: 0.03 });

    for (const limit of [1, 3, 16]) {
      const paged: typeof all = [];
      for (let page; (page = await chat.messages({ before: paged[0]?.id, limit })).length;) paged.unshift(...page);
      expect(paged).toEqual(all);
    }

    const chain = jest.spyOn(store, 'chain');
    expect(await chat.messages({ before: all[10].id, limit: 2 })).toEqual(all.slice(8, 10));
    expect((await Promise.all(chain.mock.results.map(({ value }) => value))).flat()).toHaveLength(3);
  });

  test('a prompt shows before it is stored, and that id stays valid', async () => {
    const { opened, open } = gate();
    const slow = scripted('slow', ({ prompt }) => (prompt === 'two' ? opened.then(() => 'late') : 'soon'));
    const { coppice, id } = await withStore({ agents: [slow] });
    const chat = await coppice.open('slow', { id });
    await chat.run('one');
    await chat.wake('two');
    await until(() => slow.model.calls.length === 2);
    const [first, reply, unsaved] = await chat.messages();
    expect(unsaved).toMatchObject({ at: null, message: { role: 'user', content: 'two' } });
    expect(await chat.messages({ before: unsaved.id })).toEqual([first, reply]);
    open();
    await chat.wait();
    await chat.run('three');
    expect(await chat.messages({ before: unsaved.id })).toEqual([first, reply]);
  });

  test("another handle's id, bad options and a missing store are refused by name", async () => {
    const { coppice, storeless, id } = await withStore({ agents: [echo()] });
    const chat = await coppice.open('echo', { id });
    const other = await coppice.tree(id).spawn('echo');
    await Promise.all([chat.run('long '.repeat(20_000)), other.run('secret')]);
    const foreign = (await other.messages()).at(-1)!.id;
    const made = ['#1:0', '#2:2', '#9:0', '#9+0', '#2+0', '#0+5'].map((place) => chat.id + place);
    for (const before of [foreign, '', 'x', ...made])
      await expect(chat.messages({ before })).rejects.toMatchObject(refused(/has no message/));
    for (const limit of [0, 1.5, 1001, '3'] as any[])
      await expect(chat.messages({ limit })).rejects.toMatchObject(refused(/limit: expected/));
    await expect(chat.messages({ before: 1 as any })).rejects.toMatchObject(refused(/before: expected/));
    await expect(storeless.tree(id).handle(chat.id).messages()).rejects.toMatchObject(refused(/has no store/));
  });
});

describe('a client with the store', () => {
  const long = 'many words '.repeat(60_000);

  test('reads long text, transcripts and streams with no errand, and gets what a client without it gets', async () => {
    const { coppice, storeless, client, id } = await withStore({ agents: [scripted('talker', () => long)] });
    const chat = await coppice.open('talker', { id });
    const start = jest.spyOn(client.workflow, 'start');
    expect((await chat.run('go')).text === long).toBe(true);
    let streamed = '';
    for await (const event of chat.stream()) if (event.type === 'text-delta') streamed += event.text;
    expect(streamed === long).toBe(true);
    const transcript = JSON.stringify(await chat.transcript());
    expect(start).not.toHaveBeenCalled();

    const links = jest.spyOn(TreeStore.prototype, 'links');
    expect(JSON.stringify(await storeless.tree(id).handle(chat.id).transcript()) === transcript).toBe(true);
    // Three pages, for which the worker reads the transcript once.
    expect([start.mock.calls.length, links.mock.calls.length]).toEqual([3, 1]);
  });

  test('sits out a passing fault, and names one that lasts', async () => {
    const { coppice, store, id } = await withStore({ agents: [echo()] });
    const chat = await coppice.open('echo', { id });
    await chat.run('one');
    const chain = jest.spyOn(store, 'chain');
    chain.mockRejectedValueOnce(Object.assign(new Error('reset'), { code: 'ECONNRESET' }));
    expect(await chat.transcript()).toHaveLength(2);
    chain.mockResolvedValueOnce([]);
    await expect(chat.messages()).rejects.toMatchObject({ code: 'failed', message: expect.stringMatching(/no entry/) });
  });
});
