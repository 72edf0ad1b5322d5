import { logs } from '../support/captured-logs.ts';
import { expect, test } from '@jest/globals';
import { agent } from 'coppice';
import { call, caller, scripted, task, times, toolOf } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';
import { mcpFixtures } from '../support/mcp-fixtures.ts';
import { historyText, storeText } from '../support/records.ts';
import { provider } from '../support/serverless.ts';

const { serve, oldServer } = mcpFixtures();

test('two tenants on one worker have their own model, key, tools and MCP server, and no key leaves it', async () => {
  const tenants = new Map();
  async function signUp(name, dialect) {
    const crm = await oldServer();
    const token = `${name}-open-sesame`;
    const seenTokens = new Set();
    crm.intercept = (_, response) => void seenTokens.add(response.req.headers.authorization);
    crm.tools = [`${name}_lookup`];
    const calls = [call(`${name}_own`), call(`crm__${name}_lookup`), call('acme_own'), call('crm__acme_lookup')];
    // A gateway that quotes the key in an error.
    const echo = ({ headers }) => ({
      status: 503,
      headers: { 'retry-after': '0' },
      body: {
        error: { message: `Down for ${headers.authorization ?? headers['x-api-key']}`, type: 'api_error' },
        type: 'error',
      },
    });
    const mock = await provider(
      dialect,
      (request, index) => [{ toolCalls: calls }, { error: echo(request) }][index] ?? `Done for ${name}`,
    );
    tenants.set(name, { mock, crm, token, seenTokens, key: mock.apiKey });
  }
  const of = ({ context }) => tenants.get(context.tenant);
  const support = agent('support', {
    does: 'helps',
    model: (ctx) => of(ctx).mock.modelOf(undefined, of(ctx).key),
    tools: ({ context: { tenant } }) => ({ [`${tenant}_own`]: toolOf(() => `the data of ${tenant}`) }),
    mcp: (ctx) => ({ crm: { url: of(ctx).crm.url, headers: { Authorization: `Bearer ${of(ctx).token}` } } }),
  });
  const { coppice, client, store, taskQueue } = await harness({ agents: [support] });
  await signUp('acme', 'anthropic');
  await signUp('bolt', 'openai-responses');

  const tree = await coppice.start({ budget: { maxTokens: 100_000 } });
  async function turn(handle) {
    return handle.wait({ turn: (await handle.wake('Help')).turn });
  }
  const handles = await Promise.all(['acme', 'bolt'].map((tenant) => tree.spawn('support', { context: { tenant } })));
  const results = await Promise.all(handles.map(turn));
  expect(results.map(({ text }) => text)).toEqual(['Done for acme', 'Done for bolt']);
  for (const [name, { mock, token, seenTokens, crm }] of tenants) {
    const { view } = mock.requests.at(-1);
    expect(view.tools.map((tool) => tool.name)).toEqual([`${name}_own`, `crm__${name}_lookup`]);
    expect(view.text).toContain(`the data of ${name}`);
    expect([[...seenTokens], crm.count('tools/call')]).toEqual([[`Bearer ${token}`], name === 'acme' ? 2 : 1]);
  }
  expect(tenants.get('bolt').mock.requests.at(-1).view.text).toMatch(
    /no tool "acme_own"[^]*no tool "crm__acme_lookup"/,
  );

  const [acme, bolt] = tenants.values();
  acme.key = 'revoked-hunter2';
  bolt.crm.url = await serve(({ headers }, response) => response.writeHead(401).end(`Bad ${headers.authorization}`));
  const failures = await Promise.all(handles.map(turn));
  expect(failures.map(({ error }) => error)).toEqual([
    expect.stringContaining('key was refused'),
    expect.stringMatching(/"crm".*401/),
  ]);

  const places = {
    history: [await historyText(client, tree), 'Down for'],
    store: [await storeText(store), 'the data of bolt'],
    logs: [logs.join('\n'), taskQueue],
    errors: [JSON.stringify([results, failures, await tree.trace()]), 'Down for'],
  };
  const holding = (sought?) =>
    Object.keys(places).filter((name) => places[name][0].includes(sought ?? places[name][1]));
  expect(holding()).toEqual(Object.keys(places));
  const secrets = [acme.key, ...[acme, bolt].flatMap(({ mock, token }) => [mock.apiKey, token])];
  expect(secrets.flatMap(holding)).toEqual([]);
});

test("a wake's context holds from its own turn on, for the handle and the children that it then makes", async () => {
  const { opened, open } = gate();
  const seen = [];
  const note = toolOf(async (_, { agent: name, context }) => (await opened, seen.push([name, context]), 'noted'));
  const leaf = caller('leaf', [call('note')], { tools: { note } });
  const top = caller('top', [call('note'), task('leaf')], { tools: { note }, team: [leaf] });
  const { coppice } = await harness({ agents: [top] });
  const handle = await (await coppice.start({ context: { tenant: 'acme', user: 'nobody' } })).spawn('top');

  await handle.wake('One', { context: { user: 'ann' } });
  await until(() => top.model.calls.length);
  const { turn } = await handle.wake('Two', { context: { user: 'bob', page: 2 } });
  expect(await handle.wake('No', { context: { text: 'x'.repeat(65_500) } })).toMatchObject({
    ok: false,
    limit: 'contextBytes',
  });
  open();
  await handle.wait({ turn });
  await handle.wait({ turn: (await handle.wake('Three')).turn });

  const [ann, bob] = [
    { tenant: 'acme', user: 'ann' },
    { tenant: 'acme', user: 'bob', page: 2 },
  ];
  for (const name of ['top', 'leaf'])
    expect(seen.filter(([by]) => by === name).map(([, context]) => context)).toEqual([ann, bob, bob]);
});

test("a child's warnings are in the result of the run, in the trace and in the log, each once", async () => {
  const tools = { dump: toolOf(() => 'x'.repeat(2000)) };
  const leaf = caller(
    'leaf',
    times(2, () => call('dump')),
    { tools },
  );
  const { coppice } = await harness({
    agents: [caller('top', [task('leaf')], { team: [leaf] }), scripted('quiet', ['Hi'])],
    maxToolOutputBytes: 1000,
  });
  const { tree, warnings } = await coppice.run('top', 'go');
  expect(warnings).toEqual(['leaf: the tool dump: its output was cut from 2000 to 1000 bytes (maxToolOutputBytes)']);
  expect(
    (await coppice.tree(tree).trace()).filter((line) => line.includes('leaf.1: warning: the tool dump')),
  ).toHaveLength(1);
  expect(logs.filter((line) => line.includes("message: 'the tool dump") && line.includes(tree))).toHaveLength(1);
  expect(await coppice.run('quiet', 'go')).not.toHaveProperty('warnings');
});

test('six agents that think within a budget of 16,000 tokens pass their limit by no more than one call', async () => {
  const mock = await provider('anthropic', () => ({ text: 'Thought', usage: { input: 20, output: 'cap' } }));
  const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 16_000 } } };
  const thinker = agent('thinker', {
    does: 'thinks',
    model: () => mock.model,
    settings: { maxOutputTokens: 1000, providerOptions },
  });
  const { coppice } = await harness({
    agents: [
      caller(
        'top',
        times(6, () => task('thinker')),
        { team: [thinker] },
      ),
    ],
  });
  expect(await coppice.run('top', 'go', { budget: { maxTokens: 20_000 } })).toMatchObject({
    status: 'incomplete',
    limit: 'maxTokens',
  });
  expect(mock.billed.total).toBe(2 * 17_020);
});
