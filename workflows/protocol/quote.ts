/** JSON with no line break and no angle bracket, so that nothing in it can pass for the markup around it. */
export function quote(value: unknown): string {
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[<>\u0085\u2028\u2029]/g, escape);
}
