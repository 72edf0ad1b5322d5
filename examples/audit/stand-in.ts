// Plays the three agents without a provider. Each reply follows from the conversation alone, so any worker can go on
// from any point. It counts files and finds marked work; judging code takes a real model.
import { scriptedModel } from 'coppice/testing';

const READERS = 4;
const MAX_FOLDERS = 40;
const MARKS = ['TODO', 'FIXME'];
const MARKS_SHOWN = 3;

interface Part {
  path: string;
  shallow?: boolean;
}
type Step = string | { toolCalls: { name: string; input: object }[] };

export const standIn = scriptedModel(({ tools, prompt, results }) => {
  if (tools.includes('task')) return coordinate(prompt, results);
  return tools.includes('writeReport') ? write(prompt, results) : examine(prompt, results);
});

function coordinate(prompt: string, [listing, ...replies]: string[]): Step {
  if (listing === undefined) return { toolCalls: [{ name: 'list', input: { shallow: true } }] };
  const folders = listing.split('\n').filter((line) => line.endsWith('/'));
  const parts: Part[] = [{ path: '.', shallow: true }, ...folders.slice(0, MAX_FOLDERS).map((path) => ({ path }))];
  const readers = Math.min(READERS, parts.length);
  if (replies.length === 0) {
    const shareOf = (reader: number): Part[] =>
      parts.filter((_, i) => Math.floor((i * readers) / parts.length) === reader);
    const tasks = Array.from({ length: readers }, (_, i) =>
      task('reader', `Examine these parts:\n${JSON.stringify(shareOf(i))}`),
    );
    return { toolCalls: tasks };
  }
  if (replies.length > readers) return replies.at(-1) ?? '';
  const partial = folders.length > MAX_FOLDERS || isCut(listing);
  const gaps = partial ? [`Only the first ${parts.length - 1} folders were examined.`] : [];
  return { toolCalls: [task('writer', [`Write the report.\n${prompt}\n`, ...replies, ...gaps].join('\n'))] };
}

function task(agent: string, prompt: string): { name: string; input: object } {
  return { name: 'task', input: { agent, prompt } };
}

function examine(prompt: string, results: string[]): Step {
  const parts = JSON.parse(prompt.slice(prompt.indexOf('\n'))) as Part[];
  const surveyOf = (part: Part) => [
    { name: 'list', input: part },
    ...MARKS.map((text) => ({ name: 'search', input: { ...part, text } })),
  ];
  if (results.length === 0) return { toolCalls: parts.flatMap(surveyOf) };

  const width = 1 + MARKS.length;
  const surveys = parts.map((part, i) => {
    const [listing = '', ...searches] = results.slice(i * width, (i + 1) * width);
    return { part, files: filesOf(listing), searches, cut: [listing, ...searches].some(isCut) };
  });
  const [largest] = surveys.flatMap(({ files }) => files).sort((a, b) => b.bytes - a.bytes);
  const reading = results[parts.length * width];
  if (largest && reading === undefined) return { toolCalls: [{ name: 'read', input: { path: largest.path } }] };

  const findings = surveys.flatMap(({ part, files, searches, cut }) => {
    // The search takes any case, and `toDouble` is no mark.
    const isMarked = new RegExp(`^.+?:\\d+: .*\\b(${MARKS.join('|')})\\b`);
    const marked = [...new Set(searches.flatMap((found) => found.split('\n')))].filter((line) => isMarked.test(line));
    const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
    const name = part.shallow ? 'The top level' : code(part.path);
    const lines = files.some((file) => file === largest) ? linesOf(reading ?? '') : undefined;
    return [
      `- ${name}: ${cut ? 'at least ' : ''}${count(files.length, 'file')}, ${count(bytes, 'byte')}, ${count(marked.length, 'line')} marked ${MARKS.join(' or ')}`,
      ...(largest && lines ? [`  - Its largest file, ${code(largest.path)}, has ${count(lines, 'line')}`] : []),
      ...marked.slice(0, MARKS_SHOWN).map((line) => `  - ${code(line.slice(0, 110))}`),
    ];
  });
  return findings.join('\n');
}

function write(prompt: string, [result]: string[]): Step {
  if (result !== undefined) return result;
  const findings = prompt.slice(prompt.indexOf('\n') + 1);
  const markdown = `# Audit report\n\n${findings}\n\nWritten by a scripted stand-in, from what the tools returned.\n`;
  return { toolCalls: [{ name: 'writeReport', input: { name: 'audit.md', markdown } }] };
}

function filesOf(listing: string): { path: string; bytes: number }[] {
  return [...listing.matchAll(/^(.+) \((\d+) bytes\)$/gm)].map(([, path = '', bytes]) => ({
    path,
    bytes: Number(bytes),
  }));
}

/** From the notice of a cut reading, or else its last line's number. */
function linesOf(reading: string): number | undefined {
  const match = /^(?:\[Cut: .* of (\d+)\]|(\d+):.*)$/.exec(reading.split('\n').at(-1) ?? '');
  return match ? Number(match[1] ?? match[2]) : undefined;
}

function isCut(result: string): boolean {
  return /^\[Cut: /m.test(result);
}

function count(number: number, noun: string): string {
  return `${number.toLocaleString('en-US')} ${noun}${number === 1 ? '' : 's'}`;
}

/** A Markdown code span that nothing in `text` can end. */
function code(text: string): string {
  const fence = '`'.repeat(1 + Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)));
  return fence.length === 1 ? `\`${text}\`` : `${fence} ${text} ${fence}`;
}
