import { type Model, providerModel } from '../provider.ts';

/** The provider that the environment names, or else the scripted stand-in. Says which on screen. */
export async function chooseModel(env: NodeJS.ProcessEnv): Promise<Model> {
  const model = await providerModel(env, 'AUDIT_MODEL');
  if (model) {
    console.error(`Model: ${model.modelId} (${model.provider}). It will be sent the files that the readers open.`);
    return model;
  }
  console.error('Model: a scripted stand-in. The tools are real, and the report is built from what they return.');
  console.error('For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY, or OPENAI_BASE_URL and AUDIT_MODEL.');
  return (await import('./stand-in.ts')).standIn;
}
