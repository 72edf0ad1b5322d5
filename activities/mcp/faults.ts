import {
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type JSONRPCMessage,
  type RequestId,
} from '@modelcontextprotocol/client';
import type { FaultKind } from './error.ts';

/** A file of 20 MiB is 27 MiB as base64, and many servers repeat it in their structured content. */
export const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

const STREAM_ENDED = 'the connection was lost before the reply';
const TOO_LARGE = `its reply is larger than ${MAX_MESSAGE_BYTES / 1024 / 1024} MiB, and was dropped`;

const PASSING_STATUSES = [408, 425, 429];
const PASSING_SDK_CODES = [
  SdkErrorCode.ConnectionClosed,
  SdkErrorCode.NotConnected,
  SdkErrorCode.RequestTimeout,
  SdkErrorCode.SendFailed,
];
/** A program that cannot be run, or a peer that cannot be trusted. */
const LASTING_SYSTEM_CODE = /^(ENOENT|EACCES|ENOTDIR|ENOEXEC|E2BIG)$|CERT|^UNABLE_TO_VERIFY|^ERR_SSL_WRONG_VERSION/;

/** A transport's proof that the server did not run a request. */
export class NotDelivered extends Error {
  constructor(
    readonly delivery: 'unsent' | 'expired',
    cause: unknown,
  ) {
    super('', { cause });
  }
}

/** Stand-ins for replies that will never come. The client has no other way to fail one request. */
export const lostReply = (id: RequestId): JSONRPCMessage => errorReply(id, STREAM_ENDED);
export const oversizedReply = (id: RequestId): JSONRPCMessage => errorReply(id, TOO_LARGE);

function errorReply(id: RequestId, message: string): JSONRPCMessage {
  return { jsonrpc: '2.0', id, error: { code: -32000, message } };
}

export function kindOf(error: unknown): FaultKind {
  if (error instanceof NotDelivered) {
    return { isPassing: error.delivery === 'expired' || kindOf(error.cause).isPassing, delivery: error.delivery };
  }
  if (error instanceof ProtocolError) {
    if (error.message.includes(STREAM_ENDED)) return { isPassing: true, delivery: 'unknown' };
    return { isPassing: error.code === Number(ProtocolErrorCode.InternalError), delivery: 'answered' };
  }
  if (error instanceof SdkHttpError) {
    // A gateway may give any status after it has passed the request on.
    return { isPassing: error.status >= 500 || PASSING_STATUSES.includes(error.status), delivery: 'unknown' };
  }
  if (error instanceof SdkError) {
    if (error.code === SdkErrorCode.EraNegotiationFailed && error.cause) return kindOf(error.cause);
    const isPassing = PASSING_SDK_CODES.includes(error.code);
    return { isPassing, delivery: isPassing ? 'unknown' : 'answered' };
  }
  // The client throws this one as a plain error.
  if (wordsFor(error).startsWith("Server's protocol version")) return { isPassing: false, delivery: 'answered' };
  const isLasting = causesOf(error).some(
    ({ name, code }) => name === 'InsufficientScopeError' || LASTING_SYSTEM_CODE.test(String(code)),
  );
  return { isPassing: !isLasting, delivery: 'unknown' };
}

/** Whether fetch failed before it had a connection to write to. */
export function isConnectFailure(error: unknown): boolean {
  return causesOf(error).some(
    ({ syscall, code }) => syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT',
  );
}

/** What went wrong. It may hold secrets. */
export function wordsFor(error: unknown): string {
  const words = causesOf(error).flatMap((link) => {
    if (!(link instanceof SdkHttpError)) return link.message || (link.code ?? '');
    const { text } = link.data;
    return [`HTTP ${link.status}`, link.message, typeof text === 'string' ? text : ''];
  });
  return words.filter((part, i) => part && !words.slice(0, i).some((earlier) => earlier.includes(part))).join(': ');
}

function causesOf(error: unknown): NodeJS.ErrnoException[] {
  const links: NodeJS.ErrnoException[] = [];
  // Node reports the failures of a host's several addresses as `errors`.
  type Link = (Error & { errors?: unknown[] }) | undefined;
  for (let link = error as Link; link && links.length < 6; link = (link.cause ?? link.errors?.[0]) as Link) {
    links.push(link);
  }
  return links;
}
