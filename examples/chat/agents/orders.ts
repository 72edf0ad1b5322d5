// The shop's made-up records. Every visitor has these same orders.
import { z } from 'zod';

export const ORDERS = [
  { id: '1042', item: 'cast-iron teapot', usd: 64, packed: 'Monday', parcel: 'out for delivery, due by 6 pm today' },
  { id: '1017', item: 'set of four stoneware cups', usd: 48, packed: 'the 3rd', parcel: 'delivered on the 5th' },
];

export const orderOf = (id: string) => ORDERS.find((order) => order.id === id);

/** The refund tool's own words, in a result that can also say that the amount was changed. */
export const receiptIn = (result: unknown) => /Refunded \$[\d.]+ for order \d+\./.exec(String(result))?.[0];

export const OrderId = z.object({ order: z.string().describe('The number of the order, such as 1042') });

export const Refund = OrderId.extend({ usd: z.number().min(0.01).describe('The amount in dollars') }).refine(
  ({ order, usd }) => usd <= (orderOf(order)?.usd ?? 0),
  'A refund needs an order that exists, and can be at most what was paid for it.',
);
export type Refund = z.infer<typeof Refund>;
