// A worker of the Coppice that is built in the folder `root`, with agents that do what their prompts say.
// "hand:hold" delegates the prompt "hold", "pay" calls that tool, "a b" does both at once, and "say" only replies.
// The tools `hold` and `mail`, and the model on the prompt "think", go on once the file `release` exists.
import { appendFileSync, existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

const { root, dir, options, talkers = {} } = JSON.parse(process.argv[2]);
const load = (file) => import(pathToFileURL(join(root, 'dist', file)).href);
const { z } = createRequire(join(root, 'package.json'))('zod');
const { agent, suspend, tool } = await load('activities/index.js');
const { scriptedModel } = await load('worker/testing/index.js');
const { createWorker } = await load('worker/index.js');

async function act(what, details, holds) {
  appendFileSync(join(dir, 'journal'), `${JSON.stringify({ what, pid: process.pid, ...details })}\n`);
  while (holds && !existsSync(join(dir, 'release'))) await sleep(25);
  return `${what} done`;
}

const toolNamed = (name, settings = {}, holds = false) =>
  tool({
    inputSchema: z.object({}),
    execute: (_, { tree, idempotencyKey: key }) => act(name, { tree, key }, holds),
    ...settings,
  });
const tools = {
  note: toolNamed('note'),
  pay: toolNamed('pay', { needsApproval: true }),
  hold: toolNamed('hold', { idempotent: true }, true),
  mail: toolNamed('mail', {}, true),
  wipe: toolNamed('wipe', { execute: (_, { answer }) => (answer?.ok ? 'wiped' : suspend({ prompt: 'Wipe it?' })) }),
};

function callOf(word) {
  const [name, ...rest] = word.split(':');
  return rest.length ? { name: 'task', input: { agent: name, prompt: rest.join(':') } } : { name };
}

const model = scriptedModel(async ({ system: tree, prompt, results }) => {
  await act('model', { tree }, prompt === 'think');
  if (results.length) return results.join(' | ');
  return ['say', 'think'].includes(prompt) ? 'said' : { toolCalls: prompt.split(' ').map(callOf) };
});

const common = {
  does: 'works',
  model,
  tools,
  instructions: ({ tree }) => tree,
  beforeTool: ({ name }) => (name === 'wipe' ? suspend({ kind: 'input', prompt: 'Which ticket?' }) : undefined),
};
const hand = agent('hand', common);

// Agents on real provider packages, by name. Their tool `give` has its input as its output, a text `times` over.
const PROVIDERS = {
  'openai-responses': async (settings) => (await import('@ai-sdk/openai')).createOpenAI(settings),
  anthropic: async (settings) => (await import('@ai-sdk/anthropic')).createAnthropic(settings),
  vllm: async (settings) =>
    (await import('@ai-sdk/openai-compatible')).createOpenAICompatible({ name: 'own', ...settings }),
};
const give = tool({
  inputSchema: z.looseObject({}),
  execute: (input) => input,
  toModelOutput: ({ output: { times, ...output } }) =>
    times ? { ...output, value: output.value.repeat(times) } : output,
});
const agents = [agent('boss', { ...common, team: [hand] })];
for (const [name, { dialect, modelId, ...settings }] of Object.entries(talkers)) {
  const provider = await PROVIDERS[dialect](settings);
  agents.push(agent(name, { does: 'talks', model: provider(modelId), instructions: root, tools: { ...tools, give } }));
}
const worker = await createWorker({ agents, ...options });

// It must not outlive a test run that is itself killed.
process.on('disconnect', () => process.exit(1));
const running = worker.run();
process.send('ready');
await running;
