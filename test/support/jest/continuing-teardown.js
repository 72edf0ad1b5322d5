export default async function continuingTeardown() {
  await globalThis.continuingTemporal?.stop();
}
