// Puts a streamed reply together into the result that the provider's doGenerate would have given.
import type { Model } from '../agent.ts';

// The other versions of the provider interface differ only in fields that pass through here unread.
export type ProviderModel = Extract<Model, { specificationVersion: 'v3' }>;
export type StreamResult = Awaited<ReturnType<ProviderModel['doStream']>>;
export type StreamPart = StreamResult['stream'] extends ReadableStream<infer Part> ? Part : never;
type Generated = Awaited<ReturnType<ProviderModel['doGenerate']>>;
type Content = Generated['content'][number];
type Block = Extract<Content, { type: 'text' | 'reasoning' }>;

export const UNFINISHED = 'the stream ended before the reply was finished';

const BLOCK_PART = /^(text|reasoning)-(start|delta|end)$/;
const WHOLE_PARTS = ['tool-call', 'tool-result', 'tool-approval-request', 'file', 'reasoning-file', 'source', 'custom'];

/** Shows `onPart` each part of a reply, and resolves at its end. */
export type ReadParts = (onPart: (part: StreamPart) => void) => Promise<void>;

export async function gather(read: ReadParts, response: StreamResult['response']): Promise<Generated> {
  const content: Content[] = [];
  const blocks = new Map<string, Block>();
  let rest: Partial<Generated> = { response, warnings: [] };

  function addToBlock(part: Extract<StreamPart, { type: `${Block['type']}-${string}` }>): void {
    const type = part.type.startsWith('text') ? 'text' : 'reasoning';
    const key = `${type} ${part.id}`;
    const begun = part.type.endsWith('start') ? undefined : blocks.get(key);
    const block: Block = begun ?? { type, text: '' };
    if (!begun) {
      blocks.set(key, block);
      content.push(block);
    }
    if ('delta' in part) block.text += part.delta;
    // A signature comes with whichever part the provider chooses.
    block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
  }

  await read((part) => {
    if (BLOCK_PART.test(part.type)) addToBlock(part as Parameters<typeof addToBlock>[0]);
    else if (part.type === 'stream-start' || part.type === 'finish') rest = { ...rest, ...part };
    else if (part.type === 'response-metadata') rest.response = { ...rest.response, ...part };
    else if (WHOLE_PARTS.includes(part.type) && !('preliminary' in part && part.preliminary))
      content.push(part as Content);
  });
  if (!rest.finishReason) throw new Error(UNFINISHED);
  return { ...rest, content } as Generated;
}
