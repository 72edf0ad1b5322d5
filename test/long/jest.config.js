import { withServer } from '../../jest.config.js';

export default { ...withServer, displayName: 'long', testMatch: ['<rootDir>/test/long/*.test.ts'] };
