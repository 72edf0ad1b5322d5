import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { REPOSITORY } from '../support/command.ts';
import { frozenFile } from './releases.ts';

/** Writes today's engine as one file that imports nothing of ours, and lists it beside the earlier ones. */
export async function freeze(engine: number, version: string) {
  await build({
    absWorkingDir: REPOSITORY,
    entryPoints: ['workflows/engine.ts'],
    outfile: frozenFile(engine),
    bundle: true,
    format: 'esm',
    target: 'es2023',
    packages: 'external',
    banner: {
      js: `// @ts-nocheck\n// Engine ${engine}, frozen for Coppice ${version}. Histories replay on it, so it is never edited.`,
    },
  });
  const names = Array.from({ length: engine }, (_, index) => `engine${index + 1}`);
  const index = [
    '// Written by `npm run release`.',
    ...names.map((name, at) => `import * as ${name} from './engine-${at + 1}.ts';`),
    '',
    `export const RELEASED = [${names.join(', ')}];`,
    '',
  ];
  await writeFile(join(REPOSITORY, 'workflows/released/index.ts'), index.join('\n'));
}
