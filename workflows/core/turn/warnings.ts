import { INLINE, WINDOWS } from '../../protocol/limits.ts';
import { preview } from '../../protocol/text.ts';
import { trace } from '../record/access.ts';
import type { HandleRecord, Turn } from '../record/record.ts';

const MORE = "There were more warnings, which the worker's log has.";

/** Each model call repeats what still holds of its request, so a warning is noted once in a turn. */
export function warn(h: HandleRecord, turn: Turn, given: string[] = []): void {
  for (const text of given) {
    const warnings = (turn.warnings ??= []);
    const warning = preview(text, INLINE.warningBytes);
    if (warnings.includes(warning) || warnings.length === WINDOWS.warnings) continue;
    warnings.push(warnings.length === WINDOWS.warnings - 1 ? MORE : warning);
    trace(h, `warning: ${warnings.at(-1)}`);
  }
}
