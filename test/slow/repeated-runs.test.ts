// Temporal's cron schedules and retries start further runs of one workflow id. Each is a new tree.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { call, scripted, toolOf } from '../support/agents.ts';
import { harness, until } from '../support/harness.ts';
import { continueAsNew } from '../support/histories.ts';
import { CONTINUE_OFTEN, startTemporal } from '../support/servers.ts';

let replies = 0;
const pay = toolOf(() => 'paid', { needsApproval: true });
const agents = [
  scripted('teller', () => `reply ${++replies}`),
  scripted('payer', ({ results }) => results[0] ?? { toolCalls: [call('pay', { reply: ++replies })] }, {
    tools: { pay },
  }),
];

let server: Awaited<ReturnType<typeof startTemporal>>;
let kit: Awaited<ReturnType<typeof harness>>;
beforeAll(async () => {
  server = await startTemporal({ settings: CONTINUE_OFTEN });
  kit = await harness({ agents, address: server.address, keep: true });
});
afterAll(() => kit.close().finally(server.stop));

function start(agent: string, options: object) {
  const args = [{ agent, prompt: 'go' }];
  return kit.client.workflow.start('agentTree', {
    workflowId: randomUUID(),
    taskQueue: kit.taskQueue,
    args,
    ...options,
  });
}

test('each run of a cron schedule has its own reply', async () => {
  const workflow = await start('teller', { cronSchedule: '@every 1s' });
  const texts = [];
  for (let runId = workflow.firstExecutionRunId; texts.length < 3;) {
    const run = kit.client.workflow.getHandle(workflow.workflowId, runId);
    const end = await until(
      async () => (await run.fetchHistory()).events.at(-1).workflowExecutionCompletedEventAttributes,
    );
    texts.push(JSON.parse(Buffer.from(end.result.payloads[0].data).toString()).text);
    runId = end.newExecutionRunId;
  }
  await workflow.terminate();

  expect(texts).toEqual(['reply 1', 'reply 2', 'reply 3']);
});

test('close ends one run of a cron schedule, and returns', async () => {
  const workflow = await start('payer', { cronSchedule: '@every 1s' });
  const tree = kit.coppice.tree(workflow.workflowId);
  const first = await until(async () => (await tree.requests())[0]);

  expect(await tree.close()).toEqual({ ok: true });

  await until(async () => (await tree.requests()).some(({ id }) => id !== first.id));
  await workflow.terminate();
});

test('a retry starts from the input, even if the tree had continued as new, and the client finds its handles', async () => {
  const { workflowId } = await start('payer', {
    workflowRunTimeout: '10s',
    retry: { initialInterval: 1, maximumAttempts: 2 },
  });
  const tree = kit.coppice.tree(workflowId);
  const first = (await tree.wait()).pending;
  await continueAsNew(kit.client, workflowId);

  const second = await until(async () => (await tree.requests()).find(({ id }) => id !== first.id));

  expect(second.tool.input).toEqual({ reply: first.tool.input.reply + 1 });
  expect(await tree.handle(second.handle).snapshot()).toMatchObject({ state: 'suspended', usageTotal: 20 });
  expect(await tree.resume({ id: second.id, ok: true })).toMatchObject({ status: 'done', totalTokens: 40 });
});
