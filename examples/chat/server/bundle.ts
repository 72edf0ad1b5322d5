// Builds the page, in memory.
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export interface Asset {
  path: string;
  type: string;
  text: string;
}

const PAGE = fileURLToPath(new URL('../page', import.meta.url));

export async function bundlePage(): Promise<Asset[]> {
  const { outputFiles } = await build({
    entryPoints: { main: join(PAGE, 'main.tsx'), style: join(PAGE, 'styles/index.css') },
    outdir: PAGE,
    write: false,
    bundle: true,
    minify: true,
    format: 'esm',
  });
  return [
    { path: '/', type: 'text/html', text: await readFile(join(PAGE, 'index.html'), 'utf8') },
    ...outputFiles.map(({ path, text }) => ({
      path: `/${basename(path)}`,
      type: path.endsWith('.css') ? 'text/css' : 'text/javascript',
      text,
    })),
  ];
}
