// The agent that the customer talks to, its two sub-agents and their tools.
import { agent, tool } from 'coppice';
import { model } from './model.ts';
import { OrderId, orderOf, ORDERS, Refund } from './orders.ts';

const NO_ORDER = 'There is no such order.';
const settings = { maxOutputTokens: 2000 };

const findOrder = tool({
  description: 'Say what is in an order, and when it was packed',
  inputSchema: OrderId,
  execute({ order }) {
    const found = orderOf(order);
    return found ? `Order ${order} is a ${found.item}, packed on ${found.packed}.` : NO_ORDER;
  },
});

const trackParcel = tool({
  description: "Say where an order's parcel is",
  inputSchema: OrderId,
  execute({ order }) {
    const found = orderOf(order);
    return found ? `The parcel is marked as ${found.parcel}.` : NO_ORDER;
  },
});

const refund = tool({
  description: 'Refund all or part of an order. The customer is asked to confirm, and may change the amount.',
  inputSchema: Refund,
  needsApproval: true,
  // A real shop would check what it has refunded already, and give its payment provider `ctx.idempotencyKey`.
  execute: ({ order, usd }) => `Refunded $${usd.toFixed(2)} for order ${order}.`,
});

const warehouse = agent('warehouse', {
  does: 'knows what is in an order, and when it was packed',
  instructions: 'Look the order up, and answer in one sentence.',
  model,
  settings,
  tools: { findOrder },
});

const courier = agent('courier', {
  does: "knows where an order's parcel is",
  instructions: 'Track the parcel, and answer in one sentence.',
  model,
  settings,
  tools: { trackParcel },
});

export const support = agent('support', {
  does: "answers a shop's customers",
  instructions: [
    'You answer the customers of Fern & Kettle, a small tea shop. Be brief and kind. Write plain text, without Markdown.',
    `This customer's orders: ${ORDERS.map(({ id, item, usd }) => `${id} (${item}, $${usd})`).join(', ')}.`,
  ].join('\n'),
  model,
  settings,
  tools: { refund },
  team: [warehouse, courier],
});
