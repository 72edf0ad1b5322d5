// Runs the built command as a process, so `npm run build` comes first. Each test has its own project and task queue.
import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeEach } from '@jest/globals';
import { cleanEnv, emptyProject, launch, MAIN, REPOSITORY } from './command.ts';

export const AGENTS = ['--file', join(REPOSITORY, 'test/support/command-agents.ts')];

export let dir: string;
let queue: string[];
let launched: ReturnType<typeof launch>[];

beforeEach(async () => {
  [dir, queue, launched] = [await emptyProject(), ['--task-queue', randomUUID()], []];
});
afterEach(async () => {
  await Promise.all(launched.map(({ child, ended }) => (child.kill('SIGKILL'), ended)));
  await rm(dir, { recursive: true, force: true });
});

export function start(program: string, args: string[], input?: string | Buffer | null, env = {}) {
  const address = { TEMPORAL_ADDRESS: process.env.COPPICE_TEST_ADDRESS, TERM: 'xterm' };
  const running = launch(program, args, dir, { ...cleanEnv(), ...address, ...env }, input);
  launched.push(running);
  return running;
}
export const node = (args: string[], input?: string | Buffer | null, env = {}) =>
  start(process.execPath, [...args, ...queue], input, env);
export const coppice = (args: string[], input?: string | Buffer) => node([MAIN, ...args], input).ended;
