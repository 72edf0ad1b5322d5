import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { tool } from 'ai';
import ignore, { type Ignore } from 'ignore';
import { z } from 'zod';

const MAX_FILE_BYTES = 2 * 1024 * 1024;
const MAX_OUTPUT_CHARS = 16_000;
const MAX_LINE_CHARS = 400;

/** Kept apart from the folder's own rules, so that no `!` line in a .gitignore can bring these back. */
const NEVER_SHOWN = ignore().add([
  ...['.git', 'node_modules', '.coppice', '.ssh', '.aws', '.gnupg', '.kube', '.docker'],
  ...['.env*', '*.env', '.npmrc', '.netrc', '.pypirc', '.pgpass', '.git-credentials', '.mcp.json', 'mcp.json'],
  ...['*.pem', '*.key', '*.p12', '*.pfx', 'id_rsa*', 'id_ecdsa*', 'id_ed25519*', '*.tfstate*', '*.tfvars'],
  ...['credentials.json', 'secrets.json', 'secrets.yml', 'secrets.yaml'],
]);

/** A file or folder that may be shown. `rules` are the .gitignore files above it, outermost first. */
interface Entry {
  absolute: string;
  path: string;
  isFolder: boolean;
  rules: { folder: string; patterns: Ignore }[];
}

const pathSchema = z.string().describe('A path relative to the audited folder');
const shallowSchema = z.boolean().optional().describe('Stay out of subfolders');

export const folderTools = {
  list: tool({
    description: 'List the files in a folder and its subfolders, one a line, with their sizes',
    inputSchema: z.object({ path: pathSchema.optional(), shallow: shallowSchema }),
    execute: async ({ path = '.', shallow }, ctx) => {
      const lines = listing(entriesOf(await locate(ctx, path), shallow, ctx.abortSignal));
      return (await bounded(lines, () => 'list a subfolder to see more')) || 'No files.';
    },
  }),

  read: tool({
    description: 'Read a text file, with line numbers',
    inputSchema: z.object({ path: pathSchema, fromLine: z.number().int().min(1).optional() }),
    execute: async ({ path, fromLine = 1 }, ctx) => {
      const file = await locate(ctx, path);
      if (file.isFolder) throw new Error(`${path} is a folder: use list`);
      const lines = await linesOf(file);
      const numbered = lines.slice(fromLine - 1).map((line, i) => `${fromLine + i}: ${excerpt(line)}`);
      const text = await bounded(numbered, (shown) => `read on with fromLine ${fromLine + shown} of ${lines.length}`);
      return text || `${file.path} has ${lines.length} lines.`;
    },
  }),

  search: tool({
    description: 'Find the lines that contain a text, in any case. The text is literal, not a pattern',
    inputSchema: z.object({ text: z.string().min(1), path: pathSchema.optional(), shallow: shallowSchema }),
    execute: async ({ text, path = '.', shallow }, ctx) => {
      const lines = matches(entriesOf(await locate(ctx, path), shallow, ctx.abortSignal), text.toLowerCase());
      return bounded(lines, () => 'search a subfolder or a longer text to see more');
    },
  }),
};

async function* listing(entries: AsyncIterable<Entry>): AsyncGenerator<string> {
  for await (const { path, absolute, isFolder } of entries) {
    yield isFolder ? `${path}/` : `${path} (${(await stat(absolute)).size} bytes)`;
  }
}

async function* matches(entries: AsyncIterable<Entry>, needle: string): AsyncGenerator<string> {
  let found = 0;
  let skipped = 0;
  for await (const file of entries) {
    if (file.isFolder) continue;
    const lines = await linesOf(file).catch(() => undefined);
    if (!lines) skipped++;
    for (const [i, line] of (lines ?? []).entries()) {
      const at = line.toLowerCase().indexOf(needle);
      if (at < 0) continue;
      found++;
      yield `${file.path}:${i + 1}: ${excerpt(line, at)}`;
    }
  }
  if (found === 0) yield 'No matches.';
  if (skipped > 0) yield `[Not searched: ${skipped} binary, huge or unreadable files]`;
}

/** Walks down from the root as `list` does, so that a path can reach only what a listing would show. */
async function locate(ctx: object, path: string): Promise<Entry> {
  const folder = (ctx as { context?: { folder?: unknown } }).context?.folder;
  if (typeof folder !== 'string') throw new Error('The tree needs a context with the folder to audit: { folder }');
  const inside = relative(folder, resolve(folder, path));
  if (inside.split(sep)[0] === '..' || isAbsolute(inside)) throw new Error(`${path} is outside the audited folder`);

  let entry: Entry = { absolute: await realpath(folder), path: '', isFolder: true, rules: [] };
  for (const name of inside.split(sep).filter(Boolean)) {
    const wanted = join(entry.absolute, name);
    const child: Entry | undefined = entry.isFolder
      ? (await childrenOf(entry)).find(({ absolute }) => absolute === wanted)
      : undefined;
    if (!child) throw new Error(`${path} does not exist, or is ignored, secret or a link: list shows what can be read`);
    entry = child;
  }
  return entry;
}

async function* entriesOf(entry: Entry, shallow?: boolean, signal?: AbortSignal): AsyncGenerator<Entry> {
  yield* shallow && entry.isFolder ? await childrenOf(entry) : filesUnder(entry, signal);
}

async function* filesUnder(entry: Entry, signal?: AbortSignal): AsyncGenerator<Entry> {
  signal?.throwIfAborted();
  if (!entry.isFolder) return yield entry;
  // One folder that we may not open should not hide the rest.
  for (const child of await childrenOf(entry).catch(() => [])) yield* filesUnder(child, signal);
}

async function childrenOf(parent: Entry): Promise<Entry[]> {
  // Links are never followed, and a pipe or a device is never opened.
  const found = (await readdir(parent.absolute, { withFileTypes: true })).filter((e) => e.isFile() || e.isDirectory());
  const prefix = parent.path && `${parent.path}/`;
  const rules = [...parent.rules];
  if (found.some((item) => item.name === '.gitignore' && item.isFile())) {
    const text = new TextDecoder().decode(await readFile(join(parent.absolute, '.gitignore')));
    rules.push({ folder: prefix, patterns: ignore({ allowRelativePaths: true }).add(text) });
  }
  return found
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((e) => ({ absolute: join(parent.absolute, e.name), path: prefix + e.name, isFolder: e.isDirectory(), rules }))
    .filter(isShown);
}

function isShown({ path, isFolder, rules }: Entry): boolean {
  const name = isFolder ? `${path}/` : path;
  if (NEVER_SHOWN.ignores(`root/${name}`)) return false;
  const matches = rules.map(({ folder, patterns }) => patterns.test(name.slice(folder.length)));
  return !matches.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored;
}

async function linesOf({ absolute, path }: Entry): Promise<string[]> {
  const { size } = await stat(absolute);
  if (size > MAX_FILE_BYTES) throw new Error(`${path} has ${size} bytes, and the limit is ${MAX_FILE_BYTES}`);
  const bytes = await readFile(absolute);
  if (bytes.includes(0)) throw new Error(`${path} is binary, or text in another encoding than UTF-8`);
  const lines = new TextDecoder().decode(bytes).split(/\r\n?|\n/);
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

function excerpt(line: string, around = 0): string {
  if (line.length <= MAX_LINE_CHARS) return line;
  const start = Math.max(0, around - MAX_LINE_CHARS / 2);
  return `${line.slice(start, start + MAX_LINE_CHARS).toWellFormed()} [Cut from a line of ${line.length} characters]`;
}

async function bounded(
  lines: AsyncIterable<string> | Iterable<string>,
  advice: (shown: number) => string,
): Promise<string> {
  const shown: string[] = [];
  let chars = 0;
  for await (const line of lines) {
    chars += line.length + 1;
    if (chars > MAX_OUTPUT_CHARS) return [...shown, `[Cut: ${advice(shown.length)}]`].join('\n');
    shown.push(line);
  }
  return shown.join('\n');
}
