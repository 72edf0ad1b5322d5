import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { DownloadError } from 'ai';
import { faultOf } from '../../../activities/model/faults.ts';
import { filesOf } from '../../../transcripts/output-text.ts';
import { orderly } from '../../../activities/tools/outputs.ts';
import { call, times, toolOf } from '../../support/agents.ts';
import { DIALECTS } from '../../support/provider-mock.ts';
import { filePart, jpeg, pdf, png, showing, zip } from '../../support/sample-files.ts';
import { conversation, provider } from '../../support/serverless.ts';

globalThis.AI_SDK_LOG_WARNINGS = false;

const dir = mkdtempSync(join(tmpdir(), 'coppice-files-'));
afterAll(() => rmSync(dir, { recursive: true }));

const MiB = 1024 * 1024;
const use = (name, input?) => ({ toolCalls: [call(name, input)] });
const giving = (...parts) => toolOf(() => null, showing(...parts));
const naming = (pattern) => [expect.stringMatching(pattern)];

describe.each(DIALECTS)('%s', (dialect) => {
  test('gets a 480 KB image as an image, which is reserved for by an estimate', async () => {
    let reserved;
    const mock = await provider(dialect, (_, index) =>
      index ? ((reserved = chat.handle.h.ledgers.tokens.reserved), 'Seen') : use('shot'),
    );
    const tools = { shot: giving({ type: 'text', text: 'The page' }, filePart(png(480_000), 'image/png')) };
    const chat = await conversation({
      model: mock.model,
      tools,
      settings: { maxOutputTokens: 100 },
      budget: { maxTokens: 1e6 },
    });
    const result = await chat.wake('Look');
    expect([result.status, result.warnings, mock.refusals()]).toEqual(['done', undefined, []]);
    const { media, text } = mock.requests[1].view;
    expect([media, text.includes('The page'), text.length < 1000]).toEqual([
      [{ mediaType: 'image/png', bytes: 480_000 }],
      true,
      true,
    ]);
    expect(reserved).toBeGreaterThan(1600);
    expect(reserved).toBeLessThan(10_000);
  });

  test('is told of a file of a type that it does not take, and the warning names the file', async () => {
    const mock = await provider(dialect, [use('pack'), 'Fine']);
    const chat = await conversation({
      model: mock.model,
      tools: { pack: giving(filePart(zip(), 'application/zip', 'all.zip')) },
    });
    expect(await chat.wake('Go')).toMatchObject({ status: 'done', warnings: naming(/"all\.zip".*does not take/) });
    expect([mock.refusals(), mock.requests[1].view.media]).toEqual([[], []]);
    expect(mock.requests[1].view.text).toMatch(/all\.zip.*not shown/);
  });

  test('goes on without an image if its model has no vision', async () => {
    const mock = await provider(dialect, [use('shot'), 'Blind', 'Still'], { vision: false });
    const chat = await conversation({
      model: mock.model,
      tools: { shot: giving(filePart(png(), 'image/png', 'a.png')) },
    });
    expect(await chat.wake('Look')).toMatchObject({ status: 'done', warnings: naming(/"a\.png".*refused/) });
    expect(await chat.wake('More')).toMatchObject({ status: 'done', text: 'Still' });
    expect(mock.refusals()).toHaveLength(1);
  });
});

test('a file over 20 MiB is left out by name, and the rest of the output is kept', async () => {
  const mock = await provider('openai-responses', [use('scan'), 'Fine']);
  const scan = giving(
    { type: 'text', text: 'Three pages' },
    filePart(pdf(20 * MiB + 1), 'application/pdf', 'scan.pdf'),
  );
  const chat = await conversation({ model: mock.model, tools: { scan } });
  expect(await chat.wake('Go')).toMatchObject({ status: 'done', warnings: naming(/scan.*"scan\.pdf".*fileBytes/) });
  expect(mock.requests[1].view.text).toMatch(/Three pages[^]*scan\.pdf.*not shown/);
});

test('an image that is too large for one model still reaches its fallback', async () => {
  const mock = await provider('anthropic', [use('shot'), 'Blind', { error: 'quota' }]);
  const other = await provider('openai-responses', ['Seen']);
  const tools = { shot: giving(filePart(png(4_000_000), 'image/png', 'big.png')) };
  const chat = await conversation({ model: mock.model, fallback: [other.model], tools });
  expect(await chat.wake('Look')).toMatchObject({ warnings: naming(/"big\.png".*only up to/) });
  await chat.wake('Again');
  expect([mock.refusals(), other.requests[0].view.media]).toEqual([[], [{ mediaType: 'image/png', bytes: 4_000_000 }]]);
});

test('an image that the provider cannot read costs only itself', async () => {
  const files = { good: png(), bad: Buffer.from('no image'), later: jpeg() };
  const tools = Object.fromEntries(
    Object.entries(files).map(([name, bytes]) => [name, giving(filePart(bytes, 'image/png', name))]),
  );
  const mock = await provider('anthropic', [use('good'), use('bad'), use('later'), 'Done']);
  const chat = await conversation({ model: mock.model, tools });
  expect(await chat.wake('Go')).toMatchObject({ status: 'done', warnings: naming(/"bad"/) });
  expect(mock.requests.at(-1).view.media.map(({ mediaType }) => mediaType)).toEqual(['image/png', 'image/jpeg']);
});

test('of more images than a request may have, the newest are sent', async () => {
  const mock = await provider('mistral', [use('album'), 'Done']);
  const album = giving(...times(12, (index) => filePart(png(100 + index), 'image/png')));
  const chat = await conversation({ model: mock.model, tools: { album } });
  expect((await chat.wake('Go')).warnings.join()).toMatch(/no room.*older files/);
  expect(mock.requests[1].view.media.map(({ bytes }) => bytes)).toEqual(times(8, (index) => 104 + index));
});

test('a file is stored once, as bytes, and outlasts a restart', async () => {
  const store = join(dir, 'once.db');
  const mock = await provider('anthropic', [use('shot'), use('shot'), 'Seen', 'Again']);
  const chat = await conversation({ model: mock.model, tools: { shot: toolOf(() => png(2 * MiB)) } }, { store });
  await chat.wake('Look');
  await chat.restart();
  expect(statSync(store).size).toBeGreaterThan(2 * MiB);
  expect(statSync(store).size).toBeLessThan(2.2 * MiB);
  await chat.wake('More');
  expect(mock.requests[3].view.media).toEqual(Array(2).fill({ mediaType: 'image/png', bytes: 2 * MiB }));
  expect((await chat.transcript())[2].content[0].output.value).toEqual([
    { type: 'text', text: '[The image/png file of 2097152 bytes]' },
  ]);
});

test("transcript() and a tool's messages have a small file as the AI SDK's part", async () => {
  let seen;
  const mock = await provider('google', [
    use('shot'),
    { ...use('peek'), file: { mediaType: 'image/png', data: png(300) } },
    'Done',
  ]);
  const tools = {
    shot: toolOf(() => new File([pdf()], 'a.pdf')),
    peek: toolOf((_, { messages }) => void (seen = messages)),
  };
  const chat = await conversation({ model: mock.model, tools });
  expect(await chat.wake('Go')).toMatchObject({ status: 'done', text: 'Done' });
  const transcript = await chat.transcript();
  const part = filePart(pdf(), 'application/pdf', 'a.pdf');
  expect([transcript, seen].map((messages) => messages[2].content[0].output.value)).toEqual([[part], [part]]);
  expect(transcript[3].content[0]).toMatchObject({ type: 'file', data: png(300).toString('base64') });
  expect(mock.requests[2].view.media.map(({ bytes }) => bytes)).toEqual([200, 300]);
});

test('text beside an image is cut at its own limit, with a warning', async () => {
  const mock = await provider('anthropic', [use('page'), 'Done']);
  const page = giving({ type: 'text', text: 'x'.repeat(2000) }, filePart(png(5000), 'image/png'));
  const chat = await conversation({ model: mock.model, tools: { page } }, { maxToolOutputBytes: 1000 });
  expect(await chat.wake('Go')).toMatchObject({ warnings: naming(/page.*maxToolOutputBytes/) });
  expect(mock.requests[1].view).toMatchObject({ text: expect.stringContaining('[Cut'), media: [{ bytes: 5000 }] });
});

test.each(['a.ts', { mediaType: 'image/png', bytes: 1, tokens: 1, link: { type: 'image-url', url: 'no' } }])(
  "a text part's own field `file` is not taken for a file: %j",
  async (file) => {
    const mock = await provider('vllm', [use('grep'), 'Found']);
    const chat = await conversation({
      model: mock.model,
      tools: { grep: giving({ type: 'text', text: 'A hit', file }) },
    });
    expect(await chat.wake('Go')).toMatchObject({ status: 'done' });
    expect(mock.requests[1].view).toMatchObject({ text: expect.stringContaining('A hit'), media: [] });
  },
);

test('nor is it in a result that 0.1.0 stored', async () => {
  const output = await orderly({ type: 'content', value: [{ type: 'text', text: 'A hit', file: 'a.ts' } as never] });
  expect(filesOf(output)).toEqual([]);
});

test("a file that is only a provider's id is named in the plain form", async () => {
  const mock = await provider('anthropic', [use('look'), use('upload'), 'Done'], {
    refuse: (body) => (JSON.stringify(body).includes('tool_use_id') ? 'No' : undefined),
  });
  const tools = { upload: giving({ type: 'file-id', fileId: 'file_1' }), look: toolOf(() => 'seen') };
  const chat = await conversation({ model: mock.model, tools });
  expect(await chat.wake('Go')).toMatchObject({
    status: 'done',
    warnings: expect.arrayContaining(naming(/at a provider/)),
  });
});

test.each([401, 404])('HTTP %s for a linked file is not blamed on the key or the model', (statusCode) => {
  const error = new DownloadError({ url: 'https://files.example/a.png', statusCode, statusText: 'No' });
  expect(faultOf(error, { streaming: false, hasOutput: false }, []).kind).toBe('content');
});

test('a last reply that is only a file is not answered for by an earlier text', async () => {
  const mock = await provider('google', [
    { text: 'Let me look', ...use('look') },
    { file: { mediaType: 'image/png', data: png(300) } },
  ]);
  const chat = await conversation({ model: mock.model, tools: { look: toolOf(() => 'seen') } });
  expect(await chat.wake('Draw')).toMatchObject({ status: 'done', text: '[The image/png file of 300 bytes]' });
});
