// The built-in tools with which a model directs its background calls. The handle carries them out.
import { z } from 'zod';
import type { Control } from '../../workflows/protocol/jobs.ts';
import { INLINE, LIMITS } from '../../workflows/protocol/limits.ts';
import { textBytes } from '../../workflows/protocol/text.ts';
import type { CallEntry } from '../../transcripts/entries.ts';
import type { BuiltInTool } from './built-ins.ts';
import { forLaterEngine, result } from './endings.ts';
import type { Execution } from './execution.ts';
import { errorOutput } from './outputs.ts';

const id = z.string().min(1).max(100).describe('The id that the call gave, such as researcher.2');

function controlTool<Schema extends z.ZodType>(
  description: string,
  inputSchema: Schema,
  controlOf: (input: z.infer<Schema>, exec: Execution) => Control | Promise<Control | string>,
): BuiltInTool {
  return {
    option: 'background',
    offer: ({ background }) => (background ? { description, inputSchema } : undefined),
    async run(exec, plan): Promise<CallEntry> {
      const control = await controlOf(JSON.parse(plan.shown) as z.infer<Schema>, exec);
      if (typeof control === 'string') return result(exec, errorOutput(control));
      return forLaterEngine(exec, { outcome: { kind: 'control', control } });
    },
  };
}

export const taskSend = controlTool(
  'Send a message to an agent that you started in the background. It steers one that is at work, and gives one that has answered its next turn, with all that it remembers.',
  z.object({ id, text: z.string().min(1) }),
  async (input, { store, id: entry, activity }) => {
    if (textBytes(input.text) > LIMITS.inboxItemBytes)
      return `Not sent: a message may have ${LIMITS.inboxItemBytes} bytes.`;
    const text = await store.putIfLong(input.text, `${entry}~${activity.attempt}:text`, INLINE.previewBytes);
    return { verb: 'send', id: input.id, text };
  },
);

export const taskWait = controlTool(
  'Wait until one of your background calls has news. Without ids, any of them will do.',
  z.object({ ids: z.array(id).max(LIMITS.backgroundCalls).nullish() }),
  ({ ids }) => ({ verb: 'wait', ids: ids?.length ? ids : undefined }),
);

export const taskStop = controlTool('Stop a background call for good.', z.object({ id }), (input) => ({
  verb: 'stop',
  id: input.id,
}));
