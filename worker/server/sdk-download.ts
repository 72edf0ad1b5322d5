import { readdir } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { runInstaller, type Source } from './program.ts';

// The SDK downloads a server only on the way to starting it, and that fixes the options of its process-wide Runtime.
// So it happens in a process of its own.
const SCRIPT = `
const [sdk, create, downloadDir] = process.argv.slice(1);
const server = { executable: { type: 'cached-download', downloadDir }, startupTimeout: '1m' };
require(sdk).TestWorkflowEnvironment[create]({ server }).then(
  (environment) => environment.teardown(),
  (error) => { console.error(error.message); process.exit(1); },
);`;

/** The server that the Temporal SDK downloads for one of its test environments. */
export function sdkDownload(create: 'createLocal' | 'createTimeSkipping'): Source {
  return {
    name: "the Temporal SDK's download",
    async install(folder) {
      const sdk = createRequire(import.meta.url).resolve('@temporalio/testing');
      await runInstaller(process.execPath, ['--input-type=commonjs', '-e', SCRIPT, sdk, create, folder], folder);
      const [file = ''] = await readdir(folder);
      return join(folder, file);
    },
  };
}
