import { withServer } from '../../jest.config.js';

export default { ...withServer, displayName: 'ui', testMatch: ['<rootDir>/test/ui/*.test.ts'], testTimeout: 300_000 };
