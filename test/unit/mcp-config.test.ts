import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, expect, test } from '@jest/globals';
import { readMcpOption } from '../../activities/mcp/config.ts';

const SECRET = 'open-sesame';
const url = 'https://example.test/mcp';
const folder = mkdtempSync(join(tmpdir(), 'coppice-mcp-'));
mkdirSync(join(folder, '.vscode'));
process.env.COPPICE_TEST_TOKEN = SECRET;
afterAll(() => rmSync(folder, { recursive: true }));

function saved(content) {
  const file = join(folder, '.vscode', 'mcp.json');
  writeFileSync(file, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return file;
}
const withServer = (s) => ({ mcpServers: { s } });

function failureOf(option, how?) {
  try {
    return readMcpOption(option, how);
  } catch (error) {
    expect(inspect(error)).not.toContain(SECRET);
    return error.message;
  }
}

test('reads a file with a BOM, CRLF, comments, trailing commas and variables', () => {
  writeFileSync(join(folder, '.env'), 'FROM_FILE=yes\nPORT=1');
  const text = `\ufeff{ // mine
    "inputs": [],
    "servers": { "s": {
      "type": "stdio", "command": "run", "args": ["\${workspaceFolder}/a", 8,], "envFile": ".env",
      "env": { "A": "\${COPPICE_TEST_TOKEN}", "B": "\${env:COPPICE_TEST_TOKEN}", "C": "\${COPPICE_UNSET:-c}", "PORT": 80 },
      "autoApprove": [], "timeout": 60, "description": "x", /* done */
    }, },
  }`;
  const env = { A: SECRET, B: SECRET, C: 'c', PORT: '80', FROM_FILE: 'yes' };
  expect(readMcpOption(saved(text.replaceAll('\n', '\r\n')))).toEqual([
    { name: 's', endpoint: { command: 'run', args: [`${folder}/a`, '8'], env } },
  ]);
});

test("follows other hosts' spellings and restrictions", () => {
  const mcpServers = {
    a: { serverUrl: url, disabledTools: ['drop'], disabled: false },
    b: { httpUrl: url, includeTools: ['get'] },
    c: { type: 'streamableHttp', url, tools: ['*'], args: [], env: {} },
    d: { command: '${COPPICE_UNSET}', disabled: true },
  };
  const endpoint = { url, headers: {} };
  expect(readMcpOption(saved({ mcpServers }))).toEqual([
    { name: 'a', endpoint, disabledTools: ['drop'] },
    { name: 'b', endpoint, tools: ['get'] },
    { name: 'c', endpoint },
  ]);
});

test('picks one server from a file and restricts it, whatever state the others are in', () => {
  const file = saved({ mcpServers: { s: { url, needsApproval: true }, broken: { type: 'sse' } } });
  expect(readMcpOption({ s: { file, tools: ['get'], needsApproval: undefined } })).toEqual([
    { name: 's', endpoint: { url, headers: {} }, tools: ['get'], needsApproval: true },
  ]);
  expect(failureOf({ t: { file } })).toMatch(/"t" in .*no such server.*"s","broken"/);
});

test.each([
  [`{\n"mcpServers": { "s": { "url": ${SECRET} } } }`, /not valid JSON.*line 2/],
  ['{ "mcpServers": { "s": { "command": "C:\\Users" } } }', /write each \\ of a path as \\\\/],
  [Buffer.from('\ufeff{}', 'utf16le'), /UTF-8/],
  [{ s: { url } }, /under "mcpServers" or "servers"/],
  [{ ...withServer({ url }), needsApproval: true }, /belongs inside/],
  [withServer({ url: '${COPPICE_UNSET}' }), /"s".*COPPICE_UNSET is not set/],
  [withServer({ url, headers: { A: '${input:key}' } }), /"s".*\$\{input:…} cannot be filled/],
  [withServer({ url, type: 'sse' }), /"s".*"sse" is not supported/],
  [withServer({ url, needsAproval: true }), /"s".*unknown option "needsAproval"/],
  [withServer({ url, requireApproval: true }), /"s".*unknown option "requireApproval"/],
  [withServer({ url, tool: ['a'] }), /"s".*unknown option "tool"/],
  [withServer({ url, tools: null }), /"s".*tools: expected a list/],
  [withServer({ url, needsApproval: 'yes' }), /"s".*needsApproval: expected true, false or a list/],
  [withServer({ url, command: 'a' }), /"s".*either "command" or "url"/],
  [withServer({ url: `example.test?key=${SECRET}` }), /"s".*url: expected an http/],
  [withServer({ url: `https://me:${SECRET}@example.test` }), /"s".*Authorization header/],
  [withServer({ url, headers: { A: `${SECRET}\nmore` } }), /"s".*headers.A: must be one line/],
  [withServer({ command: 'a', args: SECRET }), /"s".*args: .*expected array/],
])('a bad file is named, with the cause and no secret (%#)', (content, cause) => {
  const file = saved(content);
  expect(failureOf(file)).toMatch(cause);
  expect(failureOf(file)).toContain(file);
});

test('a bad option in code names the cause', () => {
  expect(failureOf(join(folder, 'none.json'))).toMatch(/none.json.*ENOENT/);
  expect(failureOf([{ url }])).toMatch(/object of servers by name/);
  expect(failureOf({ s: { url, needApproval: true } })).toMatch(/"s".*"needApproval".*needsApproval/);
  expect(failureOf({ s: { file: 'a.json', tool: [] } })).toMatch(/"s".*unknown option "tool"/);
});

test('a file may mark a server optional, and a misspelling of that is an error', () => {
  expect(readMcpOption(saved(withServer({ url, optional: true, options: {} })))).toMatchObject([{ optional: true }]);
  expect(failureOf(saved(withServer({ url, optinal: true })))).toMatch(/unknown option "optinal"/);
  expect(failureOf(saved(withServer({ url, optional: 'yes' })))).toMatch(/optional: expected true or false/);
});

test("a function's file is read at each use, and it may name no server", () => {
  for (const tools of [['a'], ['b']]) {
    expect(readMcpOption(saved(withServer({ url, tools })), { perCall: true })).toMatchObject([{ tools }]);
  }
  expect(readMcpOption(undefined, { perCall: true })).toEqual([]);
});

test('what a function returns in the place of a path is not quoted', () => {
  for (const option of [`${url}?key=${SECRET}`, { s: { file: SECRET } }]) {
    expect(failureOf(option, { perCall: true })).toMatch(/file that the mcp function names.*ENOENT/);
  }
  expect(failureOf(saved(withServer({ command: 'a', envFile: '${COPPICE_TEST_TOKEN}' })))).toMatch(/envFile.*ENOENT/);
});
