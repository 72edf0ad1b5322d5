import { useEffect, useState } from 'react';

/** What the route last answered. It is asked again when `version` changes. */
export function useJson<T>(url: string, version?: unknown): T | undefined {
  const [value, setValue] = useState<T>();
  useEffect(() => {
    const leaving = new AbortController();
    fetch(url, { signal: leaving.signal })
      .then(async (response) => response.ok && setValue((await response.json()) as T))
      // The conversation already tells of a lost connection.
      .catch(() => {});
    return () => leaving.abort();
  }, [url, version]);
  return value;
}
