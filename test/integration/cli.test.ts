// Runs the built command as a process, so `npm run build` comes first.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { cleanEnv, emptyProject, launch, MAIN, REPOSITORY } from '../support/command.ts';
import { until } from '../support/harness.ts';

jest.setTimeout(180_000);

const AGENTS = ['--file', join(REPOSITORY, 'test/support/command-agents.ts')];
const START = join(REPOSITORY, 'examples/audit/start.js');
const TERMINAL = ['--import', pathToFileURL(join(REPOSITORY, 'test/support/terminal.mjs')).href];
const CONTROLS = '\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e';
const UNSAFE = /[^\P{Cc}\n]|\u202e/u;

let dir: string;
let queue: string[];
let launched: ReturnType<typeof launch>[];

beforeEach(async () => {
  [dir, queue, launched] = [await emptyProject(), ['--task-queue', randomUUID()], []];
});
afterEach(async () => {
  await Promise.all(launched.map(({ child, ended }) => (child.kill('SIGKILL'), ended)));
  await rm(dir, { recursive: true, force: true });
});

function start(program: string, args: string[], input?: string | Buffer | null, env = {}) {
  const address = { TEMPORAL_ADDRESS: process.env.COPPICE_TEST_ADDRESS, TERM: 'xterm' };
  const running = launch(program, args, dir, { ...cleanEnv(), ...address, ...env }, input);
  launched.push(running);
  return running;
}
const node = (args: string[], input?: string | Buffer | null, env = {}) =>
  start(process.execPath, [...args, ...queue], input, env);
const coppice = (args: string[], input?: string | Buffer) => node([MAIN, ...args], input).ended;
const calls = () => readFile(join(dir, 'calls.log'), 'utf8').catch(() => '');
const runPrinted = (label: string, text: string) =>
  start('sh', ['-c', new RegExp(`${label}: +(.+)`).exec(text)![1]!]).ended;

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
    [['delete', 'tree/echo.1'], 'is a handle'],
  ];
  for (const [args, cause, input] of cases) {
    expect(await coppice(args, input)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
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

test('Ctrl-C leaves the tree running and says how to come back; looking at it calls no model', async () => {
  const id = randomUUID();
  const run = node([MAIN, 'run', 'echo', 'hang', '--id', id, ...AGENTS]);
  await until(async () => (await calls()) === 'model hang\n');
  run.child.kill('SIGINT');
  const { code, stdout, stderr } = await run.ended;
  expect({ code, stdout }).toEqual({ code: 130, stdout: '' });
  expect(stderr).toMatch(`wait ${id} --file`);

  expect((await coppice(['tree', id, ...AGENTS])).stdout).toMatch(/echo\.1 +running/);
  expect(await calls()).toBe('model hang\n');
  expect((await runPrinted('To come back', stderr.replace(' --file', ' --timeout 0.1 --file'))).code).toBe(7);
});

test('the audit asks the same question after SIGKILL, is answered by the command that it prints, and then starts anew', async () => {
  await mkdir(join(dir, 'audited/src'), { recursive: true });
  await writeFile(join(dir, 'audited/src/pay.ts'), 'pay();\n// FIXME: pays twice\n');
  const report = join(dir, '.coppice/reports/audit.md');
  const requestOf = (text: string) => /Request (\S+)/.exec(text)![1];
  const spendOf = (text: string) => [...text.matchAll(/audit-\w+ +suspended +(.+)/g)].at(-1)![1];
  async function atTheQuestion() {
    const audit = node([...TERMINAL, START, 'audited'], null, { NO_COLOR: '1' });
    audit.child.stdin.write('y\n');
    await until(() => audit.output.stderr.includes('Approve?'), 90_000);
    return audit;
  }

  const first = await atTheQuestion();
  first.child.kill('SIGKILL');
  const killed = (await first.ended).stderr;
  expect(killed).toContain('scripted stand-in');
  expect(killed).toContain('src/pay.ts:2: // FIXME: pays twice');
  expect(killed).not.toMatch(/\[\d+m/);

  const second = await node([START, 'audited']).ended;
  expect(second.code).toBe(0);
  expect(requestOf(second.stdout)).toBe(requestOf(killed));
  expect(spendOf(second.stderr)).toBe(spendOf(killed));
  // The y that was typed before the question approved nothing.
  expect(existsSync(report)).toBe(false);

  expect(await runPrinted('To approve', second.stdout)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Wrote'),
  });
  expect(await readFile(report, 'utf8')).toContain('pays twice');

  await writeFile(join(dir, 'audited/src/pay.ts'), '// TODO: refunds\n');
  const third = await atTheQuestion();
  expect(third.output.stderr).toContain('TODO: refunds');
  third.child.stdin.write('n too short\n');
  expect(await third.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('too short') });
  expect(await readFile(report, 'utf8')).toContain('pays twice');
});

test('with no worker up, interrupt starts no call that was waiting for one', async () => {
  const id = (await coppice(['start', ...AGENTS])).stdout.trim();
  const echo = (await coppice(['spawn', id, 'echo', ...AGENTS])).stdout.trim();
  expect(await coppice(['wake', echo, 'never said', '--detach', ...AGENTS])).toMatchObject({ code: 0 });

  expect(await coppice(['interrupt', echo, ...AGENTS])).toMatchObject({ code: 0 });

  expect(await coppice(['wait', echo, ...AGENTS])).toMatchObject({ code: 5 });
  expect(await calls()).toBe('');
});
