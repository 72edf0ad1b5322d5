import { afterEach, beforeEach, expect } from '@jest/globals';
import type { MockReply } from './provider-mock.ts';

/** The replies of a provider mock that tests share. Each test must use its own up, and send nothing that is refused. */
export function providerScript(mockOf: () => { requests: { rejected?: string }[] }) {
  let replies: (MockReply | string)[] = [];
  beforeEach(() => void (mockOf().requests.length = 0));
  afterEach(() => {
    expect(mockOf().requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
    expect(replies).toEqual([]);
  });

  const next = () => replies.shift();
  const script = (given: typeof replies) => void (replies = given);
  async function turn(handle, given: typeof replies, prompt = 'Begin') {
    script(given);
    const { turn } = await handle.wake(prompt);
    return handle.wait({ turn });
  }
  return { next, script, turn };
}
