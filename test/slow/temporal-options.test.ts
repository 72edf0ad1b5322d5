import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { agent, tool } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { z } from 'zod';
import { harness, until } from '../support/harness.ts';
import { historyText } from '../support/records.ts';

const key = randomBytes(32);
const encrypting = {
  encode: async (payloads) =>
    payloads.map(({ metadata, data }) => {
      const iv = randomBytes(12);
      const cipher = createCipheriv('aes-256-gcm', key, iv);
      const sealed = Buffer.concat([cipher.update(Buffer.from(data ?? [])), cipher.final()]);
      const ours = { encoding: Buffer.from('binary/encrypted'), inner: metadata.encoding };
      return { metadata: { ...ours, iv, tag: cipher.getAuthTag() }, data: sealed };
    }),
  decode: async (payloads) =>
    payloads.map((payload) => {
      const { iv, tag, inner } = payload.metadata;
      if (!iv) return payload;
      const decipher = createDecipheriv('aes-256-gcm', key, iv).setAuthTag(tag);
      return {
        metadata: { encoding: inner },
        data: Buffer.concat([decipher.update(Buffer.from(payload.data ?? [])), decipher.final()]),
      };
    }),
};

const refund = tool({
  inputSchema: z.object({ order: z.string() }),
  needsApproval: true,
  execute: ({ order }, { context, answer }) => `refunded ${order} for ${context.tenant} by ${answer.by}`,
});
const relaying = (name, input) => scriptedModel(({ results }) => results[0] ?? { toolCalls: [{ name, input }] });
const billingOptions = { does: 'refunds', tools: { refund }, model: relaying('refund', { order: 'private-order' }) };
const billing = agent('billing', billingOptions);
const support = agent('support', {
  does: 'triages',
  team: [billing],
  model: relaying('task', { agent: 'billing', prompt: 'private-task' }),
});

test.each([
  ['an encrypting payload codec', { payloadCodecs: [encrypting] }, 'binary/encrypted'],
  ['a payload converter', { payloadConverterPath: resolve('test/support/reversing-converter.cjs') }, 'json/reversed'],
])('a tree runs under %s, and no text bypasses it', async (_, dataConverter, encoding) => {
  const { coppice, client } = await harness({ agents: [support], temporal: { dataConverter } });
  const asked = await coppice.run('support', 'private-prompt', { context: { tenant: 'private-tenant' } });
  expect(asked).toMatchObject({ status: 'pending', pending: { tool: { input: { order: 'private-order' } } } });

  const tree = coppice.tree(asked.tree);
  const text = 'refunded private-order for private-tenant by private-person';
  const result = await tree.resume({ id: asked.pending.id, ok: true, by: 'private-person' });
  expect(result).toMatchObject({ status: 'done', text });
  expect(await client.workflow.getHandle(tree.id).result()).toMatchObject({ text });

  const transcript = await tree.handle(asked.pending.handle).transcript();
  expect([transcript[0].content, transcript.at(-1).content]).toEqual(['private-task', [{ type: 'text', text }]]);

  const history = await historyText(client, tree);
  expect(history).toContain(encoding);
  expect(history.match(/.*private-.*/g)).toBeNull();
});

test('with worker versioning, a pinned tree stays on its build while new trees go to the next', async () => {
  const deploymentName = randomUUID();
  const optionsOf = (buildId) => ({
    agents: [agent('billing', { ...billingOptions, tools: { refund: { ...refund, execute: () => buildId } } })],
    temporal: {
      workerDeploymentOptions: {
        version: { deploymentName, buildId },
        useWorkerVersioning: true,
        defaultVersioningBehavior: 'PINNED',
      },
    },
  });
  const { coppice, client, taskQueue, store } = await harness(optionsOf('old'));
  async function makeCurrent(buildId) {
    const request = { namespace: 'default', deploymentName, buildId };
    // The server learns of a build from its first poll, and tells the task queue a moment after the change.
    await until(() => client.workflowService.setWorkerDeploymentCurrentVersion(request).catch(() => false));
    await until(async () => {
      const queue = await client.workflowService.describeTaskQueue({
        namespace: 'default',
        taskQueue: { name: taskQueue },
      });
      return queue.versioningInfo?.currentDeploymentVersion?.buildId === buildId;
    });
  }
  const approve = ({ tree, pending }) => coppice.tree(tree).resume({ id: pending.id, ok: true });
  await makeCurrent('old');
  const earlier = await coppice.run('billing', 'Refund it');

  await harness({ ...optionsOf('new'), taskQueue, store });
  await makeCurrent('new');

  expect(await approve(await coppice.run('billing', 'Refund it'))).toMatchObject({ status: 'done', text: 'new' });
  expect(await approve(earlier)).toMatchObject({ status: 'done', text: 'old' });
  expect(await coppice.tree(earlier.tree).handle(earlier.handle).transcript()).toHaveLength(4);
});
