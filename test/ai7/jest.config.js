// For ai7.test.ts, which installs the packages in COPPICE_TEST_AI7_DIR.
import { withServer } from '../../jest.config.js';

export const FILES = [
  'chat-handler',
  'features',
  'providers',
  'stream',
  'tools',
  'tracing',
  'any-transcript',
  'files',
  'ladder',
  'shaping',
];

export default {
  ...withServer,
  displayName: 'ai 7',
  resolver: '<rootDir>/test/ai7/resolver.cjs',
  setupFilesAfterEnv: ['<rootDir>/test/ai7/check-versions.ts'],
  testMatch: FILES.map((name) => `<rootDir>/test/{integration,slow,unit/models}/${name}.test.ts`),
  testTimeout: 120_000,
};
