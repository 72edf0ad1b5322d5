// The commands that read the store: chat, events and transcript.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from '@jest/globals';
import { openStore } from '../../store/index.ts';
import { AGENTS, coppice, dir, node } from '../support/cli.ts';
import { MAIN, REPOSITORY } from '../support/command.ts';
import { until } from '../support/harness.ts';

const TERMINAL = ['--import', pathToFileURL(join(REPOSITORY, 'test/support/terminal.mjs')).href];
const [CTRL_C, CTRL_D] = ['\x03', '\x04'];

/** Its model says the prompt again, once a file of that name exists. */
const GATED = `
  import { existsSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { agent } from 'coppice';
  import { scriptedModel } from 'coppice/testing';
  const model = scriptedModel(async ({ prompt }) => {
    console.log('waiting for ' + prompt);
    while (!existsSync(prompt)) await sleep(25);
    return prompt;
  });
  export default { agents: [agent('echo', { does: 'echoes', model })] };`;

const calls = () => readFile(join(dir, 'calls.log'), 'utf8').catch(() => '');
const objects = (lines: string) =>
  lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

async function startWorker(env = {}) {
  const worker = node([MAIN, 'worker', ...AGENTS], null, env);
  await until(() => worker.output.stdout.includes('Serving'), 60_000);
}

async function atTerminal(id: string, definitions = AGENTS) {
  const chat = node([...TERMINAL, MAIN, 'chat', 'echo', '--id', id, ...definitions], null, { NO_COLOR: '1' });
  const shows = (text: string) => until(() => chat.output.stderr.includes(text), 60_000);
  await shows('Ctrl-D leaves');
  return { ...chat, shows, type: (keys: string) => chat.child.stdin.write(keys) };
}

test('a piped chat stops at a request, and its events are then read with no server', async () => {
  expect(await coppice(['events'])).toMatchObject({ code: 1, stderr: expect.stringContaining('There is no store') });
  expect(existsSync(join(dir, '.coppice'))).toBe(false);

  const chat = await coppice(['chat', 'echo', ...AGENTS], 'one\r\n\ntwo \x1b[2J\nask me\nnever');
  expect(chat).toMatchObject({ code: 3, stdout: 'echo: one\necho: two \\u001b[2J\n' });
  expect(chat.stderr.match(/To answer:/g)).toHaveLength(1);
  expect(await calls()).not.toContain('never');
  const id = /To come back: .* --id (\S+)/.exec(chat.stderr)![1];

  const events = (...args: string[]) => node([MAIN, 'events', ...args], '', { TEMPORAL_ADDRESS: '' }).ended;
  const all = objects((await events(id, '--json')).stdout);
  const second = all.find(({ type, turn }) => type === 'turn' && turn === 2);
  const [rest, everywhere, unknown, bad] = await Promise.all([
    events(`${id}/echo.1`, '--after', second.cursor),
    events('--json'),
    events('nowhere'),
    events('--after', 'x'),
  ]);
  expect(rest.stdout.split('\n')[0]).toContain(`${id}/echo.1 text-delta "echo: two \\u001b[2J"`);
  expect(objects(everywhere.stdout)).toEqual(all.filter(({ type }) => type !== 'text-delta'));
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('no events of a tree nowhere') });
  expect(bad.code).toBe(2);
  expect(existsSync(join(dir, '.coppice/temporal.db'))).toBe(false);
});

test('on a terminal a chat interrupts, asks, shows turns from elsewhere, and can be come back to', async () => {
  const id = randomUUID();
  await startWorker();
  const reader = node([MAIN, 'events', id, '--follow'], null);
  await until(() => reader.output.stderr.includes('Waiting for the first'), 60_000);
  const chat = await atTerminal(id);
  chat.type('hang\r');
  await until(async () => (await calls()).includes('hang'));
  chat.type(CTRL_C);
  await chat.shows('interrupted');

  await coppice(['wake', `${id}/echo.1`, 'ask me', '--detach']);
  await chat.shows('Your answer');
  expect(chat.output.stderr).toContain('│ ask me');
  chat.child.kill('SIGINT');
  expect(await chat.ended).toMatchObject({ code: 130, stderr: expect.stringContaining(`chat echo --id ${id}`) });

  const again = await atTerminal(id);
  await again.shows('Your answer');
  expect(again.output.stderr.match(/calls question|· question/g)).toHaveLength(1);
  again.type('forty-two\n');
  await again.shows('done (');
  again.type(CTRL_C);
  expect(await again.ended).toMatchObject({ code: 0, stdout: 'forty-two\n' });

  await until(() => reader.output.stdout.includes('result done'));
  reader.child.kill('SIGINT');
  expect((await reader.ended).code).toBe(130);
});

test('a line typed during a reply steers it, and is not lost by leaving at once', async () => {
  const id = randomUUID();
  await writeFile(join(dir, 'agents.mjs'), GATED);
  await writeFile(join(dir, 'second'), '');
  const chat = await atTerminal(id, []);
  chat.type('first\r');
  await chat.shows('waiting for first');
  chat.type(`second\r${CTRL_D}`);
  await chat.shows('The turn is not finished');
  await writeFile(join(dir, 'first'), '');
  expect((await chat.ended).code).toBe(0);

  expect((await coppice(['wait', `${id}/echo.1`, '--turn', '1'])).stdout).toBe('second\n');
});

test('transcript --ids gives what wake --before takes, and a store that is not the workers’ is passed over', async () => {
  const id = randomUUID();
  const theirs = { COPPICE_STORE: join(dir, 'theirs.db') };
  await (await openStore(join(dir, '.coppice/store.db'))).close();
  await startWorker(theirs);
  const chat = await node([MAIN, 'chat', 'echo', '--id', id, '--json', ...AGENTS], 'one\ntwo\n', theirs).ended;
  expect(objects(chat.stdout).map(({ text }) => text)).toEqual(['echo: one', 'echo: two']);

  const { stdout } = await node([MAIN, 'transcript', id, '--ids'], '', theirs).ended;
  const before = /^user (\S+)\n {2}│ two/m.exec(stdout)![1];
  expect((await coppice(['wake', `${id}/echo.1`, 'three', '--before', before])).stdout).toBe('echo: three\n');
  expect((await coppice(['transcript', id])).stdout.match(/echo: \w+/g)).toEqual(['echo: one', 'echo: three']);
});
