import { createJiti } from 'jiti';

/** Starts the Temporal server that the integration tests share. */
export default async function globalSetup() {
  const { startTemporal } = await createJiti(import.meta.url).import('../servers.ts');
  const server = await startTemporal();
  globalThis.sharedTemporal = server;
  process.env.COPPICE_TEST_ADDRESS = server.address;
  process.env.COPPICE_TEST_UI_URL = server.uiUrl;
}
