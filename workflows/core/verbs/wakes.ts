// A wake: now or at a date, from a caller, a tool or the parent.
import { LIMITS, LONGEST_WAIT_MS } from '../../protocol/limits.ts';
import { jsonBytes, preview, type TextOrRef, whole } from '../../protocol/text.ts';
import type { Reply } from '../../protocol/types.ts';
import type { Refused, VerbInputs } from '../../protocol/verbs.ts';
import { isSingleTurn, trace } from '../record/access.ts';
import { remove } from '../record/lists.ts';
import { isWorking } from '../record/phase.ts';
import type { HandleRecord, Turn, VerbRecord } from '../record/record.ts';
import { noteRefusal } from '../record/replies.ts';
import { addContext, addOpeningContext, refuseContext } from '../turn/context.ts';
import { addItem, addOpeningPrompt, promptItem } from '../turn/inbox.ts';
import { addSteer, refuseSteer } from '../turn/steering.ts';
import { interrupt } from '../turn/stop.ts';
import { queueTurn } from '../turn/turn.ts';

type Wake = VerbInputs['wake'];

function oneTurnOnly({ id }: HandleRecord): Refused {
  return { ok: false, error: `${id} runs one turn for its parent and then closes, so it cannot be woken` };
}

function promptOf({ prompt, stored }: Wake): TextOrRef | undefined {
  if (!prompt) return undefined;
  return stored ? { text: preview(prompt), ...stored, cut: true } : whole(prompt);
}

/** The turn that will take the inbox. */
function nextTurnOf(h: HandleRecord, turn: Turn): number {
  if (turn.phase.name === 'admitting' || turn.phase.name === 'queued') {
    delete turn.isForNotices;
    return turn.number;
  }
  h.followUp = true;
  return h.counters.turn + 1;
}

/** A wake that is `due` was accepted when it was set, so a full inbox does not refuse it. */
export function wakeNow(h: HandleRecord, wake: Wake, record: VerbRecord | 'due'): Reply | null {
  const { context, ifBusy } = wake;
  const prompt = promptOf(wake);
  const { turn } = h;
  const unfit = context && refuseContext(h, context);
  if (unfit) return unfit;
  if (turn && ifBusy === 'refuse') return { ok: false, error: `${h.id} is busy with turn ${turn.number}` };
  if (turn && ifBusy === 'steer' && isWorking(turn)) {
    const steer = { text: prompt ?? whole(''), context };
    const refused = refuseSteer(h, turn, steer);
    if (!refused) addSteer(h, turn, steer);
    if (!refused || record !== 'due') return refused ?? { ok: true, turn: turn.number };
  }
  if (isSingleTurn(h) && !(ifBusy === 'steer' && turn?.phase.name === 'queued')) return oneTurnOnly(h);
  const marks = ifBusy === 'steer' ? ({ once: true } as const) : {};
  if (!turn) {
    const refused = prompt && addOpeningPrompt(h, prompt, marks);
    if (refused) return refused;
    const opened = queueTurn(h);
    if (context) addOpeningContext(h, opened, context);
    if (record !== 'due') record.wait = { until: 'admitted', turn: opened.number };
    return null;
  }
  const item = prompt ? { ...promptItem(prompt), ...marks } : undefined;
  const refused = item && addItem(h, item, record === 'due');
  if (refused) return refused;
  if (ifBusy === 'interrupt') interrupt(h);
  if (context) addContext(h, turn, context);
  return { ok: true, turn: nextTurnOf(h, turn) };
}

/** The parent's `task_send`. */
export function hearSend(h: HandleRecord, text: TextOrRef): void {
  if (h.turn && isWorking(h.turn)) return addSteer(h, h.turn, { text });
  h.inbox.push({ ...promptItem(text), once: true, ...(!h.turn && { opens: true }) });
  if (h.turn) nextTurnOf(h, h.turn);
  else queueTurn(h);
}

export function scheduleWake(h: HandleRecord, { at: date, ...wake }: Wake & { at: string }): Reply {
  const at = Date.parse(date);
  const refused = isSingleTurn(h) ? oneTurnOnly(h) : wake.context && refuseContext(h, wake.context);
  if (refused) return refused;
  if (at > h.now + LONGEST_WAIT_MS) return { ok: false, error: 'wake: at may be up to ten years from now' };
  if (h.wakes.length >= LIMITS.wakes)
    return { ok: false, error: `${h.id} has ${LIMITS.wakes} wakes set (wakes)`, limit: 'wakes' };
  if (jsonBytes([h.wakes, wake]) > LIMITS.wakeBytes) {
    const error = `the wakes that are set for ${h.id} would have over ${LIMITS.wakeBytes} bytes (wakeBytes)`;
    return { ok: false, error, limit: 'wakeBytes' };
  }
  h.wakes.splice(h.wakes.findLastIndex((earlier) => earlier.at <= at) + 1, 0, { ...wake, at });
  trace(h, `will wake at ${new Date(at).toISOString()}`);
  return { ok: true };
}

/** A wake that a busy handle has no room for stays due until there is room, or the turn has ended. */
export function fireWakes(h: HandleRecord): void {
  if (h.closing) h.wakes.length = 0;
  for (const wake of h.wakes.filter(({ at }) => at <= h.now)) {
    const reply = wakeNow(h, { ...wake, at: undefined }, 'due');
    if (reply?.ok === false && reply.limit && h.turn) continue;
    remove(h.wakes, wake);
    if (reply?.ok === false) noteRefusal(h, 'wake', reply);
  }
}

/** The turn that a due wake waited for has ended. */
export function canFireWakes(h: HandleRecord): boolean {
  return !h.turn && (h.wakes[0]?.at ?? Infinity) <= h.now;
}
