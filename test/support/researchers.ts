// A lead who does as its user says, and researchers who work until the file `release` exists in `dir`.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { agent, tool } from '../../activities/index.ts';
import { scriptedModel } from '../../worker/testing/scripted-model.ts';
import { journalAt } from './worker-process.ts';

export function workerOptions({ dir }: { dir: string }) {
  const dig = tool({
    inputSchema: z.object({}),
    idempotent: true,
    async execute(_, { handle, abortSignal }) {
      journalAt(join(dir, 'journal')).note('dig', { handle });
      while (!existsSync(join(dir, 'release'))) await sleep(25, undefined, { signal: abortSignal });
      return 'dug';
    },
  });
  const researcher = agent('researcher', {
    does: 'researches',
    tools: { dig },
    model: scriptedModel(({ messages, prompt, results, notices }) => {
      if (messages.length === 1) return { toolCalls: [{ name: 'dig' }] };
      const topic = JSON.stringify(messages[0]).match(/topic \w/)![0];
      const hasDug = [...results, ...notices.map(({ text }) => text)].includes('dug') || prompt === 'why?';
      return hasDug ? `${topic}: ${prompt}` : 'still digging';
    }),
  });
  /** A prompt is the JSON of the calls to make, or else small talk. */
  const model = scriptedModel(({ prompt, results, notices }) => {
    if (notices.length > 0) return 'noted';
    if (results.length > 0) return results.join(' | ');
    return prompt.startsWith('[') ? { toolCalls: JSON.parse(prompt) } : `You said ${prompt}`;
  });
  return { agents: [agent('lead', { does: 'leads', model, team: [researcher], background: true })] };
}
