export function keepLast<T>(list: T[], size: number): void {
  list.splice(0, Math.max(0, list.length - size));
}

export function remove<T>(list: T[], item: T): void {
  const index = list.indexOf(item);
  if (index >= 0) list.splice(index, 1);
}

export function sum<T>(list: T[], measure: (item: T) => number): number {
  return list.reduce((total, item) => total + measure(item), 0);
}

export function least(values: (number | null | undefined)[]): number | null {
  const known = values.filter((value) => typeof value === 'number');
  return known.length ? Math.min(...known) : null;
}
