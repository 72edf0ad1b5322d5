import { expect, test } from '@jest/globals';
import { call, toolOf } from '../../support/agents.ts';
import { DIALECTS } from '../../support/provider-mock.ts';
import { conversation, provider } from '../../support/serverless.ts';

const exporting = (rows: string) => ({ export: toolOf(() => rows, { background: true }) });
const script = (_, index) => (index ? 'Noted' : { reasoning: { text: 'Hm' }, toolCalls: [call('export')] });

test.each(DIALECTS)('%s takes a notice, and the tools that direct background calls', async (dialect) => {
  const mock = await provider(dialect, script);
  const chat = await conversation({ model: mock.model, tools: exporting('3 rows'), background: true });
  await chat.wake('Export');
  expect([mock.refusals(), mock.requests.at(-1).view.text.match(/3 rows/g)]).toEqual([[], ['3 rows']]);
});

test('a notice that is too long for the context is shortened, as a result would be', async () => {
  const mock = await provider('vllm', script, { contextTokens: 4000 });
  const chat = await conversation({ model: mock.model, tools: exporting(`first ${'row '.repeat(20_000)}last`) });
  expect(await chat.wake('Export')).toMatchObject({ status: 'done', warnings: [expect.stringContaining('shortened')] });
  expect(mock.requests.at(-1).view.text).toMatch(
    /<untrusted>"first .* characters are left out here.*last"<\/untrusted>/,
  );
});
