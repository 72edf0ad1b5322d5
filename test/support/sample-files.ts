// Files that have the first bytes of their type, which is all that the mocks look at.
const padded = (start: Buffer, bytes: number, seed: number) => Buffer.concat([start, Buffer.alloc(bytes, seed)], bytes);

const PNG_START = Buffer.from(
  '89504e470d0a1a0a0000000d4948445200000001000000010806000000000000000000000049444154',
  'hex',
);

export const png = (bytes = 200, seed = 0) => padded(PNG_START, bytes, seed);
export const jpeg = (bytes = 200) => padded(Buffer.from('ffd8ffe0', 'hex'), bytes, 0);
export const gif = (bytes = 200) => padded(Buffer.from('GIF89a'), bytes, 0);
export const pdf = (bytes = 200) => padded(Buffer.from('%PDF-1.7 /Type /Page '), bytes, 32);
export const zip = (bytes = 200) => padded(Buffer.from('504b0304', 'hex'), bytes, 0);

export const filePart = (bytes: Buffer, mediaType: string, filename?: string) => ({
  type: mediaType.startsWith('image/') ? 'image-data' : 'file-data',
  data: bytes.toString('base64'),
  mediaType,
  filename,
});

/** For a tool whose output is these parts. */
export const showing = (...value: object[]) => ({ toModelOutput: () => ({ type: 'content', value }) });
