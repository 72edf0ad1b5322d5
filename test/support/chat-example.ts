// Runs examples/chat as processes, and reads its page as a person would.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import type { Page } from 'playwright-core';
import { cleanEnv, launch, REPOSITORY } from './command.ts';
import { until } from './harness.ts';

export const EXAMPLE = join(REPOSITORY, 'examples/chat');
const RUN = [join(REPOSITORY, 'node_modules/.bin/jiti'), join(EXAMPLE, 'server/main.ts')];

/** One installation: a folder with its store, and a port that stays the same over restarts. */
export async function chatExample(env: NodeJS.ProcessEnv = {}) {
  const dir = await mkdtemp(join(tmpdir(), 'coppice-chat-'));
  const kills: (() => Promise<unknown>)[] = [];
  let port = '0';

  async function start(...only: ['web' | 'worker'] | []) {
    const own = { TEMPORAL_ADDRESS: process.env.COPPICE_TEST_ADDRESS, PORT: port, COPPICE_STORE: 'store.db' };
    const { child, output, ended } = launch(process.execPath, [...RUN, ...only], dir, {
      ...cleanEnv(),
      CHAT_MODEL: '',
      ...own,
      ...env,
    });
    const kill = (signal: NodeJS.Signals = 'SIGKILL') => (child.kill(signal), ended);
    kills.push(kill);
    const ready = only[0] === 'worker' ? /The worker is ready/ : /The chat is at http:\S+:(\d+)\n/;
    const found = await until(() => {
      if (child.exitCode !== null) throw new Error(`The example stopped while starting:\n${output.stderr}`);
      return ready.exec(output.stdout);
    }, 90_000);
    port = found?.[1] ?? port;
    return { kill };
  }

  return {
    start,
    url: () => `http://127.0.0.1:${port}`,
    async close() {
      await Promise.all(kills.map((kill) => kill()));
      await rm(dir, { recursive: true, force: true });
    },
  };
}

export const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).last().click();

export async function send(page: Page, text: string) {
  const box = page.getByRole('textbox', { name: 'Message', exact: true });
  await box.fill(text);
  await box.press('Enter');
}

export const textsOn = (page: Page) => page.locator('article .text').allTextContents();

/** Waits until the page has just these texts, each once and in this order. */
export async function shows(page: Page, texts: unknown[]) {
  const check = async () => expect(await textsOn(page)).toEqual(texts);
  const holds = () =>
    check().then(
      () => true,
      () => false,
    );
  await until(holds, 30_000).catch(check);
}

/** As `shows`, with no reply under way. */
export async function settlesOn(page: Page, texts: unknown[]) {
  await shows(page, texts);
  await page.locator('[role=log][aria-busy=false]').waitFor();
  await shows(page, texts);
}
