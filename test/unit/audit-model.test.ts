import { expect, jest, test } from '@jest/globals';
import { chooseModel } from '../../examples/audit/model.ts';

const said = jest.spyOn(console, 'error').mockImplementation(() => undefined);

test.each([
  [{}, 'coppice', 'scripted'],
  [{ OPENAI_API_KEY: '' }, 'coppice', 'scripted'],
  [{ OPENAI_API_KEY: 'key' }, 'openai.responses', 'gpt-5-mini'],
  [{ ANTHROPIC_API_KEY: 'key', AUDIT_MODEL: 'mine' }, 'anthropic.messages', 'mine'],
  [{ OPENAI_BASE_URL: 'http://127.0.0.1/v1', AUDIT_MODEL: 'mine' }, 'openai-compatible.chat', 'mine'],
])('the audit takes its model from the environment %j, and says which', async (env, provider, modelId) => {
  said.mockClear();
  expect(await chooseModel(env)).toMatchObject({ provider, modelId });
  expect(said.mock.calls[0]![0]).toContain(modelId);
});

test('a URL without a model is refused', async () => {
  await expect(chooseModel({ OPENAI_BASE_URL: 'http://127.0.0.1/v1' })).rejects.toThrow('AUDIT_MODEL');
});
