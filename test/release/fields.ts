// Finds the fields that today's core always writes, and that a migrated record can lack.
import * as today from '../../workflows/core/index.ts';
import { migrate } from '../../workflows/core/migrate.ts';
import { type Core, decisionsOf, type Tape } from '../simulation/tape.ts';

/** These fields tell the members of a union apart. */
const TAGS = ['kind', 'name', 'stage', 'until', 'status', 'ok'];
/** Messages and jobs' inputs are kept as an earlier engine sent them, so they only gain optional fields. */
const AS_SENT = /\.(order|input|request|outcome|relayed|appeals)$/;
/** Today's core writes these, and their types say that it can do without them. */
const OPTIONAL = /\.least$|\.byModel\..*\.(nanoUsd|priced)$|^\.closedChildren<.*\.(taskKey|usageTotal|usdTotal)$/;
const RECORDS_PER_SAMPLE = 5;

/** For each kind of object in the records, the fields that every one of them has. */
function fieldsAlwaysIn(core: Core, trees: Tape[][]): Map<string, string[]> {
  const found = new Map<string, string[]>();
  function visit(value: any, path: string): void {
    if (!value || typeof value !== 'object' || AS_SENT.test(path)) return;
    if (Array.isArray(value)) return value.forEach((item) => visit(item, path));
    const kind = path + TAGS.map((tag) => (tag in value ? `<${value[tag]}>` : '')).join('');
    const fields = Object.keys(value).filter((field) => value[field] !== undefined);
    found.set(kind, found.get(kind)?.filter((field) => fields.includes(field)) ?? fields);
    for (const field of fields) visit(value[field], `${path}.${field}`);
  }
  let count = 0;
  const sample = (record: any) => count++ % RECORDS_PER_SAMPLE === 0 && visit(migrate(record), '');
  for (const tape of trees.flat()) Array.from(decisionsOf(core, tape, sample));
  return found;
}

export function unmigratedFields(todaysTrees: Tape[][], earlier: { core: Core; trees: Tape[][] }[]) {
  const needed = [...fieldsAlwaysIn(today, todaysTrees)];
  const compared = earlier.flatMap(({ core, trees }) => {
    const migrated = fieldsAlwaysIn(core, trees);
    return needed.flatMap(([kind, fields]) =>
      migrated.has(kind)
        ? fields.map((field) => ({ path: `${kind}.${field}`, has: migrated.get(kind)!.includes(field) }))
        : [],
    );
  });
  return {
    fieldsCompared: compared.length,
    unmigrated: compared.filter(({ path, has }) => !has && !OPTIONAL.test(path)).map(({ path }) => path),
  };
}
