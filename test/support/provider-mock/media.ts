/** An image or a document in a request. One that is given by address or by id has no `base64`. */
export interface Media {
  mediaType: string;
  base64?: string;
}

export const COMMON_IMAGES = ['image/jpeg', 'image/png', 'image/gif', 'image/webp'];

const FIRST_BYTES = {
  'image/png': /^\x89PNG/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8/,
  'image/webp': /^RIFF.{4}WEBP/s,
  'application/pdf': /^%PDF/,
};

const headOf = (base64: string) => Buffer.from(base64.slice(0, 32), 'base64');

/** The type by the first bytes, or '' if it is none that is known. The mocks decode no further. */
export function sniff(base64: string) {
  const head = headOf(base64).toString('latin1');
  return Object.entries(FIRST_BYTES).find(([, pattern]) => pattern.test(head))?.[0] ?? '';
}

export const isImage = (base64: string) => sniff(base64).startsWith('image/');
export const sizeOf = (base64: string) => Buffer.byteLength(base64, 'base64');

/** In pixels, for a PNG with a header. Otherwise 0. */
export function longestSide(base64: string) {
  const head = headOf(base64);
  const hasHeader = head.length >= 24 && head.toString('latin1', 12, 16) === 'IHDR';
  return hasHeader ? Math.max(head.readUInt32BE(16), head.readUInt32BE(20)) : 0;
}

export function mediaAt(url: string | undefined, typeIfRemote: string): Media {
  const start = /^data:([^,]*);base64,/.exec(url ?? '');
  return start ? { mediaType: start[1]!, base64: url!.slice(start[0].length) } : { mediaType: typeIfRemote };
}
