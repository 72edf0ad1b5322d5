/** The layout of the tables that this code reads and writes. */
export const SCHEMA_VERSION = 1;

export function checkSchemaVersion(found: number): void {
  if (found <= SCHEMA_VERSION) return;
  throw new Error(
    `a later version of Coppice wrote it (schema ${found}; this one knows ${SCHEMA_VERSION}). ` +
      'Upgrade Coppice, or name another store.',
  );
}
