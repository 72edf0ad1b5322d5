// The event log's tables and reads, in the SQL that SQLite and PostgreSQL share.
import { type EventChange, type EventFilter, type EventRow, type EventStore, FOLD_SPAN } from './events.ts';

export type Select = <Row>(sql: string, values: (string | number)[]) => Promise<Row[]>;

interface Dialect {
  schema: string;
  prefix: string;
  text: string;
  /** The type of a row's number. In SQLite only INTEGER makes it the row id. */
  number: string;
}

export function eventTables({ schema, prefix, text, number }: Dialect): string {
  const events = `${schema}${prefix}events`;
  return `
    CREATE TABLE IF NOT EXISTS ${schema}${prefix}positions (
      tree ${text} NOT NULL, run ${text} NOT NULL, handle ${text} NOT NULL, version bigint NOT NULL, body text NOT NULL,
      PRIMARY KEY (tree, run, handle)
    );
    CREATE TABLE IF NOT EXISTS ${schema}${prefix}event_counter (id ${number} PRIMARY KEY, seq bigint NOT NULL);
    CREATE TABLE IF NOT EXISTS ${events} (
      seq ${number} PRIMARY KEY, tree ${text} NOT NULL, run ${text} NOT NULL, key ${text} NOT NULL,
      handle ${text} NOT NULL, kind text NOT NULL, first bigint, is_open integer NOT NULL, body text NOT NULL,
      UNIQUE (tree, run, key)
    );
    CREATE INDEX IF NOT EXISTS ${prefix}events_of_tree ON ${events} (tree, seq);
    CREATE INDEX IF NOT EXISTS ${prefix}events_folded ON ${events} (tree, first, seq) WHERE first IS NOT NULL;
    CREATE INDEX IF NOT EXISTS ${prefix}events_open ON ${events} (tree, run, seq) WHERE is_open = 1;`.replace(
    /\n */g,
    ' ',
  );
}

/** Takes `count` numbers, and gives the last. The counter's lock is held until the commit, which orders the commits. */
export const takeNumbers = (prefix: string, count: string): string =>
  `INSERT INTO ${prefix}event_counter AS counter VALUES (1, ${count})
   ON CONFLICT (id) DO UPDATE SET seq = counter.seq + excluded.seq RETURNING seq`;

/** Follows an INSERT into the table of positions, named `known`. */
export const OR_MOVE_POSITION = `ON CONFLICT (tree, run, handle) DO UPDATE SET version = excluded.version, body = excluded.body
  WHERE known.version < excluded.version`;

const COLUMNS = 'seq, tree, run, key, handle, first, body';
const IN_SCOPE = 'tree = $1 AND run = $2';

/** "0" is the character after "/". */
export const rangeOf = (prefix: string): [string, string] => [prefix, `${prefix.slice(0, -1)}0`];
export const UNDER_PREFIX = `${IN_SCOPE} AND key >= $3 AND key < $4`;

/** The condition, whose values follow the two of the page. */
function conditionOf(filter: EventFilter): [string, string[]] {
  // Not a range, or the planner would read the namespace by tree and sort it.
  if ('prefix' in filter) return [`kind = 'lasting' AND substr(tree, 1, length($3)) = $3`, [filter.prefix]];
  const { tree, run = '', handle = 'root' } = filter;
  const condition = `tree = $3 AND kind <> 'hidden' AND ($4 = '' OR run = $4)
    AND (handle = $5 OR (handle >= $6 AND handle < $7))`;
  return [condition, [tree, run, handle, ...rangeOf(`${handle}/`)]];
}

const inOrder = (rows: EventRow[]): EventRow[] => rows.sort((a, b) => a.seq - b.seq);

export function eventReads(select: Select, prefix: string): Omit<EventStore, 'append' | 'fold' | 'onWrite'> {
  const events = `${prefix}events`;
  // PostgreSQL's driver gives a bigint as text.
  const rows = async (sql: string, values: (string | number)[]): Promise<EventRow[]> =>
    (await select<EventRow>(sql, values)).map((row) => ({
      ...row,
      seq: Number(row.seq),
      first: row.first === null ? null : Number(row.first),
    }));
  const where = (condition: string): string => `SELECT ${COLUMNS} FROM ${events} WHERE ${condition} ORDER BY seq`;
  // Left to itself, SQLite would walk the tree in order rather than look the keys up and sort them.
  const byKey = async (condition: string, values: string[]): Promise<EventRow[]> =>
    inOrder(await rows(`SELECT ${COLUMNS} FROM ${events} WHERE ${condition}`, values));

  return {
    async read(filter, after, limit) {
      const [condition, values] = conditionOf(filter);
      const page = `${where(`${condition} AND seq > $1`)} LIMIT $2`;
      if ('prefix' in filter) return rows(page, [after, limit, ...values]);
      // One statement, so that no fold comes between the two parts. The sum keeps the second on the index of folds.
      const edge = '(SELECT max(seq) FROM page HAVING count(*) = $2)';
      const reachingIn = `${condition} AND first > ${edge} - ${FOLD_SPAN} AND first <= ${edge} AND seq + 0 > ${edge}`;
      const both = `WITH page AS (${page}) SELECT * FROM page UNION ALL SELECT ${COLUMNS} FROM ${events} WHERE ${reachingIn}`;
      return inOrder(await rows(both, [after, limit, ...values]));
    },
    find: async ({ tree, run }, keys) =>
      keys.length === 0
        ? []
        : byKey(`${IN_SCOPE} AND key IN (${keys.map((_, index) => `$${index + 3}`).join(', ')})`, [tree, run, ...keys]),
    under: ({ tree, run }, start) => byKey(UNDER_PREFIX, [tree, run, ...rangeOf(start)]),
    open: ({ tree, run }) => rows(where(`${IN_SCOPE} AND is_open = 1`), [tree, run]),
    async position({ tree, run }, handle) {
      const sql = `SELECT body FROM ${prefix}positions WHERE ${IN_SCOPE} AND handle = $3`;
      return (await select<{ body: string }>(sql, [tree, run, handle]))[0]?.body;
    },
    async latestRun(tree) {
      const sql = `SELECT run FROM ${events} WHERE tree = $1 ORDER BY seq DESC LIMIT 1`;
      return (await select<{ run: string }>(sql, [tree]))[0]?.run;
    },
    last: async () =>
      Number((await select<{ seq: number }>(`SELECT seq FROM ${prefix}event_counter`, []))[0]?.seq ?? 0),
    async changes(after) {
      const fresh = `WITH fresh AS MATERIALIZED (SELECT tree, kind, seq FROM ${events} WHERE seq > $1)`;
      const sql = `${fresh} SELECT tree, kind, max(seq) AS seq FROM fresh GROUP BY tree, kind`;
      return (await select<EventChange>(sql, [after])).map((change) => ({ ...change, seq: Number(change.seq) }));
    },
  };
}
