// `npm run release`, `npm run record-effects`, and the checks that the tests run against what those recorded.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { program } from 'commander';
import * as today from '../../workflows/core/index.ts';
import { ENGINE } from '../../workflows/protocol/engine.ts';
import { RELEASED_CORES } from '../simulation/machine.ts';
import { digestOf } from '../simulation/tape.ts';
import { REPOSITORY } from '../support/command.ts';
import { readTapes, seedsThatDiffer, simulatedTapes, TODAYS_EFFECTS, writeTapes } from './effects.ts';
import { unmigratedFields } from './fields.ts';
import { checksumOf, recordedFile, type Release, releases } from './releases.ts';

const TREES_FOR_FIELDS = 150;

const readJson = (file: string) => JSON.parse(readFileSync(file, 'utf8'));
const writeJson = (file: string, value: unknown) => writeFileSync(file, `${JSON.stringify(value)}\n`);
const coreOf = ({ engine }: Release) => RELEASED_CORES[engine - 1];

function differFromRelease(): number[] {
  const same = releases().findLast(({ engine }) => engine === ENGINE);
  return same ? seedsThatDiffer(today, readTapes(same.version), same.effects) : [];
}

function recordEffects() {
  if (differFromRelease().length > 0) {
    program.error(`Engine ${ENGINE} is released, and the core now decides otherwise. Raise ENGINE first.`);
  }
  const trees = simulatedTapes();
  const effects = trees.map((tapes) => digestOf(today, tapes));
  writeJson(TODAYS_EFFECTS, effects);
  return { trees, effects };
}

program.command('record-effects').action(() => void recordEffects());

program.command('release').action(async () => {
  const { version } = readJson(join(REPOSITORY, 'package.json'));
  if (existsSync(recordedFile(version)))
    program.error(`${version} is released. Raise the version in package.json first.`);
  const { trees, effects } = recordEffects();
  await (await import('./record-histories.ts')).recordHistories(version);
  if (!releases().some(({ engine }) => engine === ENGINE)) await (await import('./freeze.ts')).freeze(ENGINE, version);
  writeTapes(version, trees);
  writeJson(recordedFile(version, 'release.json'), { version, engine: ENGINE, sha256: checksumOf(ENGINE), effects });
  execFileSync(process.execPath, ['test/types/extract-docs.js', `test/types/released/${version}`], { cwd: REPOSITORY });
  console.log(`Recorded ${version} on engine ${ENGINE}. Commit what has changed.`);
});

program.command('check-today').action(() => {
  const trees = simulatedTapes();
  const earlier = releases().map((release) => ({
    core: coreOf(release),
    trees: readTapes(release.version).slice(0, TREES_FOR_FIELDS),
  }));
  const found = {
    differFromRecorded: seedsThatDiffer(today, trees, readJson(TODAYS_EFFECTS)),
    differFromRelease: differFromRelease(),
    ...unmigratedFields(trees.slice(0, TREES_FOR_FIELDS), earlier),
  };
  console.log(JSON.stringify(found));
});

program.command('check-frozen').action(() => {
  const differ = (release: Release) => seedsThatDiffer(coreOf(release), readTapes(release.version), release.effects);
  console.log(JSON.stringify(Object.fromEntries(releases().map((release) => [release.version, differ(release)]))));
});

await program.parseAsync();
