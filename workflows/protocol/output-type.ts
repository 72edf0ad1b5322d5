// The type of `result.output`, from the type of an agent. A caller knows agents by their shape alone.

/** All that `run` needs to know of an agent's type. */
export type Typed = { readonly name: string; readonly outputType?: unknown };
export type NameOf<Agent> = 'nameType' extends keyof Agent ? Extract<Agent['nameType'], { is: string }>['is'] : string;
export type OutputOf<Agent> = Agent extends { readonly outputType?: infer Output } ? Output : unknown;

/**
 * As the type of `this`, keeps an overload to agents. It looks for keys, since a constraint would let through any
 * output that has a `name` and a `does`: an agent's other fields are optional.
 */
export type OnlyIfAgent<T> = string extends keyof T
  ? never
  : 'does' | 'beforeTool' | 'outputType' extends keyof T
    ? unknown
    : never;
