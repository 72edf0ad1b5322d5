// Images and files in a transcript. Each is a line of text that names it, with a reference to its bytes in the store.
// A model that cannot take the file gets that line, and so does one under a worker of 0.1.0.
import type { TextPart } from 'ai';
import { LIMITS } from '../workflows/protocol/limits.ts';
import { messageOf, preview } from '../workflows/protocol/text.ts';

export interface FileRef {
  mediaType: string;
  name?: string;
  /** Zero for a link. */
  bytes: number;
  /** What a model is expected to count for it. */
  tokens: number;
  /** Its id in the store. */
  id?: string;
  /** The AI SDK's part, if that holds a URL or a provider's id in place of bytes. */
  link?: { type: string; url?: string };
}

export type Part = TextPart & { file?: FileRef };

/** A part of a tool's output or of a reply, in any version of the AI SDK, or whatever a tool gave for one. */
interface GivenPart extends Partial<Omit<Part, 'type'>> {
  type?: string;
  data?: unknown;
  url?: unknown;
  mediaType?: unknown;
  filename?: unknown;
}

/** Where the bytes of new files go, and who is told of one that is too large. */
export interface FileSink {
  put(bytes: Uint8Array): Promise<string>;
  warn(warning: string): void;
}

/** About the most that current models count for an image, or for a page of a PDF, which they also see as one. */
const IMAGE_TOKENS = 5000;
/** For the pages of a PDF that hides their number. */
const BYTES_PER_PAGE = 50_000;
/** Compressed speech takes about 2 KB a second, and models count up to 32 tokens for that. */
const BYTES_PER_TOKEN = 64;
const TEXT_TYPE = /^text\/|^application\/(json|xml|x?-?yaml|javascript)$|\+(json|xml)$/;
const LINK_TYPE = /^((image|file)-(url|id|reference)|image-file-(id|reference)|custom)$/;
const DATA_URL = /^data:([^;,]*)[^,]*;base64,/;

/** The bytes of files that 0.1.0 stored inside their messages. */
const unstored = new WeakMap<FileRef, Buffer>();

export const unstoredBytesOf = (file: FileRef): Buffer | undefined => unstored.get(file);
export const isBytes = (value: unknown): value is ArrayBuffer | ArrayBufferView =>
  ArrayBuffer.isView(value) || Object.prototype.toString.call(value) === '[object ArrayBuffer]';

export function nameOf({ mediaType, name, bytes, link }: Omit<FileRef, 'tokens'>): string {
  const where = link ? `at ${link.url ? JSON.stringify(preview(link.url, 200)) : 'a provider'}` : `of ${bytes} bytes`;
  return `${mediaType} file ${name ? `${JSON.stringify(name)} ` : ''}${where}`;
}

export function notShown(file: Omit<FileRef, 'tokens'>, why: string): Part {
  return { type: 'text', text: `[The ${nameOf(file)} is not shown: ${why}.]` };
}

function tokensOf(mediaType: string, bytes: Buffer): number {
  if (mediaType.startsWith('image/')) return IMAGE_TOKENS;
  if (mediaType !== 'application/pdf') return Math.max(IMAGE_TOKENS, Math.ceil(bytes.length / BYTES_PER_TOKEN));
  const pages = bytes.toString('latin1').match(/\/Type\s*\/Page\b/g)?.length;
  return IMAGE_TOKENS * (pages ?? Math.ceil(bytes.length / BYTES_PER_PAGE));
}

function bytesOf(data: unknown): Buffer | undefined {
  if (typeof data === 'string') return Buffer.from(data.replace(DATA_URL, ''), 'base64');
  if (!isBytes(data)) return undefined;
  return ArrayBuffer.isView(data) ? Buffer.from(data.buffer, data.byteOffset, data.byteLength) : Buffer.from(data);
}

async function filePart(given: GivenPart, declared: string, bytes: Buffer, sink?: FileSink): Promise<Part> {
  const name = typeof given.filename === 'string' ? preview(given.filename, 100) : undefined;
  function leftOut(why: string): Part {
    const file = { mediaType: declared, name, bytes: bytes.length };
    sink?.warn(`the ${nameOf(file)} was left out: ${why}`);
    return notShown(file, why);
  }
  if (bytes.length > LIMITS.fileBytes) return leftOut(`a file may have ${LIMITS.fileBytes} bytes (fileBytes)`);
  // Providers refuse a file whose bytes are not of the type that it claims.
  const { fileTypeFromBuffer } = await import('file-type');
  const found = (await fileTypeFromBuffer(bytes).catch(() => undefined))?.mime.replace('/apng', '/png');
  const isVague = declared === 'application/octet-stream' || declared.startsWith('image');
  const mediaType = found && (isVague || /^image\/|\/pdf$/.test(found)) ? found : declared;
  const file: FileRef = { mediaType, name, bytes: bytes.length, tokens: tokensOf(mediaType, bytes) };
  const line = `[The ${nameOf(file)}]`;
  if (bytes.length === 0) return { type: 'text', text: line };
  if (TEXT_TYPE.test(mediaType)) return { type: 'text', text: `${line}\n${new TextDecoder().decode(bytes)}` };
  try {
    if (sink) file.id = await sink.put(bytes);
    else unstored.set(file, bytes);
  } catch (error) {
    // The store has sat out what can pass. To throw would lose the rest of a result that is paid for.
    return leftOut(messageOf(error));
  }
  return { type: 'text', text: line, file, providerOptions: given.providerOptions };
}

/** Makes any part a text part. Without a sink, a file's bytes stay in memory. */
export async function toPart(part: unknown, sink?: FileSink): Promise<Part> {
  const given = Object(part) as GivenPart;
  if (given.type === 'text' && typeof given.text === 'string') {
    // A tool's own text part can have a field of that name, and 0.1.0 stored it.
    const { file, ...text } = given;
    const isOurs = !sink && typeof file?.mediaType === 'string' && typeof file.tokens === 'number';
    return (isOurs ? given : text) as Part;
  }
  // Version 7 tags its data.
  const tagged = Object(given.data) as GivenPart;
  if (tagged.type === 'text') return toPart(tagged, sink);
  const url = tagged.url ?? given.url;
  const address = typeof url === 'string' || url instanceof URL ? url.toString() : undefined;
  const inlineType = address && DATA_URL.exec(address)?.[1];
  const stated = inlineType || given.mediaType;
  const unstated = `${given.type}`.startsWith('image') ? 'image/*' : 'application/octet-stream';
  const mediaType = /^[\w.+-]{1,40}(\/[\w.+*-]{1,80})?/.exec(typeof stated === 'string' ? stated : '')?.[0];
  const declared = mediaType?.toLowerCase().replace(/^image$/, 'image/*') ?? unstated;
  const isFile = /^(media|file|image)\b/.test(`${given.type}`);
  const bytes = isFile && bytesOf(inlineType === undefined ? (tagged.type ? tagged.data : given.data) : address);
  if (bytes) return filePart(given, declared, bytes, sink);

  const isLink = LINK_TYPE.test(`${given.type}`) || (isFile && ['url', 'reference'].includes(`${tagged.type}`));
  if (!isLink || (url !== undefined && !URL.canParse(address ?? '')))
    return { type: 'text', text: typeof part === 'string' ? part : (JSON.stringify(part) ?? 'null') };
  const linkType = declared.startsWith('image/') ? 'image-url' : 'file-url';
  const link = address ? { ...given, type: linkType, url: address, data: undefined } : (given as { type: string });
  const file = { mediaType: declared, bytes: 0, tokens: IMAGE_TOKENS, link };
  return { type: 'text', text: `[The ${nameOf(file)}]`, file };
}
