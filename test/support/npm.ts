// npm and Node as a user has them, outside this checkout.
import { delimiter, join } from 'node:path';
import { cleanEnv, launch, REPOSITORY } from './command.ts';

/** Without what `npm run` adds, which would point the inner npm at this checkout. */
function userEnv(): NodeJS.ProcessEnv {
  const env = Object.entries(cleanEnv()).filter(([name]) => !/^npm_(?!config_(registry|cache|userconfig)$)/.test(name));
  const path = process.env.PATH!.split(delimiter).filter((folder) => !folder.startsWith(REPOSITORY));
  return { ...Object.fromEntries(env), PATH: path.join(delimiter) };
}

export async function sh(cwd: string, [program, ...args]: string[], env = userEnv()) {
  const { code, stdout, stderr } = await launch(program!, args, cwd, env).ended;
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}:\n${stdout}\n${stderr}`);
  return stdout;
}

/** Installs that Node in `scratch`, and gives an environment that has it on the path. */
export async function withNode(scratch: string, major: number) {
  const dir = join(scratch, `node-${major}`);
  await sh(scratch, ['npm', 'install', '--prefix', dir, `node@${major}`, '--ignore-scripts=false']);
  const env = userEnv();
  return { ...env, PATH: join(dir, 'node_modules/.bin') + delimiter + env.PATH };
}
