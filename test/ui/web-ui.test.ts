import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import type { Browser, Page } from 'playwright-core';
import { z } from 'zod';
import { agent, suspend, tool } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { launchChromium } from '../support/chromium.ts';
import { harness, until } from '../support/harness.ts';

const UI = process.env.COPPICE_TEST_UI_URL!;
const SHOTS = process.env.COPPICE_TEST_SHOTS_DIR;

let browser: Browser;
let page: Page;

beforeAll(async () => {
  browser = await launchChromium();
  page = await browser.newPage({ viewport: { width: 1400, height: 1030 } });
  page.setDefaultTimeout(40_000);
  await page.route(
    (url) => url.origin !== UI,
    (route) => route.abort(),
  );
});
afterAll(() => browser?.close());

const shoot = (name: string) => SHOTS && page.screenshot({ path: join(SHOTS, `${name}.png`) });
const openTab = (name: string) => page.getByRole('tab', { name }).click();

async function openWorkflow(id: string) {
  await page.goto(`${UI}/namespaces/default/workflows/${encodeURIComponent(id)}`);
}

/** The rendered Markdown that holds `text`. The Web UI puts each piece in a frame of its own. */
function markdownWith(text: string) {
  return until(async () => {
    for (const frame of page.mainFrame().childFrames()) {
      const main = frame.locator('main', { hasText: text });
      if (await main.count().catch(() => 0)) return main;
    }
  });
}

test('a person reads a request, answers it with a signal and sees the tree finish', async () => {
  const execute = jest.fn(() => 'Order 17 is refunded.');
  const inputSchema = z.object({ order: z.string(), cents: z.number() });
  const refund = tool({
    description: 'Refund',
    inputSchema,
    needsApproval: true,
    approvalTimeoutMs: 259_200_000,
    execute,
  });
  const calling = (name: string, input: object) =>
    scriptedModel(({ results }) => results[0] ?? { toolCalls: [{ name, input }], usage: { input: 1180, output: 64 } });
  const billing = agent('billing', {
    does: 'handles refunds',
    model: calling('refund', { order: '17', cents: 8900 }),
    tools: { refund },
  });
  const support = agent('support', {
    does: 'triages tickets',
    model: calling('task', { agent: 'billing', prompt: 'Refund order 17' }),
    team: [billing],
    budget: { maxTokens: 200_000, maxToolCalls: 20 },
  });
  const { coppice } = await harness({ agents: [support], taskQueue: 'coppice' });
  const { pending } = await coppice.run('support', 'Order 17 arrived broken', { id: 'ticket-17' });

  await page.goto(`${UI}/namespaces/default/workflows`);
  await page.getByRole('link', { name: 'ticket-17/support.1/billing.1' }).click();
  await page
    .locator('svg')
    .getByText(/refund.*"cents":8900/)
    .waitFor();
  await shoot('tool-call');

  await openWorkflow('ticket-17/support.1');
  await page
    .locator('svg')
    .getByText(/billing.*Refund order 17/)
    .waitFor();
  await page.locator('svg').getByText('scripted').waitFor();
  await shoot('timeline');

  await openTab('User Metadata');
  const details = await markdownWith('suspended');
  expect(await details.innerText()).toContain('{"order":"17","cents":8900}');
  expect(await details.innerText()).toContain('197,512');
  const answer = await details.locator('code', { hasText: '"ok":true' }).innerText();
  expect(JSON.parse(answer)).toEqual({ id: pending!.id, ok: true });
  await shoot('web-ui');

  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  const dialog = page.getByRole('dialog');
  await dialog.getByRole('button', { name: 'Select a signal' }).click();
  await shoot('signals');
  await page.getByRole('option', { name: /^answer/ }).click();
  await dialog.locator('[contenteditable=true]').fill(answer);
  // The editor takes its value, and lays it out anew, when it loses focus.
  await dialog.locator('[contenteditable=true]').blur();
  await dialog.getByText('"ok": true', { exact: true }).waitFor();
  await shoot('answer');
  expect(execute).not.toHaveBeenCalled();
  await dialog.getByRole('button', { name: 'Submit' }).click();

  const asked = coppice.tree('ticket-17').handle('root/support.1');
  await until(async () => {
    const { state, refusals } = await asked.snapshot();
    expect(refusals).toEqual([]);
    return state === 'closed';
  });
  await openWorkflow('ticket-17');
  await page.getByText('Completed', { exact: true }).first().waitFor();
  await page.getByText('Order 17 is refunded.').first().waitFor();
  await shoot('finished');
  expect(execute).toHaveBeenCalledTimes(1);
});

test('text from users, models and tools stays text', async () => {
  const hostile = (who: string) =>
    `${who}\`\` **b** [l](${UI}/l) ![i](/i) <img src=/i> &amp; \\\n\n# h\n\`\`\`\n|a|\n|-|\``;
  const ask = tool({
    description: 'Ask',
    inputSchema: z.object({ question: z.string() }),
    execute: () => suspend({ kind: '**kind**', prompt: hostile('tool'), url: `${UI}/u`, data: hostile('data') }),
  });
  const model = scriptedModel(({ prompt }) => ({
    text: hostile('model'),
    toolCalls: [
      prompt === 'Go'
        ? { name: 'task', input: { agent: 'asker', prompt: hostile('task') } }
        : { name: 'ask', input: { question: hostile('input') } },
    ],
  }));
  const asker = agent('asker', { does: 'asks', tools: { ask } });
  const { coppice, client } = await harness({ agents: [agent('boss', { does: 'leads', team: [asker] })], model });
  const id = randomUUID();
  const boss = await (await coppice.start({ id })).spawn('boss');
  await boss.wake('Go');
  await boss.wait();
  await boss.post({ text: hostile('post'), from: '<b>from</b>', channel: '[c](/c)' });
  await client.workflow.getHandle(`${id}/boss.1`).signal('post', { text: 'x', '<img src=/i>': 1 });

  const markup = 'a, img, b, em, h1, table, pre, strong:text-is("b"), strong:text-is("kind")';
  await openWorkflow(`${id}/boss.1`);
  await openTab('User Metadata');
  const details = await markdownWith('suspended');
  await shoot('hostile');
  const text = await details.innerText();
  for (const who of ['tool', 'data', 'model', 'input', 'post']) expect(text).toContain(`${who}\`\` **b** [l](`);
  expect(text).toContain('<b>from</b>');
  expect(text).toContain('unknown field <img src=/i>');
  expect(await details.locator(markup).count()).toBe(0);

  await openWorkflow(`${id}/boss.1/asker.1`);
  await openTab('User Metadata');
  expect(await (await markdownWith('task`` **b**')).locator(markup).count()).toBe(0);
});
