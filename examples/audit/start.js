// `npm start [-- folder]`: one `coppice run`, under an id that names the folder, so that a second start finds the first.
import { createHash } from 'node:crypto';
import { realpathSync, statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { EXIT, exit } from '../../dist/cli/exit.js';
import { coppice } from '../../dist/cli/program.js';

const [given, ...flags] = process.argv[2]?.startsWith('-')
  ? [undefined, ...process.argv.slice(2)]
  : process.argv.slice(2);
// npm moves to the package's folder; INIT_CWD is where the user typed the path.
const path = given === undefined ? '.' : resolve(process.env.INIT_CWD ?? '.', given);
if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
  console.error(`error: ${path} is not a folder. Usage: npm start [-- folder]`);
  process.exit(EXIT.usage);
}

const folder = realpathSync(path);
const code = await coppice([
  ...['run', 'coordinator', `Audit of the folder ${folder}`],
  ...['--file', relative('.', fileURLToPath(new URL('agents.ts', import.meta.url)))],
  ...['--context', JSON.stringify({ folder })],
  ...['--id', `audit-${createHash('sha256').update(folder).digest('hex').slice(0, 8)}`, '--again'],
  ...flags,
]);
// Waiting for the approval is this example's purpose, not a failure.
await exit(code === EXIT.pending ? EXIT.done : code);
