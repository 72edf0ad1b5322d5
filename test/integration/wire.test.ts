import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { z } from 'zod';
import { agent, tool } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { findTemporal } from '../../worker/server/dev-server.ts';
import { harness, until } from '../support/harness.ts';

const execute = jest.fn(() => 'Refunded');
const refund = tool({ description: 'Refund', inputSchema: z.object({}), needsApproval: true, execute });
const model = scriptedModel(({ prompt, results }) => {
  if (prompt.includes('Fail')) return { error: { status: 400, message: 'The model is retired' } };
  return results[0] ?? (prompt.includes('Refund') ? { toolCalls: [{ name: 'refund' }] } : `Re: ${prompt}`);
});

let rig: Awaited<ReturnType<typeof harness>>;
beforeAll(async () => {
  const workflowsPath = fileURLToPath(new URL('../support/own-workflows.ts', import.meta.url));
  rig = await harness({
    keep: true,
    agents: [agent('support', { does: 'helps', model, tools: { refund } })],
    temporal: { workflowsPath, activities: { lookUp: async (id: string) => (id.startsWith('bad') ? 'Fail' : id) } },
  });
});
afterAll(() => rig.close());

async function temporal(command: string, flags: Record<string, unknown>) {
  const args = Object.entries({ ...flags, address: rig.address, output: 'json' }).flatMap(([name, value]) => [
    `--${name}`,
    typeof value === 'string' ? value : JSON.stringify(value),
  ]);
  const { stdout } = await promisify(execFile)(await findTemporal(), [...command.split(' '), ...args]);
  return stdout.trim() ? JSON.parse(stdout) : undefined;
}
const signal = (id: string, name: string, input: unknown) =>
  temporal('workflow signal', { 'workflow-id': id, name, input });
const update = async (id: string, name: string, input: unknown) =>
  (await temporal('workflow update execute', { 'workflow-id': id, name, input })).result;
const query = async (id: string, name: string) =>
  (await temporal('workflow query', { 'workflow-id': id, name })).queryResult[0];
const ownWorkflow = (type: string, ...args: string[]) =>
  rig.client.workflow.execute(type, { taskQueue: rig.taskQueue, workflowId: randomUUID(), args });

test('the temporal command alone drives a tree through an approval', async () => {
  const tree = randomUUID();
  const support = `${tree}/support.1`;
  await temporal('workflow start', { type: 'agentTree', 'task-queue': rig.taskQueue, 'workflow-id': tree });
  expect(await update(tree, 'spawn', { agent: 'support' })).toEqual({ ok: true, handle: 'root/support.1' });
  await signal(support, 'post', { text: 'It arrived broken', from: 'mail' });
  await signal(support, 'wake', { prompt: 'Refund order 17' });

  const request = await until(async () => (await query(tree, 'requests'))?.[0]);
  expect(request).toMatchObject({ handle: 'root/support.1', kind: 'approval', tool: { name: 'refund' } });
  expect(JSON.stringify(model.calls.at(-1)!.messages)).toContain('It arrived broken');
  await signal(tree, 'answer', { id: request.id, ok: true });
  await until(async () => (await query(support, 'snapshot')).lastResult?.status === 'done');
  expect(await update(tree, 'answer', { id: request.id, ok: true })).toMatchObject({ ok: false });
  expect(execute).toHaveBeenCalledTimes(1);

  await signal(support, 'wake', { promt: 'Misspelt' });
  const { refusals } = await query(support, 'snapshot');
  expect(refusals).toMatchObject([
    { verb: 'answer' },
    { verb: 'wake', error: expect.stringContaining('unknown field promt') },
  ]);

  await signal(tree, 'close', {});
  expect(await temporal('workflow result', { 'workflow-id': tree })).toMatchObject({ status: 'COMPLETED' });
  expect(await query(support, 'snapshot')).toMatchObject({ state: 'closed', lastResult: { text: 'Refunded' } });
});

test("a user's workflow, with its own activity, runs an agent as a child", async () => {
  const id = randomUUID();
  expect(await ownWorkflow('handleTicket', id)).toBe(`Re: ${id}`);
});

test("a turn that ends in error fails the user's child workflow, with the Result", async () => {
  const failure = await ownWorkflow('handleTicket', `bad-${randomUUID()}`).catch((error) => error);
  expect(failure.cause.cause).toMatchObject({
    type: 'CoppiceTurnFailed',
    details: [{ status: 'error', error: expect.stringContaining('The model is retired') }],
  });
});

test("the wait signal sends each turn's Result to a user's workflow", async () => {
  const id = randomUUID();
  await (await rig.coppice.start({ id })).spawn('support');
  expect(await ownWorkflow('askHandle', `${id}/support.1`, 'One')).toMatchObject({ turn: 1, text: 'Re: One' });
  expect(await ownWorkflow('askHandle', `${id}/support.1`, 'Two')).toMatchObject({ turn: 2, text: 'Re: Two' });
});

test('a Temporal Schedule runs an agent', async () => {
  const id = randomUUID();
  await temporal('schedule create', {
    'schedule-id': id,
    cron: '0 7 1 1 *',
    type: 'agentTree',
    'task-queue': rig.taskQueue,
    'workflow-id': id,
    input: { agent: 'support', prompt: 'Digest' },
  });
  const schedule = rig.client.schedule.getHandle(id);
  await schedule.trigger();
  const { action } = await until(async () => (await schedule.describe()).info.recentActions[0]);
  const result = await rig.client.workflow.getHandle(action.workflow.workflowId).result();
  await schedule.delete();
  expect(result).toMatchObject({ status: 'done', text: 'Re: Digest' });
});
