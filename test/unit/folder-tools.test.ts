import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { folderTools } from '../../examples/audit/folder-tools.ts';

const scratch = mkdtempSync(join(tmpdir(), 'coppice-folder-'));
const folder = join(scratch, 'project');
afterAll(() => rmSync(scratch, { recursive: true }));

const hidden = ['.env', 'src/.env.local', 'tls.pem', '.git/config', 'node_modules/a.js', 'out/a.js', 'src/a.log'];
for (const [path, content] of Object.entries({
  ...Object.fromEntries(hidden.map((path) => [path, 'private'])),
  '../project-other/a.txt': 'private',
  '.gitignore': '\ufeffout/\r\n*.log\r\n!.env\r\n',
  '...': '',
  'src/.gitignore': '!kept.log',
  'src/kept.log': 'kept',
  'src/a.ts': '\ufefffirst\r\n// TODO (a.*)\r\n',
  'data/image.png': 'TODO\0',
  'data/huge.txt': 'TODO'.repeat(600_000),
  'data/long.txt': 'a row of text\n'.repeat(3_000),
  'data/wide.txt': `${'x'.repeat(5_000)}needle${'x'.repeat(5_000)}`,
})) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), content);
}
symlinkSync(join(scratch, 'project-other'), join(folder, 'linked'));
symlinkSync(join(folder, '.env'), join(folder, 'alias.txt'));

const run = (name, input) => folderTools[name].execute(input, { context: { folder } });

test('lists what git would track, without secrets or links', async () => {
  expect((await run('list', {})).replace(/ \(.*/g, '').split('\n')).toEqual([
    ...['...', '.gitignore', 'data/huge.txt', 'data/image.png', 'data/long.txt', 'data/wide.txt'],
    ...['src/.gitignore', 'src/a.ts', 'src/kept.log'],
  ]);
  expect(await run('search', { text: 'private' })).toMatch(/^No matches/);
});

test.each([...hidden, 'alias.txt', 'linked', 'linked/a.txt', '..', '../project-other/a.txt', scratch, 'src/../.env'])(
  'no tool reaches %s',
  async (path) => {
    for (const name of Object.keys(folderTools)) {
      await expect(run(name, { path, text: 'private' })).rejects.toThrow(/outside|ignored, secret or a link/);
    }
  },
);

test('reads numbered lines, by a relative or an absolute path', async () => {
  expect(await run('read', { path: './src/a.ts' })).toBe('1: first\n2: // TODO (a.*)');
  expect(await run('read', { path: join(folder, 'src/a.ts'), fromLine: 2 })).toBe('2: // TODO (a.*)');
});

test('says why it cannot read a file', async () => {
  await expect(run('read', { path: 'data/image.png' })).rejects.toThrow('binary');
  await expect(run('read', { path: 'data/huge.txt' })).rejects.toThrow('the limit is');
  await expect(run('read', { path: 'data' })).rejects.toThrow('use list');
});

test('cuts long output and says where to go on', async () => {
  const [, last, next] = /(\d+): a row of text\n\[Cut: .* (\d+) of 3000]$/.exec(
    await run('read', { path: 'data/long.txt' }),
  );
  expect(Number(next)).toBe(Number(last) + 1);
  const found = await run('search', { text: 'row' });
  expect(found.length).toBeLessThan(16_100);
  expect(found).toMatch(/\[Cut: .*]$/);
  expect(await run('search', { text: 'needle' })).toMatch(/^data\/wide.txt:1: x{200}needlex{194} \[Cut from/);
});

test('searches for literal text and counts the files that it skipped', async () => {
  expect(await run('search', { text: 'todo (a.*' })).toBe(
    'src/a.ts:2: // TODO (a.*)\n[Not searched: 2 binary, huge or unreadable files]',
  );
  expect(await run('search', { text: 'f.rst', path: 'src' })).toBe('No matches.');
});
