import { createJiti } from 'jiti';

/** Starts a Temporal server on which every handle continues as new after a few steps. */
export default async function continuingSetup() {
  const { startTemporal } = await createJiti(import.meta.url).import('../servers.ts');
  globalThis.continuingTemporal = await startTemporal({ settings: ['limit.historyCount.suggestContinueAsNew=20'] });
  process.env.COPPICE_TEST_CONTINUING_ADDRESS = globalThis.continuingTemporal.address;
}
