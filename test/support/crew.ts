import { z } from 'zod';
import { type Agent, agent, tool } from '../../activities/index.ts';
import { scriptedModel, type ScriptedCall } from '../../worker/testing/scripted-model.ts';

/**
 * Three levels of agents that do what their prompts say, and then reply with their calls' results.
 * "hand:hold" delegates the prompt "hold" to `hand`, "pay" calls that tool, "a b" does both at once, and "say" nothing.
 * `pay` needs approval. `hold` runs until `release()`.
 */
export function crew(options: Partial<Parameters<typeof agent>[1]> = {}) {
  const ran: { tool: string; handle: string; signal: AbortSignal }[] = [];
  const closed: string[] = [];
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));

  const toolNamed = (name: string, until?: Promise<void>) =>
    tool({
      description: name,
      inputSchema: z.object({}),
      needsApproval: name === 'pay',
      async execute(_, { handle, abortSignal }) {
        ran.push({ tool: name, handle, signal: abortSignal });
        await until;
        return `${name} done`;
      },
    });
  const callOf = (word: string) => {
    const [name, ...rest] = word.split(':');
    return rest.length ? { name: 'task', input: { agent: name, prompt: rest.join(':') } } : { name };
  };
  const model = scriptedModel(({ prompt, results }: ScriptedCall) => {
    if (results.length) return results.join(' | ');
    return /\bsay\b/.test(prompt) && !/:say/.test(prompt) ? 'said' : { toolCalls: prompt.split(' ').map(callOf) };
  });
  const tools = { note: toolNamed('note'), pay: toolNamed('pay'), hold: toolNamed('hold', released) };
  const member = (name: string, team: Agent[]) =>
    agent(name, { does: name, model, tools, team, onClose: ({ handle }) => void closed.push(handle), ...options });
  const hand = member('hand', []);
  const boss = member('boss', [member('lead', [hand]), hand]);
  const callsTo = (name: string) => ran.filter((each) => each.tool === name);
  return { agents: [boss], model, callsTo, closed, release };
}
