import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { AGENTS, coppice, dir, node } from '../support/cli.ts';
import { MAIN } from '../support/command.ts';
import { until } from '../support/harness.ts';

const CONTROLS = '\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e';
const UNSAFE = /[^\P{Cc}\n]|\u202e/u;

test('init writes definitions that run in a CommonJS project, and never overwrites them', async () => {
  await writeFile(join(dir, 'package.json'), '{ "type": "commonjs" }');
  expect((await coppice(['init'])).code).toBe(0);
  const { code, stdout } = await coppice(['run', 'assistant'], `\ufeffhé${CONTROLS}`);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^I am a scripted model.*You said: hé\\u001b]0;title\\u0007/);
  expect(stdout).not.toMatch(UNSAFE);

  await writeFile(join(dir, 'agents.ts'), 'mine');
  expect(await coppice(['init'])).toMatchObject({ code: 2, stderr: expect.stringContaining('already exists') });
  expect(await readFile(join(dir, 'agents.ts'), 'utf8')).toBe('mine');
});

test('bad input exits with 2 and names the cause', async () => {
  await writeFile(join(dir, 'bare.ts'), 'export default [];');
  const cases: [string[], string, (string | Buffer)?][] = [
    [['run', 'echo'], 'The prompt is empty', ' \n'],
    [['run', 'echo'], 'promptBytes', 'x'.repeat(2 ** 20 + 1)],
    [['run', 'echo'], 'not UTF-8', Buffer.from('\ufeffhi', 'utf16le')],
    [['run', 'echo', 'hi', '--budget', '{maxTokens:1}'], 'Quote JSON'],
    [['run', 'echo', 'hi', '--budget', '{"maxToken":1}'], 'unknown field maxToken'],
    [['run', 'echo', 'hi', '--file', 'bare.ts'], 'export default { agents'],
    [['answer', 'tree', 'request', '--yes', '--no'], 'cannot be used with'],
    [['answer', 'tree', 'request', '--always', '--no'], 'cannot be used with'],
    [['delete', 'tree/echo.1'], 'is a handle'],
  ];
  for (const [args, cause, input] of cases) {
    expect(await coppice(args, input)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
  }
});

test('a bad date, action, task or ask exits with 2 and is named', async () => {
  const cases: [string[], RegExp][] = [
    [['wake', 't/echo.1', '--at', '2030-02-30T09:00:00Z'], /--at.*2030-02-30.*valid date/],
    [['wake', 't/echo.1', '--if-busy', 'wait'], /--if-busy.*queue, steer, interrupt, refuse/],
    [['wake', 't/echo.1', '--if-busy', 'steer'], /steer needs a prompt/],
    [['task', 't', 'echo', 'hi', '--name', ''], /task: name/],
    [['ask', 't/echo.1', 'Go?'], /takes a whole tree/],
  ];
  for (const [args, cause] of cases) {
    expect(await coppice(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(cause) });
  }
});

test('with a worker running, the verbs drive a tree, --json is all of standard output, and the status is the exit code', async () => {
  const worker = node([MAIN, 'worker', ...AGENTS]);
  await until(() => worker.output.stdout.includes('Serving'));
  const json = async (...args: string[]) => {
    const { code, stdout, stderr } = await coppice([...args, '--json']);
    expect(stdout + stderr).not.toMatch(UNSAFE);
    return { code, value: JSON.parse(stdout) };
  };

  expect(await json('run', 'echo', 'fail')).toMatchObject({ code: 1, value: { status: 'error' } });
  expect(await json('run', 'echo', 'cut')).toMatchObject({ code: 4, value: { status: 'incomplete', text: 'half' } });
  expect(await json('run', 'ohce', 'hi')).toMatchObject({ code: 1, value: { error: expect.stringContaining('echo') } });

  const tree = (await json('start')).value.id;
  const { id } = (await json('spawn', tree, 'echo')).value;
  expect(await json('wait', tree)).toMatchObject({ code: 2, value: { error: expect.stringContaining(id) } });
  const asked = await json('wake', id, `ask${CONTROLS}`);
  expect(asked).toMatchObject({ code: 3, value: { pending: { prompt: `ask${CONTROLS}` } } });
  for (const view of ['show', 'transcript', 'requests']) {
    const { stdout } = await coppice([view, id]);
    expect(stdout).toContain('ask\\u001b');
    expect(stdout).not.toMatch(UNSAFE);
  }
  const answer = ['answer', tree, asked.value.pending.id, '--text', 'blue'];
  expect(await json(...answer)).toMatchObject({ code: 0, value: { status: 'done', text: 'blue' } });
  expect(await json(...answer)).toMatchObject({ code: 1, value: { ok: false } });
  expect(await json('post', id, 'news')).toEqual({ code: 0, value: { ok: true } });
  expect((await coppice(['tree', tree])).stdout).toMatch(/└─ echo\.1 +idle, done +40 tokens, 1 tool call/);
  expect((await coppice(['delete', tree])).code).toBe(0);

  worker.child.kill('SIGTERM');
  expect((await worker.ended).code).toBe(0);
});
