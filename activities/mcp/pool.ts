import { Availability } from './availability.ts';
import type { McpEndpoint, McpServerConfig } from './config.ts';
import { Fault } from './error.ts';
import type { Limits } from './limits.ts';
import type { ListedTool } from './listed-tool.ts';
import type { Session } from './session.ts';

/** All that a worker keeps for one set of settings. */
interface Entry {
  key: string;
  session?: Session;
  availability: Availability<ListedTool[]>;
  /** Work under way. The entry is never dropped while there is any. */
  users: number;
  /** An agent names the server statically. Those are few, and may keep state, so the entry stays. */
  isKept: boolean;
}

/** A worker's sessions by their settings: opened on first use, opened again after a loss, and closed when idle. */
export class Pool {
  isClosed = false;
  readonly #limits: Limits;
  readonly #entries = new Map<string, Entry>();
  /** Each idle entry's timer, the longest idle first. */
  readonly #idle = new Map<Entry, NodeJS.Timeout>();
  /** Lost and dropped sessions too, until they have closed. */
  readonly #open = new Set<Session>();
  #sessions?: typeof import('./session.ts');

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** The server's tools. For an optional server it fails early, and goes on connecting. */
  async list(server: McpServerConfig): Promise<ListedTool[]> {
    const list = (): Promise<ListedTool[]> => this.use(server, (session) => session.tools());
    const listOrRenew = (): Promise<ListedTool[]> =>
      list().catch((error: unknown) => {
        if (error instanceof Fault && error.kind.delivery === 'expired') return list();
        throw error;
      });
    return server.optional ? this.#hold(server, ({ availability }) => availability.check(listOrRenew)) : listOrRenew();
  }

  use<T>(server: McpServerConfig, work: (session: Session) => Promise<T>): Promise<T> {
    return this.#hold(server, (entry, { Session }) => {
      if (!entry.session || entry.session.isLost) {
        const opened: Session = new Session(server.endpoint, this.#limits.listMaxAgeMs, () =>
          this.#open.delete(opened),
        );
        this.#open.add(opened);
        entry.session = opened;
      }
      return work(entry.session);
    });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const entry of this.#entries.values()) this.#drop(entry);
    await Promise.all([...this.#open].map((session) => session.close()));
  }

  async #hold<T>(
    server: McpServerConfig,
    work: (entry: Entry, sessions: typeof import('./session.ts')) => Promise<T>,
  ): Promise<T> {
    this.#sessions ??= await import('./session.ts');
    // Passing, since another worker will take the work over.
    if (this.isClosed) throw new Fault('the worker is shutting down', { isPassing: true, delivery: 'unsent' });
    const key = keyOf(server.endpoint);
    const entry = this.#entries.get(key) ?? this.#add(key);
    entry.isKept ||= !server.perCall;
    entry.users++;
    this.#clearIdle(entry);
    try {
      return await work(entry, this.#sessions);
    } finally {
      if (--entry.users === 0 && !entry.isKept && !this.isClosed) this.#markIdle(entry);
    }
  }

  #add(key: string): Entry {
    const entry: Entry = { key, availability: new Availability(this.#limits.optionalWaitMs), users: 0, isKept: false };
    this.#entries.set(key, entry);
    return entry;
  }

  #markIdle(entry: Entry): void {
    this.#idle.set(entry, setTimeout(() => this.#drop(entry), this.#limits.idleMs).unref());
    const [longestIdle] = this.#idle.keys();
    if (longestIdle && this.#idle.size > this.#limits.maxIdle) this.#drop(longestIdle);
  }

  #clearIdle(entry: Entry): void {
    clearTimeout(this.#idle.get(entry));
    this.#idle.delete(entry);
  }

  #drop(entry: Entry): void {
    this.#clearIdle(entry);
    this.#entries.delete(entry.key);
    void entry.session?.close();
  }
}

/** Equal for settings that a server cannot tell apart. */
function keyOf(endpoint: McpEndpoint): string {
  if ('url' in endpoint) return JSON.stringify([endpoint.url, [...new Headers(endpoint.headers)]]);
  const env = Object.entries(endpoint.env).sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify([endpoint.command, endpoint.args, env, endpoint.cwd]);
}
