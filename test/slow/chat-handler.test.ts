// What a page can do through `chatHandler`. `test/ai7` runs this file again with version 7 of the AI SDK.
import { describe, expect, test } from '@jest/globals';
import {
  lastAssistantMessageIsCompleteWithApprovalResponses as sdkRule,
  uiMessageChunkSchema,
  validateUIMessages,
} from 'ai';
import { suspend } from 'coppice';
import { call, caller, scripted, task, times, toolOf } from '../support/agents.ts';
import {
  asking,
  chatSite,
  dataOf,
  idsOf,
  partsOf,
  said,
  settled,
  textsOf,
  toolsOf,
  writer,
} from '../support/chat-site.ts';
import { gate, until } from '../support/harness.ts';
import { png } from '../support/sample-files.ts';

const echo = () => scripted('a', ({ prompt }) => `re ${prompt}`);
const shows = (chat, text) => until(() => textsOf(chat).at(-1) === text);
const paying = { pay: toolOf(({ n }) => `paid ${n}`, { needsApproval: true }) };
const payer = (name, n) => caller(name, [call('pay', { n })], { tools: paying });
const approve = (chat, part, approved = true) => chat.addToolApprovalResponse({ id: part.approval.id, approved });
/** The rule that docs/chat.md gives. */
const anyAnswer = ({ messages }) => messages.at(-1).parts.some(({ state }) => state === 'approval-responded');

/** Writes half of its first reply, and the rest after `open()`. */
function halting() {
  const { opened, open } = gate();
  const a = writer('a', ({ prompt }) =>
    a.model.calls.length === 1 ? ['Half', opened, ' and half'] : [`re ${prompt}`],
  );
  return { a, open };
}

describe('sending', () => {
  test('each message gets a reply, and a reload shows the same', async () => {
    const { newChat, page } = await chatSite(echo());
    const chat = newChat();
    expect(await page()).toMatchObject({ messages: [], before: null, isBusy: false });

    await chat.sendMessage({ text: 'one' });
    await chat.sendMessage({ text: 'two' });

    expect(textsOf(chat)).toEqual(['one', 're one', 'two', 're two']);
    expect(chat.lastMessage.metadata).toMatchObject({ turn: 2, status: 'done', totalTokens: expect.any(Number) });
    expect((await page()).messages).toEqual(chat.messages);
  });

  test('a POST that is repeated is said once, and gets the same reply', async () => {
    const a = echo();
    const { post, page } = await chatSite(a);
    const send = async () => (await post({ messages: [said('one')] })).text();

    const replies = [...(await Promise.all([send(), send()])), await send()];

    for (const reply of replies) expect(reply).toMatch(/"reply-1-0".*"re one".*\[DONE\]/s);
    expect(textsOf(await page())).toEqual(['one', 're one']);
    expect(a.model.calls).toHaveLength(1);
  });

  test('an image reaches the model, and is there after a reload', async () => {
    const a = scripted('a', ['A dot.']);
    const { newChat, page } = await chatSite(a);
    const url = `data:image/png;base64,${png().toString('base64')}`;
    const file = { type: 'file', mediaType: 'image/png', filename: 'dot.png', url } as const;

    await newChat().sendMessage({ text: 'What is it?', files: [file] });

    expect(a.model.calls[0].messages[0].content[0]).toMatchObject({ type: 'file', mediaType: 'image/png' });
    expect((await page()).messages[0].parts).toEqual([file, { type: 'text', text: 'What is it?' }]);
  });

  test('a message in mid-reply steers, and has a reply of its own', async () => {
    const { a, open } = halting();
    const { newChat, page } = await chatSite(a);
    const chat = newChat();
    const first = chat.sendMessage({ text: 'one' });
    await shows(chat, 'Half');

    const second = chat.sendMessage({ text: 'two' });
    await until(() => chat.answered.length === 2);
    open();
    await Promise.all([first, second]);

    expect(textsOf(chat)).toEqual(['one', 'Half and half', 'two', 're two']);
    expect(chat.lastMessage.metadata).toMatchObject({ turn: 1, status: 'done' });
    expect((await page()).messages).toEqual(chat.messages);
    const { before } = await page({ limit: 2 });
    expect((await page({ before })).messages).toEqual(chat.messages.slice(0, 2));
  });

  test('a sub-agent shows as a data part, while it works and afterwards', async () => {
    const { opened, open } = gate();
    const helper = writer('helper', () => ['Looking', opened, ', found']);
    const { newChat, page } = await chatSite(caller('a', [task('helper')], { team: [helper] }));
    const chat = newChat();
    const sent = chat.sendMessage({ text: 'go' });

    await until(() => dataOf(chat, 'agent')[0]?.text === 'Looking');
    const { toolCallId } = toolsOf(chat)[0];
    expect(dataOf(chat, 'agent')).toEqual([{ agent: 'helper', toolCallId, status: 'running', text: 'Looking' }]);
    open();
    await sent;

    expect(dataOf(chat, 'agent')).toEqual([{ agent: 'helper', toolCallId, status: 'done', text: 'Looking, found' }]);
    expect((await page()).messages).toEqual(chat.messages);
  });

  test('calls that fail or cannot be read show as errors, and after a reload too', async () => {
    const tools = { boom: toolOf(() => Promise.reject(new Error('no stock'))) };
    const calls = [call('boom'), call('task', 'null'), call('boom', '{"broken')];
    const { newChat, page } = await chatSite(caller('a', calls, { tools, team: [scripted('b', [])] }));
    const chat = newChat();

    await chat.sendMessage({ text: 'go' });

    expect(toolsOf(chat).map(({ state }) => state)).toEqual(times(3, () => 'output-error'));
    expect((await page()).messages).toEqual(chat.messages);
  });
});

describe('going back', () => {
  test('an edit and a regeneration each replace what followed', async () => {
    const a = scripted('a', ({ prompt }) => `${prompt} #${a.model.calls.length}`);
    const { newChat, page } = await chatSite(a);
    const chat = newChat();
    for (const text of ['one', 'two', 'three']) await chat.sendMessage({ text });

    await chat.sendMessage({ text: 'deux', messageId: chat.messages[2].id });
    expect(textsOf(chat)).toEqual(['one', 'one #1', 'deux', 'deux #4']);
    await chat.regenerate();
    expect(textsOf(chat)).toEqual(['one', 'one #1', 'deux', 'deux #5']);
    await chat.regenerate({ messageId: chat.messages[1].id });

    expect(textsOf(chat)).toEqual(['one', 'one #6']);
    expect(a.model.calls[5].messages).toHaveLength(1);
    expect((await page()).messages).toEqual(chat.messages);
  });

  test.each([
    ['a regeneration', (chat) => chat.regenerate(), ['one', 're one']],
    ['an edit', (chat) => chat.sendMessage({ text: 'un', messageId: chat.messages[0].id }), ['un', 're un']],
  ])('%s in mid-reply stops that reply and takes its place', async (_, goBack, texts) => {
    const { a } = halting();
    const { newChat, page } = await chatSite(a);
    const chat = newChat();
    void chat.sendMessage({ text: 'one' });
    await shows(chat, 'Half');

    await chat.stop();
    await goBack(chat);

    expect(textsOf(chat)).toEqual(texts);
    expect((await page()).messages).toEqual(chat.messages);
  });

  test('a turn that fails does not say why, and can be regenerated', async () => {
    const a = scripted('a', [{ error: { status: 401, message: 'The key sk-secret is wrong' } }, 'Better']);
    const { newChat, page } = await chatSite(a);
    const chat = newChat();

    await chat.sendMessage({ text: 'one' });
    expect(chat.error?.message).toBe('The reply failed.');
    expect(JSON.stringify([chat.messages, await page()])).not.toContain('sk-secret');
    await chat.regenerate();

    await settled(chat, ['one', 'Better']);
    expect(a.model.calls[1].messages).toHaveLength(1);
    expect((await page()).messages).toEqual(chat.messages);
  });
});

describe('stopping and resuming', () => {
  test('a stop ends the stream, and the text so far stays', async () => {
    const { newChat, page, stop } = await chatSite(halting().a);
    const chat = newChat();
    expect((await stop()).status).toBe(204);
    const sent = chat.sendMessage({ text: 'one' });
    await shows(chat, 'Half');

    expect((await stop()).status).toBe(204);
    await sent;

    await settled(chat, ['one', 'Half']);
    expect(chat.lastMessage.metadata.status).toBe('interrupted');
    expect((await page()).messages).toEqual(chat.messages);
  });

  test('a dropped connection stops nothing, and the reply resumes from its start', async () => {
    const { a, open } = halting();
    const { newChat, page, api, id } = await chatSite(a);
    const [chat, reloaded] = [newChat(), newChat()];
    expect((await fetch(`${api}/${id}/stream`)).status).toBe(204);
    void chat.sendMessage({ text: 'one' });
    await shows(chat, 'Half');
    await chat.stop();

    const { messages, isBusy } = await page();
    reloaded.messages = messages;
    const resumed = Promise.all([reloaded.resumeStream(), chat.resumeStream()]);
    await shows(reloaded, 'Half');
    await until(() => chat.status === 'streaming');
    open();
    await resumed;

    expect(isBusy).toBe(true);
    expect(textsOf(reloaded)).toEqual(['one', 'Half and half']);
    expect(chat.messages).toEqual(reloaded.messages);
    expect((await fetch(`${api}/${id}/stream`)).status).toBe(204);
  });

  test('a tree that is terminated ends the stream with an error, and the next message starts afresh', async () => {
    const { newChat, client, id, page } = await chatSite(halting().a);
    const chat = newChat();
    const sent = chat.sendMessage({ text: 'one' });
    await shows(chat, 'Half');

    await client.workflow.getHandle(id).terminate();
    await sent;

    expect(chat.error?.message).toBe('The reply failed.');
    expect((await page()).isBusy).toBe(false);
    await chat.sendMessage({ text: 'two' });
    expect(textsOf(await page())).toEqual(['two', 're two']);
  });
});

describe('pages', () => {
  test('they cover a long conversation without a gap or a repeat, whatever their size', async () => {
    const turnOf = (n) => {
      const part = (step) => ({ toolCallId: `c${n}-${step}`, toolName: 'look' });
      const steps = times(n === 20 ? 70 : n % 3, (step) => [
        { role: 'assistant', content: [{ type: 'tool-call', ...part(step), input: {} }] },
        { role: 'tool', content: [{ type: 'tool-result', ...part(step), output: { type: 'text', value: 'seen' } }] },
      ]);
      return [{ role: 'user', content: `q${n}` }, ...steps.flat(), { role: 'assistant', content: `a${n}` }];
    };
    const { newChat, page } = await chatSite(echo(), { access: { history: times(45, turnOf).flat() } });
    const chat = newChat();
    await chat.sendMessage({ text: 'last' });

    const whole = await page({ limit: 100 });

    expect(textsOf(whole)).toEqual([...times(45, (n) => [`q${n}`, `a${n}`]).flat(), 'last', 're last']);
    expect(toolsOf(whole).map(({ output }) => output)).toEqual(times(113, () => 'seen'));
    expect(new Set(idsOf(whole)).size).toBe(92);
    expect(idsOf(whole).slice(-2)).toEqual(idsOf(chat));
    await validateUIMessages(whole);
    expect((await page()).messages).toEqual(whole.messages.slice(-30));
    for (const limit of [7, 46]) {
      const pages = [await page({ limit })];
      while (pages[0].before) pages.unshift(await page({ limit, before: pages[0].before }));
      expect(pages.flatMap(({ messages }) => messages)).toEqual(whole.messages);
      expect(pages).toHaveLength(Math.ceil(92 / limit));
    }
  });

  test('a turn that a notice starts shows on an open page, and no post or notice does', async () => {
    const { opened, open } = gate();
    const tools = { job: toolOf(() => opened.then(() => 'internal figures'), { background: true }) };
    const a = scripted('a', [{ toolCalls: [call('job')] }, 'Started', 'Finished'], { tools });
    const { newChat, follow, coppice, id, handle } = await chatSite(a);
    await coppice.open('a', { id });
    await handle.post({ text: 'internal note' });
    const chat = newChat();
    follow(chat);
    await handle.run('from elsewhere');
    await settled(chat, ['from elsewhere', 'Started']);

    open();

    await settled(chat, ['from elsewhere', 'Started', 'Finished']);
    expect(JSON.stringify(a.model.calls[2].messages)).toMatch(/internal note.*internal figures/);
    expect(JSON.stringify(chat.messages)).not.toMatch(/internal note|<notices>/);
    expect(toolsOf(chat)).toMatchObject([{ output: 'internal figures' }]);
  });

  test('with `after` a page waits for a change in its own chat', async () => {
    const { newChat, page } = await chatSite(echo());
    const { cursor } = await page();
    const waiting = page({ after: cursor });

    await newChat({ id: `other-${Math.random()}` }).sendMessage({ text: 'other' });
    expect(await Promise.race([waiting, 'still waits'])).toBe('still waits');
    await newChat().sendMessage({ text: 'own' });

    expect(textsOf(await waiting)[0]).toBe('own');
    expect((await waiting).cursor).not.toBe(cursor);
  });
});

describe('a model call that breaks off', () => {
  async function broken(second, options = {}) {
    const { opened, open } = gate();
    const a = writer('a', () => (a.model.calls.length === 1 ? ['It is', opened, new Error('terminated')] : second));
    const site = await chatSite(a, options);
    const chat = site.newChat();
    const sent = chat.sendMessage({ text: 'one' });
    await shows(chat, 'It is');
    return { ...site, chat, goOn: () => (open(), sent) };
  }

  test('is not noticed if the next try says the same', async () => {
    const { chat, goOn, page } = await broken(['It', ' is so']);
    await goOn();
    expect(textsOf(chat)).toEqual(['one', 'It is so']);
    expect((await page()).messages).toEqual(chat.messages);
  });

  test('has its text taken back by followChat, while the next try is still being written', async () => {
    const { opened, open } = gate();
    const { chat, goOn, follow } = await broken(['No', opened, ' way']);
    follow(chat);
    void goOn();
    await shows(chat, 'No');
    open();
    await settled(chat, ['one', 'No way']);
  });

  test('has its text taken back by resetStep if the SDK can, and else marked', async () => {
    const resetStep = (await (uiMessageChunkSchema as any)().validate({ type: 'reset-step' })).success;
    expect(resetStep).toBe(!!process.env.COPPICE_TEST_AI7_DIR);
    const { chat, goOn } = await broken(['No way'], { resetStep });
    await goOn();
    const discarded = { text: 'It is', providerMetadata: { coppice: { isDiscarded: true } } };
    const texts = chat.lastMessage.parts.filter(({ type }) => type === 'text');
    expect(texts).toMatchObject([...(resetStep ? [] : [discarded]), { text: 'No way' }]);
  });
});

describe('requests', () => {
  async function asked(a, { rule = sdkRule, count = 1, ...options }: any = {}) {
    const site = await chatSite(a, options);
    const chat = site.newChat({ sendAutomaticallyWhen: rule });
    await chat.sendMessage({ text: 'go' });
    expect(chat.lastMessage.metadata.status).toBe('pending');
    expect(dataOf(chat, 'request').filter(({ state }) => state === 'open')).toHaveLength(count);
    return { ...site, chat };
  }
  /** The page is at rest with this reply, and has posted this often. */
  async function ends(chat, text, posts) {
    await settled(chat, ['go', text]);
    expect([chat.posts.length, anyAnswer(chat), chat.lastMessage.metadata.status]).toEqual([posts, false, 'done']);
  }
  const answerOf = (chat, fields) => ({ body: { answer: { id: dataOf(chat, 'request').at(-1).id, ...fields } } });

  test("an approval of the agent's own call goes on in the same message, and is recorded", async () => {
    const { chat, tree, page } = await asked(payer('a', 1));
    const waiting = await page();
    expect(waiting.isBusy).toBe(false);
    expect(partsOf(waiting)).toEqual(partsOf(chat));
    await validateUIMessages(waiting);

    await approve(chat, asking(chat)[0]);

    await ends(chat, 'paid 1', 2);
    expect(toolsOf(chat)).toMatchObject([{ type: 'tool-pay', state: 'output-available', output: 'paid 1' }]);
    const closed: unknown[] = [];
    for await (const event of tree.events({ follow: false })) if (event.type === 'request-closed') closed.push(event);
    expect(closed).toMatchObject([{ outcome: 'answered', by: 'ann' }]);
  });

  test('a call that is declined does not run', async () => {
    const { chat, page } = await asked(payer('a', 1));

    await chat.addToolApprovalResponse({ id: asking(chat)[0].approval.id, approved: false, reason: 'too much' });

    await ends(chat, 'The request was declined: too much', 2);
    for (const each of [chat, await page()]) {
      expect(toolsOf(each)).toMatchObject([{ state: 'output-denied' }]);
      await validateUIMessages({ messages: each.messages });
    }
  });

  test('an answer can change the input', async () => {
    const { chat } = await asked(payer('a', 9));

    await chat.sendMessage(undefined, answerOf(chat, { ok: true, input: { n: 2 } }));

    expect(toolsOf(chat)).toMatchObject([{ input: { n: 2 }, output: expect.stringMatching(/paid 2$/) }]);
    expect(chat.posts).toHaveLength(2);
  });

  test("a sub-agent's approval can be given after a reload", async () => {
    const { newChat, page } = await asked(caller('a', [task('b')], { team: [payer('b', 1)] }));
    const chat = newChat({ sendAutomaticallyWhen: sdkRule });
    chat.messages = await validateUIMessages(await page());
    expect(asking(chat)).toMatchObject([{ type: 'tool-pay', input: { n: 1 } }]);

    await approve(chat, asking(chat)[0]);

    await ends(chat, 'paid 1', 1);
    expect(toolsOf(chat).map(({ output }) => output)).toEqual(['paid 1', 'approved']);
  });

  const ownTwo = () => caller('a', [call('pay', { n: 1 }), call('pay', { n: 2 })], { tools: paying });
  const othersTwo = () => caller('a', [task('b'), task('c')], { team: [payer('b', 1), payer('c', 2)] });
  test.each([
    ['its own', ownTwo, false],
    ["sub-agents'", othersTwo, false],
    ["sub-agents', after a reload,", othersTwo, true],
  ])('two approvals of %s are sent together, though the last is given first', async (_, make, isReloaded) => {
    const { chat, page } = await asked(make(), { count: 2 });
    if (isReloaded) chat.messages = (await page()).messages;

    for (const part of asking(chat).toReversed()) await approve(chat, part);

    await ends(chat, 'paid 1 | paid 2', 2);
  });

  test.each([0, 1])("its own approval and a sub-agent's can be sent one by one, from number %i", async (first) => {
    const a = caller('a', [call('pay', { n: 1 }), task('b')], { tools: paying, team: [payer('b', 2)] });
    const { chat } = await asked(a, { count: 2, rule: anyAnswer });

    await approve(chat, asking(chat)[first]);
    await until(() => chat.posts.length === 2 && chat.status === 'ready');
    await approve(chat, asking(chat)[0]);

    await ends(chat, 'paid 1 | paid 2', 3);
    expect(toolsOf(chat)).toHaveLength(3);
  });

  test('an approved call that then asks a question is not approved again, though a later step follows it', async () => {
    const ask = (_, { answer }) => answer?.data ?? suspend({ kind: 'input', prompt: 'Which card?' });
    const tools = { ask: toolOf(ask, { needsApproval: true }) };
    const a = caller('a', [call('ask'), task('b')], { tools, team: [payer('b', 2)] });
    const { chat } = await asked(a, { count: 2, rule: anyAnswer });

    for (const posts of [2, 3]) {
      await approve(chat, asking(chat).at(-1));
      await until(() => chat.posts.length >= posts && chat.status.match(/ready|error/));
    }
    expect([chat.error, anyAnswer(chat)]).toEqual([undefined, false]);
    expect(dataOf(chat, 'request').at(-1)).toMatchObject({ kind: 'input', prompt: 'Which card?', state: 'open' });
    await chat.sendMessage(undefined, answerOf(chat, { ok: true, data: 'Visa' }));

    await ends(chat, 'Visa | paid 2', 4);
  });

  test('an approval that was given elsewhere meanwhile does not spoil the other', async () => {
    const { chat, tree } = await asked(othersTwo(), { count: 2, rule: () => false });
    const parts = asking(chat);
    await tree.answer({ id: parts[0].approval.id, ok: true });
    await until(async () => (await tree.requests()).length === 1);

    for (const part of parts) await approve(chat, part);
    await chat.sendMessage();

    await ends(chat, 'paid 1 | paid 2', 2);
  });

  test('a budget is raised by what it was, and not by what the page asks', async () => {
    const a = caller('a', [call('look'), call('look', { n: 2 })], { tools: { look: toolOf(() => 'seen') } });
    const { chat } = await asked(a, { access: { budget: { maxToolCalls: 1, whenSpent: 'suspend' } } });
    expect(dataOf(chat, 'request')).toMatchObject([{ kind: 'budget' }]);

    await chat.sendMessage(undefined, answerOf(chat, { ok: true, data: { extend: { maxToolCalls: 99 } } }));
    expect(chat.error?.message).toMatch(/cannot choose by how much/);
    await chat.sendMessage(undefined, answerOf(chat, { ok: true }));

    await ends(chat, 'seen | seen', 3);
  });

  test('a message steers while an approval waits, which can still be given', async () => {
    const a = scripted('a', [{ toolCalls: [call('pay', { n: 1 })] }, 'Noted', 'Paid'], { tools: paying });
    const { chat, page, follow } = await asked(a);

    await chat.sendMessage({ text: 'and hurry' });
    await settled(chat, ['go', '', 'and hurry', 'Noted']);
    expect(asking(await page())).toHaveLength(1);
    expect(toolsOf(await page())[0]).toMatchObject({ state: 'output-available', preliminary: true });
    await approve(chat, asking(chat)[0]);
    await chat.sendMessage();

    expect([chat.error, toolsOf(chat)[0].state]).toEqual([undefined, 'output-available']);
    follow(chat);
    await settled(chat, ['go', '', 'and hurry', 'Noted', 'Paid']);
    const { preliminary, output } = toolsOf(await page())[0];
    expect([preliminary, output]).toEqual([undefined, expect.stringMatching(/^paid/)]);
  });

  test('a page and a resumed reply show an open approval with no worker', async () => {
    const { chat, newChat, page, stopWorker } = await asked(payer('a', 1));
    await stopWorker();

    const resumed = newChat();
    await resumed.resumeStream();

    expect(resumed.messages).toEqual([chat.lastMessage]);
    expect(partsOf(await page())).toEqual(partsOf(chat));
  });
});
