import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = join(REPOSITORY, 'dist/cli/main.js');

/** Nothing of the developer's may reach a test: no provider's key, no Temporal profile, no store. */
export function cleanEnv(): NodeJS.ProcessEnv {
  const foreign = /^(TEMPORAL_|OPENAI_|ANTHROPIC_|AUDIT_|PIPELINE_|COPPICE_(STORE|DEBUG)$|NO_COLOR$|INIT_CWD$)/;
  const kept = Object.entries(process.env).filter(([name]) => !foreign.test(name));
  return { ...Object.fromEntries(kept), TEMPORAL_CONFIG_FILE: join(tmpdir(), 'coppice-no-such-profile.toml') };
}

/** An empty CommonJS project in which `coppice` is this checkout, as built. */
export async function emptyProject() {
  const dir = await mkdtemp(join(tmpdir(), 'coppice-project-'));
  await mkdir(join(dir, 'node_modules'));
  await symlink(REPOSITORY, join(dir, 'node_modules/coppice'), 'junction');
  return dir;
}

/** Starts a program. `output` grows as it writes, and `ended` adds the exit code. A null `input` stays open. */
export function launch(
  program: string,
  args: string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
  input: string | Buffer | null = '',
) {
  const child = spawn(program, args, { cwd, env });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  // A program that refuses its input does not read all of it.
  child.stdin.on('error', () => undefined);
  if (input !== null) child.stdin.end(input);
  return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
}
