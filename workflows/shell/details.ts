// What the Temporal Web UI shows. It renders Markdown, so text from users, models and tools goes in code spans.
// The sizes here keep a summary within Temporal's 200 bytes and the details within its 20,000.
import { ceilingOf, lastDeadline } from '../core/budget/limits.ts';
import { leftForLife } from '../core/budget/pools.ts';
import { allCalls, callAt } from '../core/record/calls.ts';
import type { Call, Child, HandleRecord, InboxEntry, Job, Phase } from '../core/record/record.ts';
import { hasUnlistedRequests, openRequests } from '../core/requests/requests.ts';
import type { HandleInput, WireRequest } from '../protocol/messages.ts';
import { formatUsd, toUsd } from '../protocol/money.ts';
import { jsonBytes } from '../protocol/text.ts';
import type { Refusal } from '../protocol/types.ts';
import { usdOf } from '../protocol/usage.ts';
import { code, name } from './markdown.ts';

const SHOWN = { requests: 4, calls: 8, children: 12, inbox: 5, refusals: 3, warnings: 2 };
const CUT_SHORT = ' **Cut short:** `coppice requests` shows all of it.';

/** A call at any other stage is over, or shows as a request or a child. */
const STAGES: Partial<Record<Call['stage'], string>> = {
  unadmitted: 'waits for budget',
  ready: 'starting',
  running: 'running',
  queued: 'queued',
  waiting: 'waits for news',
};

const PHASES: Record<Phase['name'], string> = {
  admitting: 'is queued for a slot',
  queued: 'is queued for a slot',
  modelDue: 'waits for budget',
  modelRunning: 'is calling the model',
  calls: 'waits for its calls',
  awaiting: 'waits for its background calls',
  stopping: 'is ending',
  saving: 'is ending',
};

// A summary is measured as JSON, where a quote or a backslash takes two bytes.
function summary(label: string, text?: string): string {
  const start = name(label, 64);
  for (let room = 128; text; room -= 16) {
    const whole = `${start} ${code(text, room)}`;
    if (jsonBytes(whole) <= 200 || room <= 32) return whole;
  }
  return start;
}

export function childSummary({ agent, task }: HandleInput): string {
  return summary(agent.name, task?.prompt.text);
}

export function jobSummary(h: HandleRecord, job: Job): string {
  if (job.name === 'model') {
    const fallback = job.input.attempt.model;
    return fallback > 0 ? `fallback model ${fallback}` : summary(h.agent?.model ?? 'model');
  }
  const call = job.name === 'tool' && job.owner ? callAt(h, job.owner.id) : undefined;
  return call ? summary(call.name, call.preview) : job.name;
}

const count = (number: number): string => String(number).replace(/\B(?=(\d{3})+$)/g, ',');
const tokensAndCost = (tokens: number, usd?: number): string =>
  `${count(tokens)} tokens${usd ? `, ${formatUsd(usd)}` : ''}`;
const time = (at: number | string): string => `${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
const json = (value: unknown, maxBytes: number): string => code(JSON.stringify(value) ?? 'null', maxBytes, CUT_SHORT);

type Line = string | false | null | undefined;

/** Every line must start with words of ours: a code span at the start of one could open a block. */
function section(title: string, lines: Line[]): string[] {
  const items = lines.flatMap((line) => (line ? [`- ${line}`] : []));
  return items.length > 0 ? [`### ${title}\n\n${items.join('\n')}`] : [];
}

function firstOf<T>(items: T[], most: number, lineOf: (item: T) => string): Line[] {
  return [...items.slice(0, most).map(lineOf), items.length > most && `and ${count(items.length - most)} more`];
}

function activityOf({ turn, closing, state }: HandleRecord): Line {
  if (state === 'closed') return null;
  if (closing) return 'Closing';
  if (!turn) return null;
  const now = (what: string): string => `**Turn ${turn.number}** ${what}`;
  if (turn.pending) return now('waits for an answer');
  const { phase } = turn;
  const isRetry = phase.name === 'modelDue' && phase.notBefore > 0;
  return now(isRetry ? `retries the model at ${time(phase.notBefore)}` : PHASES[phase.name]);
}

function overview(h: HandleRecord): string[] {
  const { tokensLeft, nanoUsdLeft = null } = ceilingOf(h);
  const endsAt = lastDeadline(h)?.at ?? h.deadlineAt;
  const spend = (used: number, left: number | null, shown = count): string =>
    `${shown(used)} used${left === null ? '' : `, ${shown(left)} left`}`;
  const showsCost = nanoUsdLeft !== null || !!usdOf(h.usage);
  return section(`${code(h.id, 280)} is ${h.state}`, [
    activityOf(h),
    showsCost && `**Cost** ${spend(h.usage.nanoUsd, nanoUsdLeft, (nanoUsd) => formatUsd(toUsd(nanoUsd)))}`,
    `**Tokens** ${spend(h.usage.tokens, tokensLeft)}`,
    `**Tool calls** ${spend(h.usage.toolCalls, leftForLife(h, 'toolCalls'))}`,
    endsAt !== null && `**Deadline** ${time(endsAt)}`,
    h.wakes[0] && `**Next wake** ${time(h.wakes[0].at)}`,
    h.commissions.queued.length > 0 && `**Queued tasks** ${count(h.commissions.queued.length)}`,
    h.storeFault && `**Store** ${code(h.storeFault, 400)}`,
    h.turn?.text.text && `**Said so far** ${code(h.turn.text.text, 300)}`,
  ]);
}

function requestSection({ id, handle, kind, prompt, tool, url, data, expiresAt, stored }: WireRequest): string[] {
  return section(`Request: ${name(kind, 64)}`, [
    `**From** ${code(handle, 280)}`,
    `**Asks** ${code(prompt, 500, CUT_SHORT)}`,
    stored
      ? `**Call** ${code(stored.preview, 300)}${CUT_SHORT}`
      : tool && `**Call** ${name(tool.name, 64)} ${json(tool.input, 1000)}`,
    url && `**URL** ${code(url, 300, CUT_SHORT)}`,
    data !== undefined && `**Data** ${json(data, 300)}`,
    expiresAt && `**Expires** ${time(expiresAt)}`,
    `Send the signal \`answer\` with one of these${kind === 'approval' || kind === 'budget' ? '' : ', and any reply as `"data"`'}:`,
    `**Accept** \`${JSON.stringify({ id, ok: true })}\``,
    `**Decline** \`${JSON.stringify({ id, ok: false })}\``,
  ]);
}

function requestSections(h: HandleRecord): string[] {
  const open = openRequests(h);
  const more = open.length > SHOWN.requests || h.children.some(hasUnlistedRequests);
  return [
    ...open.slice(0, SHOWN.requests).flatMap(({ request }) => requestSection(request)),
    ...section('More requests', [more && 'See them all with `coppice requests`.']),
  ];
}

function callLine(call: Call): string {
  const task = 'task' in call && call.task ? `${call.task.agent}: ${call.task.prompt.text}` : call.preview;
  return `**${STAGES[call.stage]}${call.away ? ' in the background' : ''}** ${name(call.name, 64)} ${code(task, 140)}`;
}

function childLine({ agent, number, stage, parked, busy, slot, usage }: Child): string {
  const live = parked ? 'suspended' : slot.wanted !== null && slot.wanted !== slot.granted ? 'queued' : 'running';
  const state =
    stage === 'live' ? (busy ? live : 'idle') : stage === 'closed' || stage === 'salvage' ? 'closed' : 'starting';
  return `**${state}** \`${agent}.${number}\`, ${tokensAndCost(usage.tokens, usdOf(usage))}`;
}

function itemLine({ from, channel, text, count: times }: InboxEntry): string {
  return `From ${name(from, 48)} on ${name(channel, 48)}${times ? `, ${times} times` : ''}: ${code(text.text, 160)}`;
}

function refusalLine({ verb, error, at }: Refusal): string {
  return `**${verb}** at ${time(at)}: ${code(error, 240)}`;
}

function resultSection(h: HandleRecord): string[] {
  const last = h.results.at(-1)?.outcome;
  if (!last) return [];
  return section('Last result', [
    `**Turn ${last.turn}** ${last.status}, ${tokensAndCost(last.totalTokens, last.usd)}`,
    last.error && `**Why** ${code(last.error, 300)}`,
    ...firstOf(last.warnings ?? [], SHOWN.warnings, (warning) => `**Warning** ${code(warning, 300)}`),
    last.text.text && `**Text** ${code(last.text.text, 500)}`,
  ]);
}

export function detailsOf(h: HandleRecord): string {
  const openCalls = allCalls(h).flatMap(([, call]) => (call.stage in STAGES ? call : []));
  const closed = h.closedChildren.length;
  return [
    ...overview(h),
    ...requestSections(h),
    ...section('Open calls', firstOf(openCalls, SHOWN.calls, callLine)),
    ...section('Children', [
      ...firstOf(h.children, SHOWN.children, childLine),
      closed > 0 && `${count(closed)} closed`,
    ]),
    ...section(`Inbox (${h.inbox.length} of ${h.inboxCap})`, firstOf(h.inbox, SHOWN.inbox, itemLine)),
    ...resultSection(h),
    ...section('Refused verbs', h.refusals.slice(-SHOWN.refusals).map(refusalLine)),
  ].join('\n\n');
}
