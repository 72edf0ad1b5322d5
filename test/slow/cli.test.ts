// Commands that each start a worker of their own.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from '@jest/globals';
import { AGENTS, coppice, dir, node, start } from '../support/cli.ts';
import { MAIN, REPOSITORY } from '../support/command.ts';
import { until } from '../support/harness.ts';

const START = join(REPOSITORY, 'examples/audit/start.js');
const TERMINAL = ['--import', pathToFileURL(join(REPOSITORY, 'test/support/terminal.mjs')).href];

const calls = () => readFile(join(dir, 'calls.log'), 'utf8').catch(() => '');
const runPrinted = (label: string, text: string) =>
  start('sh', ['-c', new RegExp(`${label}: +(.+)`).exec(text)![1]!]).ended;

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

test("wake --context lays its fields over the handle's from that turn on, and one that is no object wakes nothing", async () => {
  const id = (await coppice(['start', '--context', '{"tenant":"a","user":"Ann"}', ...AGENTS])).stdout.trim();
  const echo = (await coppice(['spawn', id, 'echo', ...AGENTS])).stdout.trim();
  const who = (...flags: string[]) => coppice(['wake', echo, 'who', ...flags, ...AGENTS]);

  for (const context of ['{user', '["Bob"]'])
    expect(await who('--context', context)).toMatchObject({ code: 2, stderr: expect.stringContaining('context') });
  expect(await calls()).toBe('');

  expect(JSON.parse((await who('--context', '{"user":"Bob"}')).stdout)).toEqual({ tenant: 'a', user: 'Bob' });
  expect(JSON.parse((await who()).stdout)).toEqual({ tenant: 'a', user: 'Bob' });
});

test("a turn's warnings go to standard error, and are in its JSON and its handle's snapshot", async () => {
  const id = (await coppice(['start', ...AGENTS])).stdout.trim();
  const echo = (await coppice(['spawn', id, 'echo', ...AGENTS])).stdout.trim();
  const line = /^warning: fell back to .*HTTP 404/m;

  expect(await coppice(['wake', echo, 'gone', ...AGENTS])).toMatchObject({
    code: 0,
    stdout: 'from the spare\n',
    stderr: expect.stringMatching(line),
  });
  const { warnings } = JSON.parse((await coppice(['wait', echo, '--json', ...AGENTS])).stdout);
  expect(warnings).toEqual([expect.stringMatching(/^fell back to .*HTTP 404/)]);
  expect((await coppice(['show', echo, ...AGENTS])).stdout).toMatch(line);

  const next = await coppice(['wake', echo, 'hello', ...AGENTS]);
  expect(next.stdout).toBe('echo: hello\n');
  expect(next.stderr).not.toContain('warning:');
});
