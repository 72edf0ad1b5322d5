import type { Schema } from 'ai';
import { z } from 'zod';
import { messageOf } from '../../workflows/protocol/text.ts';

export async function validated(schema: Schema<unknown>, value: unknown): Promise<unknown> {
  const checked = (await schema.validate?.(value)) ?? { success: true, value };
  if (checked.success) return checked.value;
  throw new Error('issues' in checked.error ? z.prettifyError(checked.error as z.ZodError) : messageOf(checked.error));
}
