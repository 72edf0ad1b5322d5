/** The store of a worker that was given this `store` option. */
export function storeLocation(given: string | undefined): string {
  return given ?? (process.env.COPPICE_STORE || '.coppice/store.db');
}
