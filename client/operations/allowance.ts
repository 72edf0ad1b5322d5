// Reads what an allowance has used, from the store alone.
import type { Amounts } from '../../store/allowances.ts';
import type { Store } from '../../store/store.ts';
import { toUsd } from '../../workflows/protocol/money.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import { CoppiceError, refusal } from '../errors.ts';

interface Spend {
  usd: number;
  tokens: number;
  requests: number;
}

/** What all trees have used of an allowance in its present period. */
export interface AllowanceUsage extends Spend {
  /** An ISO 8601 time: the period's start, or the first call if there is no period. Null for an id that was never used. */
  since: string | null;
  /** What calls in flight have set aside besides. Absent if there are none. */
  reserved?: Spend;
}

const spendOf = ({ nanoUsd, tokens, requests }: Amounts): Spend => ({ usd: toUsd(nanoUsd), tokens, requests });

export async function readAllowance(store: Store, id: string): Promise<AllowanceUsage> {
  if (typeof id !== 'string' || !id) throw refusal({ error: "allowance: expected an allowance's id, as text" });
  const standing = await store.allowances.read(id, Date.now()).catch((cause: unknown) => {
    throw new CoppiceError('failed', `Cannot read the allowance from the store: ${messageOf(cause)}`, { cause });
  });
  if (!standing) return { usd: 0, tokens: 0, requests: 0, since: null };
  const { used, held, since } = standing;
  const usage = { ...spendOf(used), since: new Date(since).toISOString() };
  return Object.values(held).some(Boolean) ? { ...usage, reserved: spendOf(held) } : usage;
}
