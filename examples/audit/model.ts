import type { LanguageModel } from 'ai';

type Model = Exclude<LanguageModel, string>;

/** The provider that the environment names, or else the scripted stand-in. Says which on screen. */
export async function chooseModel(env: NodeJS.ProcessEnv): Promise<Model> {
  const model = await providerModel(env);
  if (model) {
    console.error(`Model: ${model.modelId} (${model.provider}). It will be sent the files that the readers open.`);
    return model;
  }
  console.error('Model: a scripted stand-in. The tools are real, and the report is built from what they return.');
  console.error('For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY, or OPENAI_BASE_URL and AUDIT_MODEL.');
  return (await import('./stand-in.ts')).standIn;
}

async function providerModel(env: NodeJS.ProcessEnv): Promise<Model | undefined> {
  const { AUDIT_MODEL: name, OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey } = env;
  if (baseURL) {
    if (!name) throw new Error('OPENAI_BASE_URL is set, so AUDIT_MODEL must name one of the models served there.');
    const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
    return createOpenAICompatible({ name: 'openai-compatible', baseURL, apiKey, includeUsage: true })(name);
  }
  if (env.ANTHROPIC_API_KEY) return (await import('@ai-sdk/anthropic')).anthropic(name || 'claude-haiku-4-5');
  if (apiKey) return (await import('@ai-sdk/openai')).openai(name || 'gpt-5-mini');
  return undefined;
}
