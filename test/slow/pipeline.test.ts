// The pipeline example, as a user runs it.
import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, jest, test } from '@jest/globals';
import { dir, start } from '../support/cli.ts';
import { REPOSITORY } from '../support/command.ts';
import { until } from '../support/harness.ts';

// Each run bundles the workflow and starts a worker.
jest.setTimeout(300_000);

const RUN = [join(REPOSITORY, 'node_modules/.bin/jiti'), join(REPOSITORY, 'examples/pipeline/run.ts')];
const TERMINAL = ['--import', pathToFileURL(join(REPOSITORY, 'test/support/terminal.mjs')).href];

const pipeline = (folder: string, env = {}) => start(process.execPath, [...RUN, folder], '', env).ended;
const save = (name: string, content: string | Buffer) => writeFile(join(dir, 'in', name), content);
const csvOf = (stdout: string) => readFile(join(dir, /Wrote (.+)/.exec(stdout)![1]!), 'utf8');

test('it waits for the sign-off, is finished by a second run, and then pays only for a changed file', async () => {
  await mkdir(join(dir, 'in/sub'), { recursive: true });
  await save('bom.md', '\ufeff# Café, "au lait"\r\n\r\nIt costs 5 €. Really.\r\n');
  await save('sub/utf16.txt', Buffer.from('\ufeff日本語\r\nÜber alles.\r\n## One\r\n## Two\r\n', 'utf16le'));
  await save('formula.md', '=1+1\nSum.');
  await save('same.md', '=1+1\nSum.');
  await save('binary\x1b[2J.png', Buffer.from([0x89, 0x50, 0, 0]));
  await save('empty.md', '\n');
  await save('large.md', 'x'.repeat(100_001));
  await symlink('nowhere', join(dir, 'in/broken.md'));

  const first = await pipeline('in');
  expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining('scripted stand-in') });
  expect(first.stderr).toContain('8 of 8 files');
  expect(first.stdout.match(/^Skipped .*/gm)).toEqual([
    'Skipped binary\\u001b[2J.png: it is binary, or text that needs saving as UTF-8.',
    'Skipped broken.md: it cannot be read (ENOENT).',
    'Skipped empty.md: it is empty.',
    'Skipped large.md: it is over 100 kB.',
  ]);

  expect(await start('sh', ['-c', /To approve: (.+)/.exec(first.stdout)![1]!]).ended).toMatchObject({ code: 0 });
  const second = await pipeline('in');
  expect(second).toMatchObject({ code: 0, stdout: expect.stringContaining('Documents extracted: 3,') });
  expect((await csvOf(second.stdout)).split('\r\n')).toEqual([
    '\ufeff"file","title","summary","topics","hasCode"',
    '"bom.md","Café, ""au lait""","It costs 5 €.",,"false"',
    `"formula.md","'=1+1","Sum.",,"false"`,
    `"same.md","'=1+1","Sum.",,"false"`,
    '"sub/utf16.txt","日本語","Über alles.","One; Two","false"',
    '',
  ]);

  await save('same.md', 'Changed\nIt is new.');
  const third = start(process.execPath, [...TERMINAL, ...RUN, 'in'], null);
  await until(() => third.output.stderr.includes('Approve?'), 90_000);
  third.child.stdin.write('y\n');
  const { code, stdout } = await third.ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('Documents extracted: 1,') });
  expect(await csvOf(stdout)).toContain('"same.md","Changed","It is new."');
});

test('it stops at the limit, and says what is missing', async () => {
  await mkdir(join(dir, 'in'));
  await save('a.md', 'A title');
  expect(await pipeline('in', { PIPELINE_MAX_USD: '0' })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Missing: 1, as the limit was reached'),
  });
});

test('a missing folder is named', async () => {
  expect(await pipeline('absent')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('absent is not a folder'),
  });
});
