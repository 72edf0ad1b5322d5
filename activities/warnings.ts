import { log } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { Scope } from '../workflows/protocol/jobs.ts';
import { INLINE, WINDOWS } from '../workflows/protocol/limits.ts';
import { preview } from '../workflows/protocol/text.ts';

/** Each model call repeats what still holds of its request, and the log need not. */
const logged = new LRUCache<string, true>({ max: 10_000, ttl: 600_000 });

/** Logs the warnings, and gives them as an outcome's field. */
export function reported({ tree, run, handle, agent }: Scope, all: string[]): { warnings?: string[] } {
  if (all.length === 0) return {};
  const warnings = [...new Set(all.map((warning) => preview(warning, INLINE.warningBytes)))];
  for (const warning of warnings) {
    const key = `${run} ${handle} ${warning}`;
    if (logged.has(key)) continue;
    logged.set(key, true);
    log.warn(warning, { tree, handle, agent });
  }
  return { warnings: warnings.slice(0, WINDOWS.warnings) };
}
