// The chat example, in Chromium.
import { get } from 'node:http';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { Browser, BrowserContext, Page } from 'playwright-core';
import { chatExample, EXAMPLE, press, send, settlesOn, shows, textsOn } from '../support/chat-example.ts';
import { launchChromium } from '../support/chromium.ts';
import { REPOSITORY } from '../support/command.ts';
import { dictatedModel } from '../support/dictated-model.ts';
import { until } from '../support/harness.ts';
import { sh } from '../support/npm.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

let example: Awaited<ReturnType<typeof chatExample>>;
let browser: Browser;
let visitor: BrowserContext;
let page: Page;
let pageErrors: Error[];

async function openTab(url: string) {
  const tab = await visitor.newPage();
  await tab.goto(url);
  return tab;
}
const chatId = () => new URL(page.url()).hash.slice(1);

beforeAll(async () => {
  await sh(EXAMPLE, ['npm', 'ci', '--ignore-scripts', '--no-audit']);
  browser = await launchChromium();
});
afterAll(() => browser?.close());

test('it passes its type check', () => sh(EXAMPLE, [process.execPath, join(REPOSITORY, 'node_modules/.bin/tsc')]));

function eachWithANewVisitor() {
  beforeEach(async () => {
    [visitor, pageErrors] = [await browser.newContext(), []];
    visitor.on('weberror', (thrown) => pageErrors.push(thrown.error()));
    page = await openTab(example.url());
    await page.getByText('How can we help?').waitFor();
  });
  afterEach(async () => {
    await visitor.close();
    expect(pageErrors).toEqual([]);
  });
}

describe('with the stand-in', () => {
  const CRACKED = 'A cup from order 1017 arrived cracked';
  const OFFER = expect.stringContaining('if you confirm the amount');
  const refunded = (usd: string) => `Refunded $${usd} for order 1017. It will reach your card in three days.`;
  let running: Awaited<ReturnType<typeof example.start>>;

  beforeAll(async () => {
    example = await chatExample();
    running = await example.start();
  });
  afterAll(() => example.close());
  eachWithANewVisitor();

  test('it shows sub-agents and the spend, and lists and deletes the conversation', async () => {
    await page.getByText('scripted stand-in').waitFor();
    await press(page, 'Where is my order 1042?');
    await page.getByRole('group', { name: 'courier: running' }).waitFor();
    await page.getByRole('group', { name: 'courier: done' }).getByText('out for delivery').waitFor();
    const cost = await page.locator('.meta small').innerText();
    expect(cost).toMatch(/^\$0\.\d{4} · [\d,]+ tokens$/);
    await page.locator('header').getByText(cost).waitFor();

    const id = chatId();
    await press(page, 'New conversation');
    await page.getByText('How can we help?').waitFor();
    await page.getByRole('link', { name: 'Where is my order 1042?' }).click();
    await page.getByRole('group', { name: 'warehouse: done' }).waitFor();
    page.once('dialog', (dialog) => dialog.accept());
    await press(page, 'Delete “Where is my order 1042?”');
    await page.getByText('How can we help?').waitFor();
    expect(await page.getByRole('link').count()).toBe(0);
    const left = await visitor.request.get(`${example.url()}/api/chat/${id}/messages`);
    expect(await left.json()).toMatchObject({ messages: [] });
  });

  test('an approval is answered after a restart of the worker and the web server', async () => {
    await send(page, CRACKED);
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    expect(await running.kill('SIGTERM')).toMatchObject({ code: 0 });
    await page.getByText('Reconnecting').waitFor();
    running = await example.start();
    const fresh = await openTab(page.url());
    await fresh.getByRole('button', { name: 'Approve' }).waitFor();
    await press(page, 'Approve');
    for (const tab of [page, fresh]) {
      await settlesOn(tab, [CRACKED, OFFER, refunded('48.00')]);
      expect(await tab.locator('.outcome').allInnerTexts()).toEqual(['Refunded $48.00 for order 1017.']);
    }
  });

  test('a refund can be declined, or have its amount changed within what was paid', async () => {
    await send(page, CRACKED);
    await press(page, 'Decline');
    const declined = [CRACKED, OFFER, 'All right, I have refunded nothing.'];
    await settlesOn(page, declined);

    await send(page, CRACKED);
    await page.getByLabel('Amount in dollars').fill('12');
    const { messages } = await (await visitor.request.get(`${example.url()}/api/chat/${chatId()}/messages`)).json();
    const { id } = messages.at(-1).parts.find(({ type }: any) => type === 'data-request');
    const data = { id: chatId(), answer: { id, ok: true, input: { order: '1017', usd: 49 } } };
    expect((await visitor.request.post(`${example.url()}/api/chat`, { data })).status()).toBe(403);
    await press(page, 'Approve');
    await settlesOn(page, [...declined, CRACKED, OFFER, refunded('12.00')]);
    expect(await page.locator('.outcome').allInnerTexts()).toEqual(['Declined', 'Refunded $12.00 for order 1017.']);
  });

  test('an approval stays open while the customer talks of something else', async () => {
    await send(page, CRACKED);
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    await send(page, 'Hello');
    const before = [CRACKED, OFFER, 'Hello', expect.stringContaining('or how to brew tea.')];
    await settlesOn(page, before);
    expect(await page.locator('.outcome').count()).toBe(0);
    await press(page, 'Approve');
    await settlesOn(page, [...before, refunded('48.00')]);
  });

  test('a conversation is for its visitor alone, on the page of this server', async () => {
    await send(page, 'Hello');
    await page.locator('.spend').waitFor();
    const messages = `${example.url()}/api/chat/${chatId()}/messages`;
    const own = `${example.url()}/api/conversations/${chatId()}`;
    expect(await visitor.cookies()).toMatchObject([{ httpOnly: true, sameSite: 'Lax' }]);

    const { request: other } = await browser.newContext();
    const refused = await Promise.all([other.get(messages), other.get(`${own}/spend`), other.delete(own)]);
    expect(refused.map((response) => response.status())).toEqual([403, 403, 403]);
    await other.get(example.url());
    expect(await (await other.get(messages)).json()).toMatchObject({ messages: [] });
    await other.delete(own);
    expect((await visitor.request.delete(own, { headers: { origin: 'http://127.0.0.1:1' } })).status()).toBe(403);
    expect((await (await visitor.request.get(messages)).json()).messages).toHaveLength(2);

    const headers = { host: 'shop.example' };
    const misnamed = await new Promise((resolve) =>
      get(example.url(), { headers }, (got) => resolve(got.resume().statusCode)),
    );
    expect(misnamed).toBe(403);
  });
});

describe('with a model whose words the test dictates', () => {
  let model: Awaited<ReturnType<typeof dictatedModel>>;
  let worker: Awaited<ReturnType<typeof example.start>>;
  let web: typeof worker;

  beforeAll(async () => {
    model = await dictatedModel();
    example = await chatExample({ OPENAI_BASE_URL: model.url, CHAT_MODEL: 'dictated' });
    [worker, web] = await Promise.all([example.start('worker'), example.start('web')]);
  });
  afterAll(() => example.close().finally(model.close));
  eachWithANewVisitor();

  /** Leaves the reply to "Hello" unfinished, with these words on the page. */
  async function begin(words: string) {
    await send(page, 'Hello');
    const call = await model.next();
    call.say(words);
    await shows(page, ['Hello', words]);
    return call;
  }

  test('a reply goes on after a reload, and its markup is shown as text', async () => {
    const call = await begin('One <b>two</b> ');
    await page.reload();
    await shows(page, ['Hello', 'One <b>two</b> ']);
    call.end('three.');
    await settlesOn(page, ['Hello', 'One <b>two</b> three.']);
  });

  test('two tabs show the same, whichever of them speaks', async () => {
    const second = await openTab(page.url());
    const call = await begin('One ');
    await shows(second, ['Hello', 'One ']);
    call.end('two.');
    await settlesOn(second, ['Hello', 'One two.']);
    await send(second, 'More');
    (await model.next()).end('Three.');
    for (const tab of [page, second]) await settlesOn(tab, ['Hello', 'One two.', 'More', 'Three.']);
  });

  test('the words of a killed worker give way to those of the second try', async () => {
    await begin('The first try ');
    await worker.kill('SIGKILL');
    worker = await example.start('worker');
    const again = await model.next();
    again.say('Another go, ');
    await shows(page, ['Hello', 'Another go, ']);
    again.end('to the end.');
    await settlesOn(page, ['Hello', 'Another go, to the end.']);
  });

  test('a reply that ends while the web server is away shows whole, with no error left', async () => {
    const call = await begin('One ');
    await web.kill('SIGKILL');
    call.end('two.');
    web = await example.start('web');
    await settlesOn(page, ['Hello', 'One two.']);
    await page.locator('.notice').waitFor({ state: 'detached' });
  });

  test('a reply can be stopped and regenerated, and its prompt edited', async () => {
    await begin('Half a ');
    await press(page, 'Stop');
    await page.getByText('Stopped').waitFor();
    await settlesOn(page, ['Hello', 'Half a ']);

    await press(page, 'Regenerate');
    (await model.next()).say('Anew ');
    await shows(page, ['Hello', 'Anew ']);

    await press(page, 'Edit');
    await page.getByLabel('Edit your message').fill('Goodbye');
    await page.keyboard.press('Enter');
    const edited = await model.next();
    expect(edited.asked).not.toMatch(/Hello|Half a|Anew/);
    edited.end('Farewell.');
    await settlesOn(page, ['Goodbye', 'Farewell.']);
    await page.reload();
    await settlesOn(page, ['Goodbye', 'Farewell.']);
  });

  test('a message that is sent during a reply steers it', async () => {
    const call = await begin('One ');
    const taken = page.waitForResponse((response) => response.request().method() === 'POST');
    await send(page, 'In French');
    await taken;
    call.end('two.');
    const steered = await model.next();
    expect(steered.asked).toContain('In French');
    steered.say('Un ');
    await shows(page, ['Hello', 'One two.', 'In French', 'Un ']);
    await page.getByRole('button', { name: 'Stop' }).waitFor();
    steered.end('deux.');
    await settlesOn(page, ['Hello', 'One two.', 'In French', 'Un deux.']);
  });

  test('an image reaches the model, and is there after a reload', async () => {
    const file = { name: 'cup.png', mimeType: 'image/png', buffer: Buffer.from(PIXEL, 'base64') };
    await page.locator('input[type=file]').setInputFiles(file);
    await page.getByAltText('cup.png').waitFor();
    await send(page, 'Look');
    const call = await model.next();
    expect(call.asked).toContain(PIXEL);
    call.end('A cup.');
    await settlesOn(page, ['Look', 'A cup.']);
    await page.reload();
    expect(await page.getByAltText('cup.png').getAttribute('src')).toBe(`data:image/png;base64,${PIXEL}`);
  });

  test('older messages come on scrolling up', async () => {
    const [url, id, all] = [page.url(), chatId(), [] as string[]];
    await page.close();
    for (let n = 1; n <= 18; n++) {
      const message = { id: `m${n}`, role: 'user', parts: [{ type: 'text', text: `Question ${n}` }] };
      const posted = visitor.request.post(`${example.url()}/api/chat`, { data: { id, message } });
      (await model.next()).end(`Answer ${n}`);
      await posted;
      all.push(`Question ${n}`, `Answer ${n}`);
    }
    page = await openTab(url);
    await settlesOn(page, all.slice(-30));
    const log = page.getByRole('log');
    await until(() => log.evaluate((box) => box.scrollTop > 0));
    await log.press('Home');
    await until(async () => (await textsOn(page)).length > 30);
    await settlesOn(page, all);
  });
});
