// Writes each `ts` block of the README and docs/ to a file, so that `npm run typecheck` compiles it.
// A block that starts with a comment such as `// agents.ts` gets that name, and the page's other blocks can import it.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const OUT = 'test/types/from-docs';
const pages = ['README.md', ...readdirSync('docs').map((name) => join('docs', name))].filter((name) =>
  name.endsWith('.md'),
);

rmSync(OUT, { recursive: true, force: true });
for (const page of pages) {
  const dir = join(OUT, basename(page, '.md'));
  for (const [index, [, code]] of [...readFileSync(page, 'utf8').matchAll(/^```ts\n([^]*?)^```/gm)].entries()) {
    mkdirSync(dir, { recursive: true });
    writeFileSync(join(dir, /^\/\/ ([\w.-]+\.ts)\b/.exec(code)?.[1] ?? `block-${index + 1}.ts`), code);
  }
}
