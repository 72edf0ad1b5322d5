import { withServer } from '../../jest.config.js';

const missing = ['COPPICE_LIVE_URL', 'COPPICE_LIVE_MODEL'].filter((name) => !process.env[name]);
if (missing.length > 0) {
  console.error(`The live tests need ${missing.join(' and ')}. For example:

  COPPICE_LIVE_URL=http://127.0.0.1:8080/v1 COPPICE_LIVE_MODEL=my-model npm run test:live

The URL is that of an OpenAI-compatible API. Set COPPICE_LIVE_KEY too if it needs a key.`);
  process.exit(1);
}

export default {
  ...withServer,
  displayName: 'live',
  testMatch: ['<rootDir>/test/live/*.test.ts'],
  // A model on a laptop's CPU can take minutes for one reply.
  testTimeout: 1_800_000,
};
