import { z } from 'zod';
import { agent, tool } from 'coppice';
import { scriptedModel } from 'coppice/testing';

export const call = (name, input = {}) => ({ name, input });
export const task = (name, prompt = 'go') => call('task', { agent: name, prompt });
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const never = () => new Promise<never>(() => {});

export function toolOf(execute, options = {}) {
  return tool({ description: 'A test tool', inputSchema: z.looseObject({}), execute, ...options });
}

/** An agent whose scripted model is at hand as `.model`. */
export function scripted(name, script, options = {}) {
  const model = scriptedModel(script, { modelId: `m-${name}` });
  return agent(name, { does: `plays ${name}`, model, ...options }) as any;
}

/** Makes the calls, and then replies with their results. */
export function caller(name, toolCalls, options = {}) {
  return scripted(name, ({ results }) => (results.length ? results.join(' | ') : { toolCalls }), options);
}

/** Spawns and wakes an agent in a new tree. */
export async function woken(coppice, name, { prompt = 'go', ...input }: any = {}) {
  const tree = await coppice.start(input);
  const handle = await tree.spawn(name);
  await handle.wake(prompt);
  return { tree, handle };
}

/** For each call in a transcript, how many results it has. */
export function resultsPerCall(transcript) {
  const parts = transcript.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const results = parts.filter(({ type }) => type === 'tool-result');
  return parts
    .filter(({ type }) => type === 'tool-call')
    .map(({ toolCallId }) => results.filter((result) => result.toolCallId === toolCallId).length);
}
