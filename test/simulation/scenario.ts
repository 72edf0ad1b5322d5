// What fast-check draws and shrinks: the agents, the tree's input, what callers do and how badly the world behaves.
import fc from 'fast-check';

const upTo = (max: number, min = 0) => fc.integer({ min, max });
const oneIn = <T>(times: number, value: fc.Arbitrary<T>) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: times - 1 }, { arbitrary: value, weight: 1 });

const tokens = fc.oneof(upTo(3_000), upTo(8_000, 2_000), upTo(20_000, 2_000), upTo(90_000));
/** A token costs about a millionth of a dollar. */
const dollars = tokens.map((count) => count / 1e6);
const given = (limits: object) => Object.fromEntries(Object.entries(limits).filter(([, max]) => max !== undefined));

const perTurn = fc
  .record({ maxUsd: oneIn(2, dollars), maxTokens: oneIn(2, tokens), maxToolCalls: oneIn(3, upTo(10)) })
  .map(given);

const budget = (rarity: number) =>
  fc
    .record({
      maxUsd: oneIn(rarity * 2, dollars),
      maxTokens: oneIn(rarity, tokens),
      maxToolCalls: oneIn(rarity + 2, upTo(25)),
      maxWallMs: oneIn(rarity * 4, upTo(20_000)),
      maxConcurrent: oneIn(3, upTo(3, 1)),
      maxTurns: oneIn(6, upTo(4, 1)),
      maxChildren: oneIn(12, upTo(4)),
      maxDepth: oneIn(12, upTo(4, 1)),
      perTurn: oneIn(8, perTurn),
      reserve: oneIn(6, fc.constantFrom(0.1, 0.3)),
      whenSpent: oneIn(8, fc.constant('suspend')),
    })
    .map(given);

const agent = fc.record({
  budget: budget(3),
  hooks: fc.subarray(['onSpawn', 'onClose', 'onBudget', 'waitFor'] as const),
  baseBytes: upTo(200),
  outputCap: upTo(400, 1),
  /** Billionths of a dollar for a token. Its handle is not told of the dearest. */
  rate: fc.constantFrom(300, 1_000, 9_000),
  fanOut: upTo(5, 1),
  delegates: fc.constantFrom(0.2, 0.5, 0.9),
  suspends: fc.constantFrom(0, 0.1, 0.5),
});

const weighted = (weights: Record<string, number>) =>
  fc.constantFrom(...Object.entries(weights).flatMap(([kind, weight]) => Array<string>(weight).fill(kind)));

const move = fc.record({
  kind: weighted({
    wake: 16,
    spawn: 8,
    answer: 8,
    post: 4,
    wait: 4,
    interrupt: 4,
    extend: 4,
    task: 6,
    ask: 1,
    close: 2,
    terminate: 2,
    cancel: 1,
  }),
  afterMs: fc.oneof(upTo(20), upTo(500), upTo(4_000)),
  /** Picks among the handles or requests that exist by then. */
  target: upTo(60),
  /** A signal has no key, so nobody hears its reply. */
  signal: fc.constantFrom(false, false, false, true),
});

export const scenario = fc.record({
  /** Seeds every choice that is made while the tree runs. */
  dice: fc.noShrink(upTo(2 ** 31 - 1)),
  agents: fc.array(agent, { minLength: 1, maxLength: 3 }),
  budget: budget(2),
  oneShot: fc.constantFrom(false, false, true),
  shutdownMs: fc.constantFrom(0, 300, 10_000),
  inboxCap: upTo(4, 1),
  /** Agents that are spawned and woken at the start. */
  starters: upTo(4, 1),
  moves: fc.array(move, { maxLength: 16, size: 'max' }),
  /** How many tool calls the models make in all, which keeps a tree finite. */
  appetite: upTo(50),
  /** The odds that a call is in the background, and that a wake is not a plain one. */
  teamwork: fc.constantFrom(0, 0.2, 0.6),
  delayMs: fc.constantFrom(1, 30, 600),
  repeats: fc.constantFrom(0, 0.2),
  losses: fc.constantFrom(0, 0, 0.05),
  failures: fc.constantFrom(0, 0.03, 0.15),
  continues: fc.constantFrom(0, 0.03, 0.3),
  /** The odds that a handle starts on a released engine. */
  released: fc.constantFrom(0, 0, 0, 0.5, 1),
});

export type Scenario = typeof scenario extends fc.Arbitrary<infer Value> ? Value : never;
export type Move = Scenario['moves'][number];
