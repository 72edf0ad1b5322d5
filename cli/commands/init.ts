import { writeFile } from 'node:fs/promises';
import { findDefinitions } from '../definitions.ts';
import { EXIT, UsageError } from '../exit.ts';
import { commandLine } from '../hints.ts';
import { note, print } from '../screen.ts';

const FILE = 'agents.ts';

const TEMPLATE = `import { agent } from 'coppice';
import { scriptedModel } from 'coppice/testing';

// A stand-in that needs no key. For a real model, install an AI SDK provider and name it here:
//   import { anthropic } from '@ai-sdk/anthropic';
//   const model = anthropic('claude-sonnet-4-5');
const model = scriptedModel(({ prompt }) => \`I am a scripted model until agents.ts names a provider. You said: \${prompt}\`);

const assistant = agent('assistant', {
  does: 'answers questions',
  instructions: 'You are a helpful assistant. Be brief.',
  budget: { maxTokens: 1_000_000 },
});

// The options of createWorker.
export default { agents: [assistant], model };
`;

export async function init(options: { json?: boolean }): Promise<number> {
  const existing = findDefinitions(undefined);
  if (existing) throw new UsageError(`${existing} already exists, and was left as it is.`);
  await writeFile(FILE, TEMPLATE, { flag: 'wx' });
  print(options, { file: FILE }, () => `Wrote ${FILE}.`);
  note(`Try it: ${commandLine({}, 'run', 'assistant', 'hello')}`);
  return EXIT.done;
}
