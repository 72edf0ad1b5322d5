export type { ToldNotice } from '../../transcripts/notices.ts';
export {
  scriptedModel,
  type Script,
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedStep,
} from './scripted-model.ts';
export { testKit, type TestKit, type TestKitOptions } from './test-kit.ts';
