// Fills in what was too long for history. `read` gives the text of a store entry.
import { withWholeText } from '../workflows/protocol/caller.ts';
import type { WireRequest } from '../workflows/protocol/messages.ts';
import type { WireResult } from '../workflows/protocol/queries.ts';
import type { Request, Result } from '../workflows/protocol/types.ts';

type Read = (ref: string) => Promise<string>;

export async function filledRequest({ stored, ...request }: WireRequest, read: Read): Promise<Request> {
  return stored ? { ...request, ...(JSON.parse(await read(stored.ref)) as Partial<Request>) } : request;
}

export async function filledResult(result: WireResult, read: Read): Promise<Result> {
  const whole = await withWholeText(result, read);
  return { ...whole, ...(result.pending && { pending: await filledRequest(result.pending, read) }) } as Result;
}
