// Writes each `ts` block of the README and docs/ to a file, so that `npm run typecheck` compiles it.
// A block that starts with a comment such as `// agents.ts` gets that name, and the page's other blocks can import it.
// `node test/types/extract-docs.js test/types/released/1.2.3` keeps them for a release instead, with public-api.ts and
// a file that imports all that the package exports. Later versions must go on compiling that folder.
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';

const [release] = process.argv.slice(2);
const OUT = release ?? 'test/types/from-docs';
const pages = ['README.md', ...readdirSync('docs').map((name) => join('docs', name))].filter((name) =>
  name.endsWith('.md'),
);

if (release && existsSync(release))
  throw new Error(`${release} exists, and what a release promised is never rewritten.`);
rmSync(OUT, { recursive: true, force: true });
for (const page of pages) {
  const dir = join(OUT, basename(page, '.md'));
  for (const [index, [, code]] of [...readFileSync(page, 'utf8').matchAll(/^```ts\n([^]*?)^```/gm)].entries()) {
    mkdirSync(dir, { recursive: true });
    writeFileSync(join(dir, /^\/\/ ([\w.-]+\.ts)\b/.exec(code)?.[1] ?? `block-${index + 1}.ts`), code);
  }
}

if (release) {
  copyFileSync('test/types/public-api.ts', join(OUT, 'public-api.ts'));
  writeFileSync(join(OUT, 'exports.ts'), await importsOfAllExports());
}

/** Each name has a prefix, since several entry points export some. A value is used as one, so it cannot become a type. */
async function importsOfAllExports() {
  const { default: ts } = await import('typescript');
  const { options } = ts.parseJsonConfigFileContent(
    ts.readConfigFile('tsconfig.json', ts.sys.readFile).config,
    ts.sys,
    resolve(),
  );
  const entryPoints = Object.entries(options.paths).map(([name, [file]]) => [name, resolve(file)]);
  const program = ts.createProgram(
    entryPoints.map(([, file]) => file),
    options,
  );
  const checker = program.getTypeChecker();
  const isValue = (symbol) => {
    if (symbol.declarations.some(ts.isTypeOnlyImportOrExportDeclaration)) return false;
    return (
      (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol).flags & ts.SymbolFlags.Value
    );
  };
  const values = [];
  const imports = entryPoints.map(([entryPoint, file]) => {
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
    const lines = symbols.map((symbol) => {
      const alias = `${basename(entryPoint)}_${symbol.name}`;
      if (isValue(symbol)) values.push(alias);
      return `  ${isValue(symbol) ? '' : 'type '}${symbol.name} as ${alias},\n`;
    });
    return `import {\n${lines.join('')}} from '${entryPoint}';\n`;
  });
  return `${imports.join('')}\nexport const values = [\n${values.map((name) => `  ${name},\n`).join('')}];\n`;
}
