// What another program kept of a conversation, and what a user uploads, must suit every provider as it is first sent.
import '../support/captured-logs.ts';
import { expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { toolOf } from '../support/agents.ts';
import { DIALECTS } from '../support/provider-mock.ts';
import { jpeg, pdf, png, zip } from '../support/sample-files.ts';
import { provider } from '../support/serverless.ts';
import { withStore } from '../support/with-store.ts';

globalThis.AI_SDK_LOG_WARNINGS = false;

const text = (words) => ({ type: 'text', text: words });
const file = (data, mediaType, filename?) => ({ type: 'file', data, mediaType, filename });
const toolCall = (toolCallId, toolName, input) => ({ type: 'tool-call', toolCallId, toolName, input });
const result = (toolCallId, toolName, output) => ({ type: 'tool-result', toolCallId, toolName, output });
const theirs = { anthropic: { signature: 'stale' }, openai: { itemId: 'gone' }, google: { thoughtSignature: 'stale' } };

const history = [
  { role: 'assistant', content: 'How can I help?' },
  { role: 'user', content: [text(' '), { type: 'image', image: jpeg() }] },
  { role: 'user', content: '' },
  {
    role: 'assistant',
    content: [
      { type: 'reasoning', text: 'Hm', providerOptions: theirs },
      { ...toolCall('functions.look:0', 'look', {}), providerOptions: theirs },
      toolCall('call_0', 'no.longer', 'not an object'),
      { type: 'tool-approval-request', approvalId: 'a', toolCallId: 'call_0' },
    ],
  },
  { role: 'tool', content: [{ type: 'tool-approval-response', approvalId: 'a', approved: true }] },
  { role: 'tool', content: [result('functions.look:0', 'look', { type: 'json', value: [1] })] },
  { role: 'assistant', content: '' },
  {
    role: 'assistant',
    content: [
      text('\ud83d'),
      file(png(), 'image/png'),
      toolCall('call_0', 'look', { a: '\ud83d' }),
      toolCall('call_0', 'constructor', {}),
    ],
  },
];

test.each(DIALECTS)(
  '%s takes an imported history, files in a prompt, a regenerated reply and a fork',
  async (dialect) => {
    const mock = await provider(dialect, () => ({ reasoning: { text: 'So' }, text: 'fine' }));
    const peer = agent('peer', { does: 'talks', model: mock.model, tools: { look: toolOf(() => 'seen') } });
    const { coppice, id } = await withStore({ agents: [peer] });
    const chat = await coppice.open('peer', { id, history });
    const files = [
      file(png(), 'image/png'),
      file(pdf(), 'application/pdf', 'my  report (1).pdf'),
      file(zip(), 'application/zip'),
    ];
    const results = [await chat.run([text(''), ...files]), await chat.run('more')];
    results.push(await chat.run(undefined, { before: (await chat.messages()).at(-1).id }));
    results.push(await (await coppice.tree(id).spawn('peer', { history: { handle: chat.id } })).run('and more'));

    expect(mock.refusals()).toEqual([]);
    expect(results.map(({ status }) => status)).toEqual(['done', 'done', 'done', 'done']);
    expect(results[0].warnings.join()).toContain('application/zip');
    expect(JSON.stringify(mock.requests.at(-1).body)).toContain(png().toString('base64'));
  },
);
