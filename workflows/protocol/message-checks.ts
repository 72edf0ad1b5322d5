// Anyone can send the signals that parent and child use, and a throw on a malformed one would stick the workflow.
// Unknown fields pass, since a later engine may have sent them. The bundle freezes exports, so these are functions.
import { z } from 'zod';
import type { Order, Report } from './messages.ts';

const [number, text, flag] = [z.number(), z.string(), z.boolean()];
/** What a Date can hold. */
const time = number.min(0).max(8e15);
const mapOf = (value: z.ZodType): z.ZodType => z.record(text, value.optional());
const stop = z.object({ limit: text, max: number, owner: text, description: text.optional() });
const ending = z.object({ status: text, error: text.optional(), stop: stop.optional() });
const textOrRef = z.object({ text, bytes: number });

const request = z.object({
  id: text,
  handle: text,
  kind: text,
  prompt: text,
  tool: z.object({ name: text }).optional(),
  url: text.optional(),
  expiresAt: z.iso.datetime().optional(),
  stored: z.object({ ref: text, preview: text }).optional(),
});

const order = z.object({
  seq: number,
  confirmed: number,
  slot: number,
  leases: mapOf(
    z.object({
      granted: number,
      tight: flag,
      answered: number,
      refused: stop.optional(),
      cut: z.object({ to: number, stop: stop.optional() }).optional(),
    }),
  ),
  ceiling: z.object({
    spent: mapOf(stop),
    tokensLeft: number.nullable(),
    nanoUsdLeft: number.optional(),
    deadline: z.object({ at: time, stop, until: time.optional() }).nullable(),
    holdAt: time.nullable(),
    paused: z.record(text, request),
  }),
  answers: z.array(z.object({ route: number, answer: z.object({ id: text, ok: flag, by: text.optional() }) })),
  interrupts: number,
  dropsWakes: number.optional(),
  sends: z.array(z.object({ id: number, text: textOrRef, interrupts: number })).optional(),
  heardTurn: number.optional(),
  resends: number,
  abort: ending.optional(),
  closeBy: time.optional(),
});

const money = { nanoUsd: number.optional(), priced: number.optional() };
const modelUsage = z.object({
  ...money,
  input: number,
  cacheRead: number,
  cacheWrite: number,
  output: number,
  estimated: number,
});

const outcome = ending.extend({
  handle: text,
  text: textOrRef,
  output: textOrRef.optional(),
  pending: request.optional(),
  turns: number,
  usd: number.optional(),
  warnings: z.array(text).optional(),
});

const report = z.object({
  from: text,
  seq: number,
  confirm: number,
  slot: number.nullable(),
  busy: flag,
  parked: flag,
  pausedOn: z.array(text).optional(),
  usage: z.object({ tokens: number, toolCalls: number, ...money, byModel: z.record(text, modelUsage) }),
  returned: mapOf(number),
  asks: mapOf(z.object({ id: number, amount: number, least: number.optional() })),
  requests: z.array(z.object({ request, passed: flag })),
  moreRequests: flag,
  verdicts: z.array(
    z.object({
      route: number,
      reply: z.union([z.object({ ok: z.literal(true) }), z.object({ ok: z.literal(false), error: text })]),
    }),
  ),
  interrupts: number,
  outcome: outcome.optional(),
  stay: z.object({ outcomes: z.array(outcome.extend({ turn: number })), heardSend: number, inTurn: flag }).optional(),
  closed: flag,
});

export function isOrder(message: unknown): message is Order {
  return order.safeParse(message).success;
}

export function isReport(message: unknown): message is Report {
  return report.safeParse(message).success;
}
