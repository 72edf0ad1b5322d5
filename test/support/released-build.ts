// A release as its users have it: its commit, with the dependencies of its own lock file, built.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cacheDir } from '../../worker/cache-dir.ts';
import { recordedFile, type Release, REPOSITORY } from '../release/releases.ts';

async function run(cwd: string, program: string, ...args: string[]) {
  // Without what `npm run` adds, which would point an inner npm at this checkout.
  const env = Object.entries(process.env).filter(
    ([name]) => !/^npm_(?!config_(registry|cache|userconfig)$)/.test(name),
  );
  return (await promisify(execFile)(program, args, { cwd, env: Object.fromEntries(env) })).stdout.trim();
}

/** Returns the folder, which is kept in the cache. */
export async function buildRelease({ version, commit }: Release) {
  const added = ['log', '--format=%H', '--diff-filter=A', '--', recordedFile(version, 'release.json')];
  const hash = commit ?? (await run(REPOSITORY, 'git', ...added));
  if (!hash) throw new Error(`Commit release ${version} first: this test builds it from git.`);
  const dir = cacheDir('releases', hash);
  if (existsSync(join(dir, 'built'))) return dir;
  await rm(dir, { recursive: true, force: true });
  await mkdir(dir, { recursive: true });
  await run(REPOSITORY, 'git', 'archive', '--output', join(dir, 'source.tar'), hash);
  await run(dir, 'tar', '-xf', 'source.tar');
  // Its `prepare` script builds it.
  await run(dir, 'npm', 'ci', '--no-audit', '--no-fund');
  await writeFile(join(dir, 'built'), '');
  return dir;
}
