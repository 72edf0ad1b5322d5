import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { openStore } from 'coppice/store';
import { freePort } from '../../worker/server/ports.ts';
import { AGENTS, coppice, dir, node } from '../support/cli.ts';
import { MAIN } from '../support/command.ts';
import { until } from '../support/harness.ts';

test('a bad amount exits with 2 and names its flag', async () => {
  const cases: [string[], RegExp][] = [
    [['run', 'echo', 'hi', '--max-usd', '$2'], /--max-usd.*Expected dollars/],
    [['run', 'echo', 'hi', '--max-usd', ''], /--max-usd.*Expected dollars/],
    [['start', '--max-usd', '-1'], /--max-usd.*Expected dollars/],
    [['start', '--reserve', '10'], /--reserve.*0 to 0.9/],
    [['spawn', 'tree', 'echo', '--when-spent', 'wait'], /--when-spent.*stop, suspend/],
    [['extend', 'tree', '--max-tokens', '1.5'], /--max-tokens.*whole number/],
    [['extend', 'tree', '--max-wall', '5m'], /--max-wall.*seconds/],
    [['extend', 'tree', '--max-usd', '0'], /above 0.*--max-usd, --max-tokens/],
    [['allowance', ''], /id is empty/],
  ];
  for (const [args, cause] of cases) {
    expect(await coppice(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(cause) });
  }
});

test('allowance reads the store that workers would use, with no server, and makes none', async () => {
  const env = { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
  const show = (args: string[], more = {}) => node([MAIN, 'allowance', ...args], '', { ...env, ...more }).ended;
  expect(await show(['acme'])).toMatchObject({ code: 1, stderr: expect.stringContaining('There is no store at') });
  expect(existsSync(join(dir, '.coppice'))).toBe(false);
  expect(await show(['acme'], { COPPICE_STORE: ':memory:' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('its own worker'),
  });

  const store = await openStore(join(dir, 'ours.db'));
  const at = Date.UTC(2020, 0, 2);
  for (const [id, lapsesAt] of Object.entries({ used: at, held: Date.UTC(2200, 0) })) {
    const hold = { id, accounts: [{ id: 'acme', per: 'ever' } as const], at, lapsesAt };
    await store.allowances.hold(hold, () => ({ nanoUsd: 1.5e9, tokens: 2000, requests: 1 }));
  }
  await store.close();
  const spend = { usd: 1.5, tokens: 2000, requests: 1 };
  const { stdout } = await show(['acme', '--json'], { COPPICE_STORE: 'ours.db' });
  expect(JSON.parse(stdout)).toEqual({ ...spend, reserved: spend, since: '2020-01-02T00:00:00.000Z' });

  await writeFile(join(dir, 'agents.ts'), `export default { agents: [], store: 'ours.db' };`);
  expect((await show(['acme'])).stdout).toMatch(
    /Used +\$1\.50, 2,000 tokens, 1 request\nReserved +\$1\.50.*\nSince +2020/,
  );
  expect(await show(['other'])).toMatchObject({ code: 0, stdout: expect.stringContaining('never used') });
});

async function serve(): Promise<void> {
  const worker = node([MAIN, 'worker', ...AGENTS]);
  await until(() => worker.output.stdout.includes('Serving'));
}
const printed = async (...args: string[]): Promise<string> => (await coppice(args)).stdout.trim();

test('a stop and a refused wake print the extend that revives the handle', async () => {
  await serve();
  const tree = await printed('start', '--max-tokens', '10');
  const handle = await printed('spawn', tree, 'echo');
  const hint = expect.stringContaining(` extend ${tree} --max-tokens 50000\n`);
  expect(await coppice(['wake', handle, 'loop'])).toMatchObject({ code: 4, stderr: hint });
  expect(await coppice(['wake', handle, 'hi'])).toMatchObject({ code: 1, stderr: hint });
  expect(await coppice(['extend', tree, '--max-usd', '1'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('maxUsd'),
  });
  expect(await coppice(['extend', tree, '--max-tokens', '50000'])).toMatchObject({
    code: 0,
    stdout: `Extended ${tree}.\n`,
  });
  expect(await coppice(['wake', handle, 'hi'])).toMatchObject({ code: 0 });
});

test('a run that has ended prints no extend, which would be refused', async () => {
  await serve();
  const { code, stderr } = await coppice(['run', 'echo', 'loop', '--max-tokens', '10']);
  expect([code, stderr.includes('To allow more'), stderr.includes('--when-spent suspend')]).toEqual([4, false, true]);
});

test('a run that suspends when it is spent goes on after extend', async () => {
  await serve();
  const run = await coppice(['run', 'echo', 'hi', '--max-tokens', '0', '--when-spent', 'suspend']);
  const [, tree] = / extend (\S+) --max-tokens/.exec(run.stdout)!;
  expect(run.code).toBe(3);
  expect((await coppice(['extend', tree!, '--max-tokens', '50000'])).code).toBe(0);
  expect(await coppice(['wait', tree!])).toMatchObject({ code: 0, stdout: 'echo: hi\n' });
});

test("answer follows the turn that waited on the root's request", async () => {
  await serve();
  const tree = await printed('start', '--max-tokens', '0', '--when-spent', 'suspend');
  await coppice(['spawn', tree, 'echo']);
  const { pending } = JSON.parse(await printed('wake', await printed('spawn', tree, 'echo'), 'ask', '--json'));
  expect(pending).toMatchObject({ kind: 'budget', handle: 'root' });
  const next = await printed('answer', tree, pending.id, '--data', '{"extend":{"maxTokens":50000}}', '--json');
  expect(JSON.parse(next)).toMatchObject({ handle: 'root/echo.2', pending: { kind: 'input' } });
});
