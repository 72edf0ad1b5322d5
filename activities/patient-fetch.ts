interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
}

/** Where every copy of undici, Node's own included, keeps the process's dispatcher. `2` takes the newer handlers. */
function globalDispatcher(version: 1 | 2): Dispatcher | undefined {
  return (globalThis as Record<symbol, Dispatcher | undefined>)[Symbol.for(`undici.globalDispatcher.${version}`)];
}

/** Goes through the process's dispatcher, since an agent of our own would bypass the user's proxy and certificates. */
const dispatcher: Dispatcher = {
  dispatch(options, handler) {
    const shared = ('onRequestStart' in handler && globalDispatcher(2)) || globalDispatcher(1);
    return shared!.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

/** Node's fetch without its limit of five minutes of silence. Give it to a provider whose model may take longer. */
export function patientFetch(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  // Node makes the dispatcher when it first loads its fetch classes. A sandbox such as Jest's hides it.
  void Response;
  return fetch(url, globalDispatcher(1) ? ({ ...init, dispatcher } as RequestInit) : init);
}
