import { createJiti } from 'jiti';

/** Starts a Temporal server on which every handle continues as new all the time. */
export default async function continuingSetup() {
  const { CONTINUE_OFTEN, startTemporal } = await createJiti(import.meta.url).import('./servers.ts');
  globalThis.continuingTemporal = await startTemporal({ settings: CONTINUE_OFTEN });
  process.env.COPPICE_TEST_CONTINUING_ADDRESS = globalThis.continuingTemporal.address;
}
