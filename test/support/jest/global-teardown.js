export default async function globalTeardown() {
  await globalThis.sharedTemporal?.stop();
}
