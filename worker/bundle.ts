import { createHash, randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, type WorkerOptions } from '@temporalio/worker';
import { cacheDir } from './cache-dir.ts';

/** The options of a Temporal worker that decide what is in its bundle. */
export type BundleOptions = Pick<
  WorkerOptions,
  'workflowsPath' | 'interceptors' | 'dataConverter' | 'bundlerOptions' | 'plugins' | 'showStackTraceSources'
>;

const THIS_FILE = fileURLToPath(import.meta.url);
const EXTENSION = extname(THIS_FILE);
const WORKFLOWS = join(dirname(THIS_FILE), '..', 'workflows');
const BUNDLED_PACKAGES = ['@temporalio/worker', '@temporalio/workflow', '@temporalio/common', 'fflate', 'zod'];
/** The engines and their imports, zod among them, hold no state, so all workflows share one copy. */
const PRELOADED = 'entries';

const ourModule = (name: string): string => join(WORKFLOWS, name + EXTENSION);

/** Coppice's workflows and the user's, as one script for Temporal's sandbox. */
export async function workflowBundle(options: BundleOptions = {}): Promise<{ code: string }> {
  if (hasUserCode(options) || options.showStackTraceSources) return { code: await build(options) };
  const file = cacheDir('bundles', `${await fingerprint()}.js`);
  const cached = await readFile(file, 'utf8').catch(() => undefined);
  if (cached) return { code: cached };
  // A worker parses the source map at every start, and most of it is copies of the sources.
  const devtool = 'inline-nosources-source-map';
  const preloadModules = [ourModule('bundle/short-stacks')];
  const code = await build({
    bundlerOptions: { preloadModules, webpackConfigHook: (config) => ({ ...config, devtool }) },
  });
  // Without a writable cache, as in many containers, every start builds the bundle.
  await save(file, code).catch(() => undefined);
  return { code };
}

function hasUserCode({ workflowsPath, interceptors, dataConverter, bundlerOptions, plugins }: BundleOptions): boolean {
  const converter = dataConverter?.payloadConverterPath ?? dataConverter?.failureConverterPath;
  return Boolean(
    workflowsPath || converter || bundlerOptions || interceptors?.workflowModules?.length || plugins?.length,
  );
}

async function build(options: BundleOptions): Promise<string> {
  const { workflowsPath, interceptors, dataConverter, bundlerOptions, plugins } = options;
  const replacements = {
    ...(workflowsPath && { [ourModule('bundle/user-workflows')]: resolve(workflowsPath) }),
    ...(dataConverter?.payloadConverterPath && {
      [ourModule('bundle/base-converter')]: dataConverter.payloadConverterPath,
    }),
  };
  const { code } = await bundleWorkflowCode({
    ...bundlerOptions,
    plugins,
    logger: new DefaultLogger('WARN'),
    workflowsPath: ourModule('bundle/entry'),
    workflowInterceptorModules: [ourModule('reset'), ...(interceptors?.workflowModules ?? [])],
    payloadConverterPath: ourModule('bundle/payload-converter'),
    failureConverterPath: dataConverter?.failureConverterPath,
    preloadModules: [ourModule(PRELOADED), ...(bundlerOptions?.preloadModules ?? [])],
    webpackConfigHook(config) {
      const alias = { ...(config.resolve?.alias as Record<string, string | false>), ...replacements };
      const ours = { ...config, resolve: { ...config.resolve, alias } };
      return bundlerOptions?.webpackConfigHook?.(ours) ?? ours;
    },
  });
  return code;
}

/** Covers all that goes into a bundle, the folder too: its source map holds absolute paths. */
async function fingerprint(): Promise<string> {
  const require = createRequire(import.meta.url);
  const names = (await readdir(WORKFLOWS, { recursive: true })).filter((name) => name.endsWith(EXTENSION)).sort();
  const manifests = BUNDLED_PACKAGES.map((name) => require.resolve(`${name}/package.json`));
  const files = [THIS_FILE, ...manifests, ...names.map((name) => join(WORKFLOWS, name))];
  const contents = await Promise.all(files.map((file) => readFile(file, 'utf8')));
  return createHash('sha256').update(JSON.stringify({ files, contents })).digest('hex').slice(0, 32);
}

async function save(file: string, code: string): Promise<void> {
  const partial = `${file}.${randomUUID()}`;
  await mkdir(dirname(file), { recursive: true });
  await writeFile(partial, code);
  await rename(partial, file);
}
