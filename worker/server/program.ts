import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, readFileSync, statSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { delimiter, join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { cacheDir } from '../cache-dir.ts';
import { withLock } from './lock.ts';

const INSTALL_TIMEOUT_MS = 10 * 60_000;

/** One way to get a program. */
export interface Source {
  name: string;
  /** Puts the program into `folder`, which is empty, and returns its path. */
  install(folder: string): Promise<string>;
}

export interface Program {
  /** Its name on PATH, and its folder's name in the cache. */
  name: string;
  /** The environment variable that may hold its path. */
  variable: string;
  sources: Source[];
  /** How a person gets it, for when no source works. */
  advice: string;
}

/** The path of a program: from its variable, PATH, the cache, or else the first source that delivers it. */
export async function findProgram(program: Program): Promise<string> {
  const given = process.env[program.variable];
  if (given) {
    if (isExecutable(given)) return resolve(given);
    throw new Error(
      `${program.variable} is "${given}", which is not an executable file. ` +
        `Set it to the path of the ${program.name} program, or unset it.`,
    );
  }
  const home = cacheDir('programs', program.name);
  return (
    onPath(program.name) ??
    installed(home) ??
    withLock(`${home}.lock`, async () => installed(home) ?? install(program, home))
  );
}

export function onPath(name: string): string | undefined {
  const file = process.platform === 'win32' ? `${name}.exe` : name;
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, file)).find(isExecutable);
}

/** Runs an installer to its end. Its error is one short line, for the list of what was tried. */
export async function runInstaller(command: string, args: string[], cwd: string): Promise<void> {
  try {
    await promisify(execFile)(command, args, { cwd, env: process.env, timeout: INSTALL_TIMEOUT_MS });
  } catch (cause) {
    const { code, stderr, stdout, message } = cause as Error & { code?: string; stderr?: string; stdout?: string };
    const output = (stderr?.trim() || stdout?.trim() || message).replace(/\s+/g, ' ').slice(-400);
    throw new Error(code === 'ENOENT' ? `${command} is not installed` : output, { cause });
  }
}

export function condaForge(packageName: string, programName: string): Source {
  return {
    name: 'conda-forge',
    async install(folder) {
      const prefix = join(folder, 'conda');
      await runInstaller('micromamba', ['create', '-qy', '-p', prefix, '-c', 'conda-forge', packageName], folder);
      return join(prefix, 'bin', programName);
    },
  };
}

function installed(home: string): string | undefined {
  const receipt = join(home, 'installed');
  const path = existsSync(receipt) ? join(home, readFileSync(receipt, 'utf8')) : undefined;
  return path && isExecutable(path) ? path : undefined;
}

async function install({ name, variable, sources, advice }: Program, home: string): Promise<string> {
  const failures = [];
  for (const source of sources) {
    await rm(home, { recursive: true, force: true });
    await mkdir(home, { recursive: true });
    try {
      const path = await source.install(home);
      if (!isExecutable(path)) throw new Error(`it left no program at ${path}`);
      // Written last, so that an install that was cut off is never used.
      await writeFile(join(home, 'installed'), relative(home, path));
      return path;
    } catch (error) {
      failures.push(`  ${source.name}: ${(error as Error).message}`);
    }
  }
  const remedy = `${advice} Then put it on PATH, or set ${variable} to its path.`;
  throw new Error([`The ${name} program is not on PATH and could not be fetched.`, ...failures, remedy].join('\n'));
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
