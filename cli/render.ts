// How trees, requests and results read. Nothing here does I/O.
import { stripVTControlCharacters } from 'node:util';
import type { ModelMessage } from 'ai';
import type { AllowanceUsage } from '../client/index.ts';
import { formatUsd } from '../workflows/protocol/money.ts';
import { ROOT, workflowIdOf } from '../workflows/protocol/names.ts';
import type { Answer, Request, Result, Snapshot } from '../workflows/protocol/types.ts';
import { count, exact, json, oneLine, quoted, safe, type Paint, type Style } from './text.ts';

const STYLES: Record<string, Style> = {
  running: 'cyan',
  suspended: 'yellow',
  pending: 'yellow',
  done: 'green',
  incomplete: 'red',
  error: 'red',
};

const NAMES_SHOWN = 3;

export function paintStatus(paint: Paint, status: string): string {
  return paint(STYLES[status] ?? 'dim', status);
}

function workerText({ taskQueue, tool }: NonNullable<Snapshot['waitingFor']>): string {
  return oneLine(`a worker on the task queue ${taskQueue} to run ${tool}`);
}

function tasksText({ running, queued }: NonNullable<Snapshot['tasks']>): string {
  return `${count(running, 'task')} running, ${queued.toLocaleString('en-US')} queued`;
}

/** What a handle has under way or ahead of it, besides a turn. */
export function workText({ background, tasks, wakes }: Pick<Snapshot, 'background' | 'tasks' | 'wakes'>): string {
  const more = (background?.length ?? 0) - NAMES_SHOWN;
  return [
    ...(background
      ? [
          `in the background: ${oneLine(background.slice(0, NAMES_SHOWN).join(', '))}${more > 0 ? ` and ${more} more` : ''}`,
        ]
      : []),
    ...(tasks ? [tasksText(tasks)] : []),
    ...(wakes?.[0] ? [`wakes at ${wakes[0].at}`] : []),
  ].join('; ');
}

/** The state, with how the last turn ended if the handle is at rest. */
export function statusOf(paint: Paint, { state, lastResult, waitingFor }: Snapshot): string {
  if (waitingFor) return `${paintStatus(paint, state)}, waits for ${workerText(waitingFor)}`;
  const ended = lastResult && (state === 'idle' || state === 'closed') && lastResult.status !== state;
  if (!ended) return paintStatus(paint, state);
  return `${paintStatus(paint, state)}, ${paintStatus(paint, lastResult.status)}${lastResult.limit ? ` (${lastResult.limit})` : ''}`;
}

/** Nothing if the dollars are not known. */
export const andDollars = (usd: number | undefined): string => (usd === undefined ? '' : `, ${formatUsd(usd)}`);

function spendOf({ state, usageTotal, poolTokens, usdTotal, poolUsd, toolCallsTotal }: Snapshot): string {
  const hasUsdLeft = usdTotal !== undefined && poolUsd !== undefined && state !== 'closed';
  const dollars = andDollars(usdTotal) + (hasUsdLeft ? ` (${formatUsd(Math.max(0, poolUsd))} left)` : '');
  const left = poolTokens === null || state === 'closed' ? '' : ` (${poolTokens.toLocaleString('en-US')} left)`;
  return `${count(usageTotal, 'token')}${left}${dollars}, ${count(toolCallsTotal, 'tool call')}`;
}

export function treeLines(paint: Paint, tree: string, snapshots: Snapshot[]): string[] {
  const byId = new Map(snapshots.map((snapshot) => [snapshot.id, snapshot]));
  const rows: [label: string, snapshot: Snapshot][] = [];
  const visit = (snapshot: Snapshot, branch: string, indent: string): void => {
    rows.push([branch + (snapshot.id === ROOT ? oneLine(tree) : snapshot.id.split('/').at(-1)), snapshot]);
    const children = snapshot.children.flatMap(({ id }) => byId.get(id) ?? []);
    for (const child of children) {
      const isLast = child === children.at(-1);
      visit(child, indent + (isLast ? '└─ ' : '├─ '), indent + (isLast ? '   ' : '│  '));
    }
  };
  const root = byId.get(ROOT);
  if (root) visit(root, '', '');
  return table(
    rows.map(([label, snapshot]) => [
      label,
      // The root calls no model, so its being idle says nothing about the tree.
      snapshot.id === ROOT && snapshot.state === 'idle' ? paint('dim', 'open') : statusOf(paint, snapshot),
      paint('dim', spendOf(snapshot)),
      workText(snapshot),
    ]),
  );
}

export function table(rows: string[][]): string[] {
  const widthOf = (cell: string): number => stripVTControlCharacters(cell).length;
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, widthOf(cell))));
  const pad = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell));
  return rows.map((row) => row.map(pad).join('  ').trimEnd());
}

/** Whole, as JSON, but for a field with lines of text, which reads better as those lines. */
function inputLines(input: unknown): string[] {
  const isRecord = typeof input === 'object' && input !== null && !Array.isArray(input);
  if (!isRecord || Object.keys(input).length === 0) return [`  ${json(input)}`];
  return Object.entries(input).map(([field, value]: [string, unknown]) => {
    const name = /^\w+$/.test(field) ? field : json(field);
    const hasLines = typeof value === 'string' && value.includes('\n');
    return hasLines ? `  ${name}:\n${quoted(exact(value))}` : `  ${name}: ${json(value)}`;
  });
}

export function requestText(paint: Paint, request: Request): string {
  const { id, tree, handle, kind, prompt, tool, url, data, expiresAt } = request;
  return [
    paint('yellow', oneLine(`Request ${id} (${kind}) from ${workflowIdOf(tree, handle)}`)),
    quoted(exact(prompt)),
    ...(tool ? [`The tool ${paint('bold', oneLine(tool.name))} will run with:`, ...inputLines(tool.input)] : []),
    ...(url ? [`Link: ${oneLine(exact(url))}`] : []),
    ...(data === undefined ? [] : [`Data: ${json(data)}`]),
    ...(expiresAt ? [`Expires: ${expiresAt}`] : []),
  ].join('\n');
}

export function resultText({ text, output }: Result): string {
  return output === undefined || output === text ? safe(text) : json(output, 2);
}

export function resultSummary(paint: Paint, { status, error, turns, totalTokens, usd }: Result): string {
  const spend = paint('dim', `(${count(turns, 'model call')}, ${count(totalTokens, 'token')}${andDollars(usd)})`);
  return `${paintStatus(paint, status)}${error ? `: ${oneLine(error)}` : ''} ${spend}`;
}

export function answerText({ data }: Answer): string {
  return data === undefined ? '' : typeof data === 'string' ? safe(data) : json(data, 2);
}

export function answerSummary(paint: Paint, { ok, by, reason }: Answer): string {
  const verdict = ok ? paint('green', 'accepted') : paint('red', 'declined');
  return `${verdict}${by ? ` by ${oneLine(by)}` : ''}${reason ? `: ${oneLine(reason)}` : ''}`;
}

export function warningLines(paint: Paint, { warnings = [] }: Result): string[] {
  return warnings.map((warning) => `${paint('yellow', 'warning')}: ${oneLine(warning)}`);
}

function childText(tree: string, { id, usageTotal, usdTotal }: Snapshot['children'][number]): string {
  const spend = usageTotal === undefined ? '' : `: ${count(usageTotal, 'token')}${andDollars(usdTotal)}`;
  return oneLine(workflowIdOf(tree, id)) + spend;
}

export function allowanceText(id: string, { since, reserved, ...used }: AllowanceUsage): string {
  const spend = ({ usd, tokens, requests }: typeof used): string =>
    `${formatUsd(usd)}, ${count(tokens, 'token')}, ${count(requests, 'request')}`;
  return table([
    ['Allowance', oneLine(id)],
    ['Used', spend(used)],
    ...(reserved ? [['Reserved', spend(reserved)]] : []),
    ['Since', since ?? 'never used'],
  ]).join('\n');
}

export function snapshotText(paint: Paint, tree: string, snapshot: Snapshot): string {
  const { id, def, inbox, children, usageByModel, refusals, lastResult, pendingReq } = snapshot;
  const { background = [], wakes = [], tasks, waitingFor } = snapshot;
  const usdByModel = new Map(Object.entries(snapshot.usdByModel ?? {}));
  const rows = [
    ['Handle', oneLine(workflowIdOf(tree, id))],
    ...(def ? [['Agent', def]] : []),
    ['State', paintStatus(paint, snapshot.state)],
    ...(waitingFor ? [['Waits for', workerText(waitingFor)]] : []),
    ['Spent', `${spendOf(snapshot)}, ${count(snapshot.turnsTotal, 'model call')} of its own`],
    ...Object.entries(usageByModel).map(([model, { input, cacheRead, cacheWrite, output, estimated }]) => [
      'Model',
      `${oneLine(model)}: ${input} input, ${cacheRead} cache read, ${cacheWrite} cache write, ${output} output${estimated ? ` (${estimated} estimated)` : ''}${andDollars(usdByModel.get(model))}`,
    ]),
    ...children.map((child) => ['Child', childText(tree, child)]),
    ...background.map((name) => ['Background', oneLine(name)]),
    ...(tasks ? [['Tasks', tasksText(tasks)]] : []),
    ...wakes.map(({ at, prompt }) => ['Wake', prompt ? `${at}: ${oneLine(prompt)}` : at]),
    ...inbox.map(({ from, channel, text }) => ['Inbox', oneLine(`${from} on ${channel}: ${text}`)]),
    ...refusals.map(({ at, verb, error }) => ['Refused', oneLine(`${verb} at ${at}: ${error}`)]),
    ...(lastResult ? [[`Turn ${lastResult.turn}`, resultSummary(paint, lastResult)]] : []),
  ];
  return [
    ...table(rows),
    ...(lastResult ? warningLines(paint, lastResult) : []),
    ...(lastResult && resultText(lastResult) ? [quoted(resultText(lastResult))] : []),
    ...(pendingReq ? [requestText(paint, pendingReq)] : []),
  ].join('\n');
}

type Part = Exclude<ModelMessage['content'], string>[number];

function partText(paint: Paint, part: Part): string {
  switch (part.type) {
    case 'text':
      return quoted(safe(part.text));
    case 'reasoning':
      return paint('dim', `  reasoning\n${quoted(safe(part.text))}`);
    case 'tool-call':
      return `  calls ${oneLine(part.toolName)} ${json(part.input)}`;
    case 'tool-result': {
      const { output } = part;
      const value: unknown = 'value' in output ? output.value : output;
      const verb = output.type.startsWith('error') ? 'failed' : 'returned';
      return `  ${oneLine(part.toolName)} ${verb}\n${quoted(typeof value === 'string' ? safe(value) : json(value))}`;
    }
    default:
      return `  (${part.type})`;
  }
}

export function transcriptText(paint: Paint, messages: ModelMessage[], ids: string[] = []): string {
  const lines = messages.flatMap(({ role, content }, index) => {
    const id = ids[index] ? ` ${paint('dim', oneLine(ids[index]))}` : '';
    const parts: Part[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
    return [paint('bold', role) + id, ...parts.map((part) => partText(paint, part))];
  });
  return lines.join('\n');
}
