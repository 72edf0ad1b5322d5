// A release as its users have it: its commit, with the dependencies of its own lock file, built.
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheDir } from '../../worker/cache-dir.ts';
import { recordedFile, type Release } from '../release/releases.ts';
import { REPOSITORY } from './command.ts';
import { sh } from './npm.ts';

/** Returns the folder, which is kept in the cache. */
export async function buildRelease({ version, commit }: Release) {
  const added = ['log', '--format=%H', '--diff-filter=A', '--', recordedFile(version, 'release.json')];
  const hash = commit ?? (await sh(REPOSITORY, ['git', ...added])).trim();
  if (!hash) throw new Error(`Commit release ${version} first: this test builds it from git.`);
  const dir = cacheDir('releases', hash);
  if (existsSync(join(dir, 'built'))) return dir;
  await rm(dir, { recursive: true, force: true });
  await mkdir(dir, { recursive: true });
  await sh(REPOSITORY, ['git', 'archive', '--output', join(dir, 'source.tar'), hash]);
  await sh(dir, ['tar', '-xf', 'source.tar']);
  // Its `prepare` script builds it.
  await sh(dir, ['npm', 'ci', '--no-audit', '--no-fund']);
  await writeFile(join(dir, 'built'), '');
  return dir;
}
