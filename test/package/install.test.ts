// Installs the package as users do, outside the checkout. It needs the npm registry, so it is in the second tier.
// The git URL installs what is committed.
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { REPOSITORY } from '../support/command.ts';
import { sh, withNode } from '../support/npm.ts';

jest.setTimeout(600_000);

let scratch: string;
let tarball: string;

async function project(name: string) {
  const dir = join(scratch, name);
  await mkdir(dir);
  await writeFile(join(dir, 'package.json'), '{ "private": true }\n');
  return dir;
}

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'coppice-package-'));
  await sh(REPOSITORY, ['npm', 'pack', '--pack-destination', scratch]);
  tarball = join(scratch, (await readdir(scratch))[0]!);
});

afterAll(() => rm(scratch, { recursive: true, force: true }));

test.each([
  { source: 'tarball', node: 20, ai: 6 },
  { source: 'tarball', node: 22, ai: 7 },
  { source: 'git URL', node: 20, ai: 6 },
  { source: 'git URL', node: 22, ai: 7 },
])('installed from a $source, init and run work with ai $ai on Node $node', async ({ source, node, ai }) => {
  const env = await withNode(scratch, node);
  const dir = await project(`${source} ${node}`);
  const spec = source === 'tarball' ? tarball : `git+${pathToFileURL(REPOSITORY).href.replace(/\/$/, '')}`;
  await sh(dir, ['npm', 'install', spec, `ai@${ai}`], env);
  expect(await sh(dir, ['node', '--version'], env)).toMatch(`v${node}.`);
  expect(JSON.parse(await readFile(join(dir, 'node_modules/ai/package.json'), 'utf8')).version).toMatch(
    new RegExp(`^${ai}\\.`),
  );

  const coppice = (...args: string[]) => sh(dir, [join(dir, 'node_modules/.bin/coppice'), ...args], env);
  try {
    await coppice('init');
    expect(await coppice('run', 'assistant', 'hello')).toMatch(/You said: hello\n$/);
    const script = "await (await (await import('coppice/store')).openStore('.coppice/store.db')).close()";
    await sh(dir, ['node', '--input-type=module', '-e', script], env);
  } finally {
    await coppice('stop');
  }
});

test('publint finds nothing wrong with the tarball', async () => {
  expect(await sh(REPOSITORY, [join(REPOSITORY, 'node_modules/.bin/publint'), '--strict', tarball])).toMatch(
    'All good',
  );
});

test('the types resolve for every ESM consumer', async () => {
  const report = await sh(scratch, [join(REPOSITORY, 'node_modules/.bin/attw'), tarball, '--profile', 'esm-only']);
  expect(report).toMatch('coppice/testing');
  expect(report).toMatch('coppice/store');
});
