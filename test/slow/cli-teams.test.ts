// The commands for tasks, asks, steers, wakes at a date and background work, each with a worker of its own.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from '@jest/globals';
import { AGENTS, coppice, dir, node, start } from '../support/cli.ts';
import { MAIN, REPOSITORY } from '../support/command.ts';
import { until } from '../support/harness.ts';

const TERMINAL = ['--import', pathToFileURL(join(REPOSITORY, 'test/support/terminal.mjs')).href];

const calls = () => readFile(join(dir, 'calls.log'), 'utf8').catch(() => '');
const run = (...args: string[]) => coppice([...args, ...AGENTS]);
const output = async (...args: string[]) => (await run(...args)).stdout.trim();
const runPrinted = (label: string, text: string) =>
  start('sh', ['-c', new RegExp(`${label}: +(.+)`).exec(text)![1]!]).ended;
const said = (code: number, text: string | RegExp) => ({ code, stderr: expect.stringMatching(text) });

test('task pays once for a name, takes a budget and a context, and names an unknown agent', async () => {
  const id = await output('start');
  const named = () => coppice(['task', id, 'echo', '--name', 'a', ...AGENTS], 'hi \u001b[2J');

  for (let time = 0; time < 2; time++)
    expect(await named()).toMatchObject({ code: 0, stdout: 'echo: hi \\u001b[2J\n' });
  expect((await calls()).match(/model/g)).toHaveLength(1);

  expect(await output('task', id, 'echo', 'who', '--context', '{"user":"Ann"}')).toBe('{"user":"Ann"}');
  const spent = await run('task', id, 'echo', 'hi', '--max-tokens', '0');
  expect(spent).toMatchObject(said(4, 'maxTokens'));
  expect(spent.stderr).not.toContain('To allow more');
  expect(await run('task', id, 'ecko', 'hi')).toMatchObject(said(1, /ecko.*echo/));
});

test('a task that waits for a person exits with 3, and the commands that it prints finish it', async () => {
  const id = await output('start');
  const first = await run('task', id, 'echo', 'ask me');
  expect(first).toMatchObject({ code: 3, stdout: expect.stringContaining('ask me') });

  expect(await runPrinted('To answer', first.stdout)).toMatchObject({ code: 0, stdout: 'your answer\n' });
  const key = /--key (\w+)/.exec(first.stderr)![1];
  expect(await run('task', id, 'echo', 'ask me', '--key', key)).toMatchObject({ code: 0, stdout: 'your answer\n' });
});

test('a task that is queued behind a spent budget exits with 3, and on a terminal asks there', async () => {
  const id = await output('start', '--max-tokens', '0', '--when-spent', 'suspend');
  expect(await run('task', id, 'echo', 'first')).toMatchObject({ code: 3 });
  const queued = await run('task', id, 'echo', 'second', '--name', 'b', '--json');
  expect(JSON.parse(queued.stdout)).toMatchObject({ status: 'pending', turn: 0, pending: { kind: 'budget' } });
  expect(await output('tree', id)).toContain('1 task running, 1 queued');

  const asked = node([...TERMINAL, MAIN, 'task', id, 'echo', 'second', '--name', 'b', ...AGENTS], null);
  await until(() => asked.output.stderr.includes('Approve?'));
  asked.child.stdin.write('n\n');
  expect(await asked.ended).toMatchObject(said(4, `extend ${id} --max-tokens`));
});

test('ask waits for answer, which follows no turn, and a name remembers it', async () => {
  const id = await output('start');
  const echo = await output('spawn', id, 'echo');
  expect(await run('wake', echo, 'ask me')).toMatchObject({ code: 3 });
  const question = ['ask', id, 'Which \u001b[2J?', '--name', 'a', '--kind', 'input', '--data', '[1,2]'];
  const asking = node([MAIN, ...question, ...AGENTS]);
  await until(() => asking.output.stderr.includes('To decline'));
  expect(asking.output.stderr).toContain('Which \\u001b[2J?');

  const answered = await runPrinted('To answer', asking.output.stderr);

  expect(answered).toMatchObject({ code: 0, stdout: 'Accepted. No turn was waiting on it.\n' });
  expect(await asking.ended).toMatchObject({ code: 0, stdout: 'your answer\n' });
  expect(JSON.parse(await output(...question, '--json'))).toMatchObject({ ok: true, data: 'your answer' });
  expect(await run('ask', id, 'Go?', '--timeout', '0.01')).toMatchObject(said(1, /declined: .*expired/));
});

test('wake --if-busy refuses or steers, --at sets a wake, and interrupt --all drops it', async () => {
  const id = await output('start');
  const echo = await output('spawn', id, 'echo');
  await run('wake', echo, 'ask me');

  expect(await run('wake', echo, 'no', '--if-busy', 'refuse')).toMatchObject(said(1, 'is busy with turn 1'));
  expect(JSON.parse(await output('wake', echo, 'no, 18', '--if-busy', 'steer', '--json'))).toMatchObject({
    turn: 1,
    text: expect.stringContaining('no, 18'),
  });

  const at = `${new Date().getFullYear() + 2}-01-31T`;
  const set = await run('wake', echo, 'later\n\u001b[2J', '--at', `${at}10:00:00+01:00`);
  expect(set).toMatchObject({ code: 0, stdout: `${echo} will wake at ${at}09:00:00.000Z.\n` });
  expect(await output('show', echo)).toMatch(new RegExp(`^Wake +${at}09:00:00.000Z: later \\\\u001b`, 'm'));
  expect(await output('tree', id)).toContain(`wakes at ${at}09`);

  await run('interrupt', echo, '--all');
  expect(await output('show', echo)).not.toMatch(/^(Wake|Background)/m);
});

test('a command says so if its worker ends in the middle of a background tool', async () => {
  const id = await output('start');
  const starter = await output('spawn', id, 'starter');

  const woken = await run('wake', starter, 'slow');

  expect(woken).toMatchObject({ code: 0, stdout: 'started\n' });
  expect(woken.stderr).toMatch(/starter\.1 is not finished \(in the background: slow\S+\)\.\n.*cut off/);
  expect(await output('show', starter)).toMatch(/^Background +slow/m);
});

test("answer waits for the turn that a background call's notice starts", async () => {
  const id = await output('start');
  await run('wake', await output('spawn', id, 'starter'), 'pay');
  await run('wait', `${id}/starter.1`);

  const answered = await runPrinted('To approve', await output('requests', id));

  expect(answered).toMatchObject({ code: 0, stdout: 'heard: paid\n' });
  expect(answered.stderr).not.toContain('not finished');
});
