import type { LanguageModel } from 'ai';

export type Model = Exclude<LanguageModel, string>;

/** The model of the provider that the environment names, if it names one. `variable` may hold the model's id. */
export async function providerModel(env: NodeJS.ProcessEnv, variable: string): Promise<Model | undefined> {
  const { [variable]: name, OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey } = env;
  if (baseURL) {
    if (!name) throw new Error(`OPENAI_BASE_URL is set, so ${variable} must name one of the models served there.`);
    const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
    return createOpenAICompatible({ name: 'openai-compatible', baseURL, apiKey, includeUsage: true })(name);
  }
  if (env.ANTHROPIC_API_KEY) return (await import('@ai-sdk/anthropic')).anthropic(name || 'claude-haiku-4-5');
  if (apiKey) return (await import('@ai-sdk/openai')).openai(name || 'gpt-5-mini');
  return undefined;
}
