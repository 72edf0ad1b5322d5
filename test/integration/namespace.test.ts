// Runs the built command as a process, so `npm run build` comes first.
import { randomUUID } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { msToTs } from '@temporalio/common';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { Coppice } from 'coppice/client';
import { testKit } from 'coppice/testing';
import { embeddedServer } from '../../worker/server/embedded.ts';
import { quietLogs } from '../../worker/testing/quiet-logs.ts';
import { startTestWorker } from '../../worker/testing/test-worker.ts';
import { scripted } from '../support/agents.ts';
import { cleanEnv, emptyProject, launch, MAIN, REPOSITORY } from '../support/command.ts';

const AGENTS = join(REPOSITORY, 'test/support/command-agents.ts');
const agents = [scripted('echo', () => 'hello')];
const environment = { ...process.env };
let dir, server, env, address;

beforeAll(async () => {
  quietLogs();
  dir = await emptyProject();
  server = await embeddedServer({ dir: join(dir, '.coppice'), port: 0, uiPort: 0 });
  address = server.address;
  env = await TestWorkflowEnvironment.createFromExistingServer({ address });
  const workflowExecutionRetentionPeriod = msToTs('1 day');
  await env.client.workflowService.registerNamespace({ namespace: 'shop', workflowExecutionRetentionPeriod });
  await writeFile(join(dir, 'temporal.toml'), '[profile.default]\nnamespace = "shop"\n');
});
afterEach(() => {
  for (const name of ['TEMPORAL_NAMESPACE', 'TEMPORAL_CONFIG_FILE']) delete process.env[name];
  Object.assign(process.env, environment);
});
afterAll(async () => {
  await env?.teardown();
  await server?.stop();
  await rm(dir, { recursive: true, force: true });
});

test.each([
  ['TEMPORAL_NAMESPACE, with connection options', () => [{ TEMPORAL_NAMESPACE: 'shop' }, { address }], undefined],
  ['the profile, with an open connection', () => [{ TEMPORAL_CONFIG_FILE: join(dir, 'temporal.toml') }], undefined],
  ['the option before the variable', () => [{ TEMPORAL_NAMESPACE: 'nowhere' }, { address }], 'shop'],
])('a worker and a client both follow %s', async (_, setUp, namespace) => {
  const [variables, connection = env.nativeConnection] = setUp();
  Object.assign(process.env, variables);
  const taskQueue = randomUUID();
  const stop = await startTestWorker({ agents, connection, namespace, taskQueue, store: ':memory:' });
  const coppice = await Coppice.connect({ address, namespace, taskQueue });
  try {
    expect(coppice.client.options.namespace).toBe('shop');
    expect(await coppice.run('echo', 'go')).toMatchObject({ text: 'hello' });
  } finally {
    await coppice.close();
    await stop();
  }
});

test.each([
  ['registers the namespace on the embedded server', 'fresh', () => ({})],
  ['follows TEMPORAL_NAMESPACE when the definitions give a connection', 'shop', () => ({ connection: { address } })],
])('the command %s', async (_, namespace, more) => {
  const file = join(dir, `${namespace}.mjs`);
  const imported = `import definitions from '${pathToFileURL(AGENTS)}';`;
  await writeFile(file, `${imported} export default { ...definitions, ...${JSON.stringify(more())} };`);
  const args = [MAIN, 'run', 'echo', 'hi', '--id', namespace, '--file', file];
  const ran = await launch(process.execPath, args, dir, { ...cleanEnv(), TEMPORAL_NAMESPACE: namespace }).ended;
  expect(ran).toMatchObject({ code: 0, stdout: 'echo: hi\n' });

  const { workflowService } = env.client;
  const root = await workflowService.describeWorkflowExecution({ namespace, execution: { workflowId: namespace } });
  expect(root.workflowExecutionInfo.type.name).toBe('agentTree');
  const { config } = await workflowService.describeNamespace({ namespace });
  if (namespace === 'fresh') expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(365 * 86_400);
});

test("a test kit keeps to its environment's namespace, whatever the variables say", async () => {
  process.env.TEMPORAL_NAMESPACE = 'shop';
  const kit = await testKit({ agents, env });
  try {
    expect(kit.coppice.client.options.namespace).toBe('default');
    expect(await kit.coppice.run('echo', 'go')).toMatchObject({ text: 'hello' });
  } finally {
    await kit.close();
  }
});
