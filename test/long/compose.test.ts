// Runs docker-compose.yml without a Docker engine: each service is a plain process on loopback, with the file's own
// command, environment and health check. docs/servers.md lists the programs that this needs on PATH.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { Coppice } from 'coppice/client';
import { findTemporal } from '../../worker/server/dev-server.ts';
import { freePort } from '../../worker/server/ports.ts';
import { condaForge, findProgram } from '../../worker/server/program.ts';
import { cleanEnv, launch, REPOSITORY } from '../support/command.ts';
import { until } from '../support/harness.ts';
import { findInitdb, sql, startPostgres } from '../support/servers.ts';

const dir = mkdtempSync(join(tmpdir(), 'coppice-compose-'));
const cleanUps: (() => unknown)[] = [() => rmSync(dir, { recursive: true, force: true })];
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}, 120_000);

async function readServices(password: string) {
  const compose = await findProgram({
    name: 'docker-compose',
    variable: 'COPPICE_TEST_COMPOSE_PATH',
    sources: [condaForge('docker-compose', 'docker-compose')],
    advice: 'Install Docker Compose.',
  });
  // Another project directory keeps the developer's .env, with its keys, out of the workers.
  const args = ['-f', join(REPOSITORY, 'docker-compose.yml'), '--project-directory', dir, 'config', '--format', 'json'];
  return execFileSync(compose, args, { env: { ...cleanEnv(), POSTGRES_PASSWORD: password }, encoding: 'utf8' });
}

/** The file's services, with this machine's ports and paths in place of the containers'. */
async function servicesOnLoopback(database: URL) {
  const [temporalPort, uiPort] = [await freePort(), await freePort()];
  const swaps = {
    '@postgres:5432/coppice': `@${database.host}${database.pathname}`,
    'temporal:7233': `127.0.0.1:${temporalPort}`,
    '127.0.0.1:8080': `127.0.0.1:${uiPort}`,
    ': "postgres"': ': "127.0.0.1"',
    '"0.0.0.0"': '"127.0.0.1"',
    '"5432"': `"${database.port}"`,
    '"7233"': `"${temporalPort}"`,
    '"/deploy/': `"${REPOSITORY}deploy/`,
    '"/etc/temporal/': `"${REPOSITORY}deploy/`,
    '"deploy/': `"${REPOSITORY}deploy/`,
    '"dist/': `"${REPOSITORY}dist/`,
    '"examples/': `"${REPOSITORY}examples/`,
  };
  const text = Object.entries(swaps).reduce(
    (json, [inside, outside]) => json.replaceAll(inside, outside),
    await readServices(database.password),
  );
  const { services } = JSON.parse(text);
  const { temporal, ui } = services;

  // What the two images do for themselves, and the ports that a container has to itself.
  temporal.command = ['temporal-server', 'start'];
  temporal.environment.FRONTEND_HTTP_PORT = await freePort();
  for (const [index, part] of ['FRONTEND', 'HISTORY', 'MATCHING', 'WORKER'].entries()) {
    temporal.environment[`${part}_GRPC_PORT`] = part === 'FRONTEND' ? temporalPort : await freePort();
    // Temporal keeps this port in a SMALLINT, which the system's own choice would overflow.
    temporal.environment[`${part}_MEMBERSHIP_PORT`] = await freePort(16_930 + index, 26_930 + index);
  }
  ui.command = ['ui-server', '--config', '.', 'start'];
  const settings = { temporalGrpcAddress: ui.environment.TEMPORAL_ADDRESS, host: '127.0.0.1', port: uiPort };
  writeFileSync(join(dir, 'base.yaml'), JSON.stringify({ ...settings, enableUi: true }));
  return { services, address: `127.0.0.1:${temporalPort}`, uiUrl: `http://127.0.0.1:${uiPort}` };
}

async function runnerOf() {
  const PATH = [dirname(await findTemporal()), dirname(await findInitdb()), process.env.PATH].join(delimiter);
  function run({ environment }, [program, ...args]: string[]) {
    const running = launch(program, args, dir, { ...cleanEnv(), PATH, ...environment });
    cleanUps.push(() => (running.child.kill('SIGKILL'), running.ended.catch(() => {})));
    return running;
  }
  const start = (service) => run(service, [...(service.entrypoint ?? []), ...service.command]);
  const isHealthy = async (service) => (await run(service, service.healthcheck.test.slice(1)).ended).code === 0;
  async function up(service) {
    const running = start(service);
    const died = running.ended.then(({ stdout, stderr }) => Promise.reject(new Error((stdout + stderr).slice(-2000))));
    await Promise.race([died, until(() => isHealthy(service), 90_000)]);
    return running;
  }
  return { start, isHealthy, up };
}

test('the services come up, and a tree that waits outlasts Temporal and every worker', async () => {
  const postgres = await startPostgres();
  cleanUps.push(postgres.stop);
  const { services, address, uiUrl } = await servicesOnLoopback(new URL(postgres.url));
  const { start, isHealthy, up } = await runnerOf();
  async function upAll() {
    expect(await isHealthy(services.postgres)).toBe(true);
    expect(await start(services['temporal-schema']).ended).toMatchObject({ code: 0 });
    expect(await isHealthy(services.temporal)).toBe(false);
    const temporal = await up(services.temporal);
    expect(await start(services['temporal-namespace']).ended).toMatchObject({ code: 0 });
    expect([await isHealthy(services.ui), await isHealthy(services.worker)]).toEqual([false, false]);
    const { ui, worker } = services;
    return [temporal, ...(await Promise.all([ui, worker, worker, worker].map(up)))];
  }

  const first = await upAll();
  const coppice = await Coppice.connect({ address });
  cleanUps.push(() => coppice.close());
  const context = { folder: join(REPOSITORY, 'examples') };
  const { pending } = await coppice.run('coordinator', 'Audit the folder', { id: 'audit', context });
  expect(pending?.tool?.name).toBe('writeReport');

  for (const { child } of first) child.kill('SIGKILL');
  await Promise.all(first.map(({ ended }) => ended));
  await upAll();

  expect(await coppice.tree('audit').resume({ id: pending.id, ok: true })).toMatchObject({ status: 'done' });
  const { name, markdown } = pending.tool.input;
  expect(readFileSync(join(dir, '.coppice/reports', name), 'utf8')).toBe(markdown);
  const shown = await fetch(`${uiUrl}/api/v1/namespaces/default/workflows/audit`).then((reply) => reply.json());
  expect(shown).toMatchObject({ workflowExecutionInfo: { type: { name: 'agentTree' } } });

  const entries = async () => (await sql(postgres.url, 'SELECT FROM coppice_entries')).length;
  expect(await entries()).toBeGreaterThan(0);
  await coppice.tree('audit').delete();
  expect(await entries()).toBe(0);
}, 900_000);
