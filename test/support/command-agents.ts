// Definitions for the command's tests. Every call is logged to calls.log, because it happens in another process.
import { appendFileSync } from 'node:fs';
import { agent, suspend, tool } from 'coppice';
import { scriptedModel } from 'coppice/testing';
import { z } from 'zod';

const log = (line: string) => appendFileSync('calls.log', `${line}\n`);

const question = tool({
  description: 'Asks a person',
  inputSchema: z.object({ text: z.string() }),
  execute: ({ text }, ctx) => ctx.answer?.data ?? suspend({ kind: 'input', prompt: text }),
});

const whoami = tool({
  description: "Gives the handle's context",
  inputSchema: z.object({}),
  execute: (_, ctx) => JSON.stringify(ctx.context),
});

const slow = tool({
  description: 'Runs in the background until it is stopped',
  inputSchema: z.object({}),
  background: true,
  execute: () => new Promise(() => log('slow')),
});

const pay = tool({
  description: 'Runs in the background once it is approved',
  inputSchema: z.object({}),
  background: true,
  needsApproval: true,
  execute: () => 'paid',
});

/** Calls the tool that the prompt names. */
const starter = scriptedModel(({ prompt, results, notices }) => {
  if (notices.length > 0) return `heard: ${notices[0].text}`;
  return results.length > 0 ? 'started' : { toolCalls: [{ name: prompt, input: {} }] };
});

const model = scriptedModel(({ prompt, results, signal }) => {
  log(`model ${prompt}`);
  console.log('a line that the definitions log');
  if (prompt === 'fail') return { error: { status: 401 } };
  if (prompt === 'gone') return { error: { status: 404 } };
  if (prompt === 'who') return results[0] ?? { toolCalls: [{ name: 'whoami', input: {} }] };
  if (prompt === 'cut') return { text: 'half', finishReason: 'length' };
  if (prompt === 'loop') return { toolCalls: [{ name: 'question', input: {} }] };
  if (prompt === 'hang') return new Promise((resolve) => signal.addEventListener('abort', () => resolve('aborted')));
  if (!prompt.startsWith('ask')) return `echo: ${prompt}`;
  return results[0] ?? { toolCalls: [{ name: 'question', input: { text: prompt } }] };
});

const spare = scriptedModel(() => 'from the spare');

export default {
  agents: [
    agent('echo', { does: 'echoes', model, fallback: [spare], tools: { question, whoami } }),
    agent('starter', { does: 'starts work', model: starter, tools: { slow, pay } }),
  ],
  temporal: { shutdownGraceTime: 0 },
};
