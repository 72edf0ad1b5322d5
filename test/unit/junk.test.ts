import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { effects } from '../../workflows/core/effects.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { isOrder, isReport } from '../../workflows/protocol/message-checks.ts';
import { jsonBytes } from '../../workflows/protocol/text.ts';
import { modelUsage } from '../../workflows/protocol/usage.ts';
import { parseTreeId, parseTreeInput, UNDECODABLE } from '../../workflows/protocol/verbs.ts';
import { detailsOf } from '../../workflows/shell/details.ts';
import { LoneHandle, NOW, replyOf, RUN, specOf } from '../support/lone-handle.ts';

const RUNS = { seed: 4, numRuns: 250 };
const OPEN_REQUEST = `${RUN.slice(-12)}-1-1`;

const nested = (depth: number, open: string, close: string) =>
  JSON.parse(`${open.repeat(depth)}0${close.repeat(depth)}`);

/** Made by name, so that a failure can be printed. */
const MONSTERS: Record<string, unknown> = {
  '<long>': 'x'.repeat(LIMITS.promptBytes + 1),
  '<long when escaped>': '\u0000'.repeat(LIMITS.inboxItemBytes / 2),
  '<long and legal>': '🌳'.repeat(LIMITS.inboxItemBytes / 4),
  '<deep array>': nested(20_000, '[', ']'),
  '<deep object>': nested(20_000, '{"a":', '}'),
  '<nearly too deep>': nested(LIMITS.jsonDepth - 3, '[', ']'),
  '<wide array>': Array(5_000).fill({}),
  '<wide object>': Object.fromEntries(Array.from({ length: 2_000 }, (_, index) => [`field${index}`, index])),
  '<long name>': { ['k'.repeat(100_000)]: 1 },
  '<prototype>': JSON.parse('{"__proto__":{"polluted":true},"constructor":null,"toJSON":1,"toString":1}'),
  '<binary>': new Uint8Array(3),
};

function expand(value: unknown): unknown {
  if (typeof value === 'string') return Object.hasOwn(MONSTERS, value) ? MONSTERS[value] : value;
  if (!value || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, expand(field)]));
}

const junk = fc.oneof(
  fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }),
  fc.constantFrom(...Object.keys(MONSTERS)),
  fc.constantFrom(undefined, UNDECODABLE, '', '\ud800', '\n', '__proto__', -1, 0, 0.5, 2 ** 53, 1e308, Infinity),
);

/** Junk, or the right fields with junk in some, which gets further. */
function nearly(fields: Record<string, fc.Arbitrary<unknown>>): fc.Arbitrary<unknown> {
  const mostly = (right: fc.Arbitrary<unknown>) =>
    fc.oneof({ arbitrary: right, weight: 4 }, { arbitrary: junk, weight: 1 });
  return mostly(fc.record(Object.fromEntries(Object.entries(fields).map(([name, right]) => [name, mostly(right)]))));
}

const text = fc.string({ unit: 'binary', minLength: 1 });
const absent = fc.constant(undefined);
const key = fc.oneof(absent, fc.constantFrom('a', 'b'));
const large = fc.constantFrom(undefined, 1_000_000, Number.MAX_SAFE_INTEGER);
const budget = nearly({ maxTokens: large, maxWallMs: absent, maxConcurrent: large });
const context = nearly({ tenant: junk });

const INPUTS = {
  spawn: nearly({ agent: text, budget, context, key }),
  post: nearly({ text, from: text, channel: fc.constantFrom('timer', 'mail'), key }),
  wake: nearly({ prompt: text, key }),
  wait: nearly({ replyTo: text, turn: large, key }),
  interrupt: nearly({ key }),
  close: nearly({ force: fc.boolean(), key }),
  answer: nearly({
    id: fc.constant(OPEN_REQUEST),
    ok: fc.boolean(),
    data: nearly({ extend: budget }),
    reason: text,
    key,
  }),
};

const OUTCOMES: Record<string, unknown> = {
  define: { error: 'no such agent' },
  model: replyOf(),
  tool: { kind: 'result', ref: 'ref', bytes: 1, preview: '' },
  save: {},
  stash: null,
  onBudget: { verdict: { extend: { maxTokens: 1e9 } } },
};

function finishJobs(handle: LoneHandle): void {
  for (handle.settle(); handle.h.jobs[0]; handle.settle())
    handle.finish(handle.h.jobs[0], OUTCOMES[handle.h.jobs[0].name]);
}

function woken(budget = {}): LoneHandle {
  const handle = LoneHandle.root().spawn(specOf('peer', { budget, hooks: ['onBudget'] }));
  handle.verb('wake', { prompt: 'go' });
  handle.settle();
  return handle;
}

const SITUATIONS = {
  idle: () => LoneHandle.root().spawn(specOf('peer')),
  running: woken,
  'waiting for approval'() {
    const handle = woken();
    handle.finish(handle.jobs('model')[0], replyOf({ calls: [{ name: 'refund', preview: '' }] }));
    handle.finish(handle.jobs('tool')[0], { kind: 'suspended', question: { kind: 'approval', prompt: '?' } });
    handle.settle();
    return handle;
  },
  'waiting for budget'() {
    const handle = woken({ maxTokens: 0 });
    handle.finish(handle.jobs('onBudget')[0], { verdict: 'suspend' });
    handle.settle();
    return handle;
  },
};

function expectReadable({ h }: LoneHandle): void {
  for (const view of Object.values(VIEWS)) expect(jsonBytes(view(h, undefined as never))).toBeLessThan(1024 * 1024);
  expect(jsonBytes(h)).toBeLessThan(1024 * 1024);
}

/** Runs a turn that ends well, after more budget if it asks for that. */
function expectWorking(handle: LoneHandle): void {
  handle.verb('interrupt', {});
  finishJobs(handle);
  const woke = handle.verb('wake', { prompt: 'still there?' }, 'the last wake');
  finishJobs(handle);
  expect(woke.reply).toMatchObject({ ok: true });
  expect(VIEWS.snapshot(handle.h, undefined).lastResult).toMatchObject({ status: 'done', text: 'done' });
}

/** Each field at any depth, with the object that has it. */
function fieldsIn(value: any): [any, string][] {
  if (!value || typeof value !== 'object') return [];
  return Object.keys(value).flatMap((field) => [[value, field] as [any, string], ...fieldsIn(value[field])]);
}

describe('junk', () => {
  test.each(Object.entries(INPUTS))('at %s gets a reply and leaves a working handle', (name, input) => {
    const seen = new Set<boolean>();
    const situation = fc.constantFrom(...(Object.keys(SITUATIONS) as (keyof typeof SITUATIONS)[]));
    const property = fc.property(situation, input, (state, drawn) => {
      const handle = SITUATIONS[state]();
      const record = handle.verb(name as keyof typeof INPUTS, expand(drawn), 'update');
      const accepted = record.reply?.ok !== false;
      seen.add(accepted);
      expectReadable(handle);
      finishJobs(handle);
      expect(record.reply).toBeDefined();
      if (record.reply?.ok === false) {
        expect(record.reply.error).toMatch(/^.{10,500}$/s);
        expect(handle.h.refusals.at(-1)).toMatchObject({ verb: name, error: record.reply.error });
      }
      if (name === 'close' && accepted) expect(handle.h.state).toBe('closed');
      else expectWorking(handle);
    });
    fc.assert(property, RUNS);
    expect(seen.size).toBe(2);
    expect({}).not.toHaveProperty('polluted');
  });

  test.each(['order', 'report'] as const)('in any field of a real %s is dropped, or makes nothing throw', (type) => {
    const usage = modelUsage('model', { input: 1 });
    const stop = { limit: 'maxTokens', max: 1, owner: 'root' };
    const seen = new Set<boolean>();
    const property = fc.property(fc.nat(), fc.oneof(fc.constantFrom(null, {}, [], [null]), junk), (pick, drawn) => {
      const handle = SITUATIONS['waiting for approval']();
      const [request] = VIEWS.requests(handle.h, undefined);
      const { order } = handle.h.parent;
      handle.h.parent.digest = '';
      const [{ report }] = [...effects(handle.h)];
      const message = JSON.parse(
        JSON.stringify(
          type === 'order'
            ? {
                ...order,
                seq: 99,
                closeBy: NOW + 1,
                answers: [{ route: 1, answer: { id: request.id, ok: true, by: 'me' } }],
                leases: { tokens: { granted: 1, tight: true, answered: 0, refused: stop } },
                ceiling: { ...order.ceiling, deadline: { at: NOW + 1, stop }, paused: { maxTokens: request } },
              }
            : {
                ...report,
                usage,
                verdicts: [{ route: 1, reply: { ok: true } }],
                asks: { tokens: { id: 1, amount: 1 } },
              },
        ),
      );
      const isWellFormed = type === 'order' ? isOrder : isReport;
      expect(isWellFormed(message)).toBe(true);
      const fields = fieldsIn(message);
      const [owner, field] = fields[pick % fields.length];
      owner[field] = expand(drawn);
      seen.add(isWellFormed(message));
      if (!isWellFormed(message)) return;

      const target = type === 'order' ? handle : handle.parent;
      target.hear({ type, [type]: message } as never);
      jsonBytes([[...effects(target.h)], detailsOf(target.h), VIEWS.snapshot(target.h, undefined), target.h]);
    });
    fc.assert(property, { ...RUNS, numRuns: 600 });
    expect(seen.size).toBe(2);
  });

  test("as a tree's input is refused with a reason, or gives a tree that closes", () => {
    const seen = new Set<boolean>();
    const common = { budget, context, inboxCap: large, shutdownMs: absent };
    const input = fc.oneof(nearly(common), nearly({ ...common, agent: text, prompt: text }));
    const property = fc.property(input, (drawn) => {
      const parsed = parseTreeInput(expand(drawn));
      seen.add(parsed.ok);
      if (!parsed.ok) return void expect(parsed.error).toMatch(/^tree: .{5,400}$/s);
      const root = LoneHandle.root(parsed.value);
      finishJobs(root);
      expectReadable(root);
      root.verb('close', {});
      expect(root.h.state).toBe('closed');
    });
    fc.assert(property, RUNS);
    expect(seen.size).toBe(2);
  });

  test("as a tree's id is refused, unless Temporal can take it", () => {
    const property = fc.property(junk, (drawn) => {
      const parsed = parseTreeId(expand(drawn));
      if (parsed.ok) expect(parsed.value).toMatch(/^[^\p{Cc}\p{Cs}]{1,128}$/u);
      else expect(parsed.error).toMatch(/^tree id: /);
    });
    fc.assert(property, RUNS);
  });

  test("as a query's argument gets an answer and changes nothing", () => {
    const { h } = SITUATIONS['waiting for approval']();
    const before = JSON.stringify(h);
    const property = fc.property(nearly({ turn: large, verb: text, key: text }), (drawn) => {
      for (const view of Object.values(VIEWS)) expect(view(h, expand(drawn) as never)).toBeDefined();
    });
    fc.assert(property, RUNS);
    expect(JSON.stringify(h)).toBe(before);
  });
});
