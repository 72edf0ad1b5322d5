// Whatever a model, a tool or a user puts in a transcript, every provider takes the next request as it is first sent.
// COPPICE_TEST_SEED and COPPICE_TEST_RUNS draw other conversations, and more of them.
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { toolOf } from '../../support/agents.ts';
import { DIALECTS, type MockReply } from '../../support/provider-mock.ts';
import { filePart, gif, jpeg, pdf, png, zip } from '../../support/sample-files.ts';
import { conversation, provider } from '../../support/serverless.ts';

globalThis.AI_SDK_LOG_WARNINGS = false;

const SEED = Number(process.env.COPPICE_TEST_SEED ?? 1);
const RUNS = Number(process.env.COPPICE_TEST_RUNS ?? 1);

const maybe = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, arbitrary);
const text = fc.oneof(
  fc.constantFrom('', ' \n', 'Hello', 'ends in space ', '\ud83d', 'a\0b', '<|endoftext|>', '{"$ref":"#"}', '😀 é'),
  fc.string({ unit: 'binary', maxLength: 12 }),
);

const toolCall = fc.record({
  name: fc.oneof(
    { arbitrary: fc.constant('give'), weight: 5 },
    fc.constantFrom('nope', 'a.b', 'constructor', '9', 'x'.repeat(80)),
  ),
  input: fc.oneof(
    { arbitrary: fc.dictionary(text, fc.jsonValue({ maxDepth: 1 }), { maxKeys: 2 }), weight: 4 },
    fc.constantFrom('', 'null', '[1]', '"hi"', '{"a":'),
  ),
  id: rarely(fc.constantFrom('call_0', 'functions.give:0', 'x'.repeat(300), 'é ', '__proto__')),
});

const reply = fc.record({
  reasoning: maybe(fc.record({ text: fc.constantFrom('Hm', ' So…\n', '') })),
  text: maybe(text),
  toolCalls: fc.array(toolCall, { maxLength: 3 }),
  webSearch: rarely(fc.constant({ query: 'weather', results: [{ url: 'https://weather.example/', title: 'Rain' }] })),
  file: rarely(fc.constant({ mediaType: 'image/png', data: png() })),
  finish: rarely(fc.constantFrom('length', 'content-filter')),
});

const part = fc.oneof(
  fc.record({ type: fc.constant('text'), text }),
  fc.constantFrom(
    filePart(png(), 'image/png'),
    filePart(jpeg(), 'image/png'),
    filePart(gif(), 'image/gif'),
    filePart(pdf(), 'application/pdf', 'my  report (1).final.pdf'),
    filePart(zip(), 'application/zip'),
    filePart(Buffer.alloc(0), 'image/png'),
    filePart(Buffer.from('<svg/>'), 'image/svg+xml'),
    filePart(Buffer.from('a,b'), 'text/csv'),
    filePart(Buffer.from('noise'), 'audio/ogg'),
    { type: 'media', data: png().toString('base64'), mediaType: 'image/png' },
    { type: 'image-url', url: `data:image/png;base64,${png().toString('base64')}` },
    { type: 'image-url', url: 'not an address' },
    { type: 'text' },
    { type: 'unheard-of' },
    null,
  ),
);

const output = fc.oneof(
  fc.record({ type: fc.constantFrom('text', 'error-text'), value: text }),
  fc.record({ type: fc.constantFrom('json', 'error-json', 'text'), value: fc.jsonValue({ maxDepth: 1 }) }),
  { arbitrary: fc.record({ type: fc.constant('content'), value: fc.array(part, { maxLength: 3 }) }), weight: 3 },
  fc.constantFrom('bare', 7, { type: 'json' }, { type: 'execution-denied' }, { type: 'content', value: 'no list' }),
);

const story = fc.record({
  // `by` is the model that answers: 1 has the first fail, and 2 has both fail, which ends the turn.
  steps: fc.array(fc.record({ reply, by: fc.constantFrom(0, 0, 0, 1, 1, 1, 2) }), { minLength: 7, maxLength: 7 }),
  outputs: fc.array(output, { minLength: 8, maxLength: 8 }),
  wakes: fc.array(fc.record({ prompt: maybe(text, 5), post: rarely(text), instructions: rarely(text) }), {
    minLength: 4,
    maxLength: 4,
  }),
  compaction: rarely(fc.record({ atTokens: fc.constant(1), keepSteps: fc.nat(2) })),
  maxToolCalls: rarely(fc.integer({ min: 3, max: 6 })),
  thinks: fc.boolean(),
  vllmModel: fc.constantFrom(undefined, 'moonshotai/Kimi-K2', 'google/gemma-3'),
});

const BUDGET = { type: 'enabled', budgetTokens: 2000 };
const SEARCHES = {
  anthropic: (tools) => tools.webSearch_20250305({}),
  'openai-responses': (tools) => tools.webSearch({}),
};
const PAIRS = DIALECTS.flatMap((first) => DIALECTS.map((fallback) => [first, fallback] as const));

test.each(PAIRS.map((pair, index) => [...pair, index] as const))(
  '%s with %s behind it',
  async (first, second, index) => {
    async function play({ steps, outputs, wakes, compaction, maxToolCalls, thinks, vllmModel }) {
      let [step, given, instructions] = [0, 0, 'Help.'];
      const scriptOf =
        (place, dialect) =>
        ({ view }): MockReply => {
          const { reply, by } = steps[step] ?? { reply: { text: 'Done' }, by: place ? 1 : step % 2 };
          if (place < by) return ((step += place), { error: 'model-not-found' });
          step++;
          const canSearch = dialect in SEARCHES && view.tools.some(({ name }) => name === 'web_search');
          return {
            ...reply,
            webSearch: canSearch ? reply.webSearch : undefined,
            file: dialect === 'google' ? reply.file : undefined,
          };
        };
      const mocks = [await provider(first, scriptOf(0, first)), await provider(second, scriptOf(1, second))];
      const [model, fallback] = [first, second].map((dialect, at) =>
        mocks[at].modelOf(dialect === 'vllm' ? vllmModel : undefined),
      );
      const give = toolOf(() => null, { toModelOutput: () => outputs[given++ % outputs.length] });
      const chat = await conversation({
        model,
        fallback: [fallback],
        instructions: () => instructions,
        tools: { give, ...(first in SEARCHES && { web_search: SEARCHES[first](mocks[0].provider.tools) }) },
        settings: thinks
          ? { providerOptions: { anthropic: { thinking: BUDGET }, bedrock: { reasoningConfig: BUDGET } } }
          : {},
        budget: { maxTurns: 4, maxToolCalls },
        compaction,
      });
      const complaints = [];
      for (const wake of wakes) {
        instructions = wake.instructions ?? instructions;
        if (wake.post !== undefined) chat.handle.verb('post', { text: wake.post });
        const { error, warnings = [] } = await chat.wake(wake.prompt);
        // A package that cannot convert a request throws before its mock sees anything, which only these would show.
        complaints.push(
          ...warnings.filter((warning) => /plain form|refused a request|fell back(?!.*HTTP 40[04])/.test(warning)),
        );
        if (error && !/HTTP 40[04]|no answer|content filter|max\w+/.test(error)) complaints.push(error);
      }
      expect([
        ...mocks.flatMap((mock) => mock.refusals()),
        ...complaints.filter((each) => !/no answer/.test(each)),
      ]).toEqual([]);
      expect(mocks[0].requests.length).toBeGreaterThan(1);
    }
    await fc.assert(fc.asyncProperty(story, play), {
      seed: SEED * PAIRS.length + index,
      numRuns: RUNS,
      endOnFailure: true,
    });
  },
);
