import { crc32 } from 'node:zlib';

const STRING_TYPE = 7;

/** One message of AWS's binary event stream: two lengths and their checksum, headers, payload, and a last checksum. */
export function awsMessage(kind: 'event' | 'exception', type: string, payload: object) {
  const fields = { ':message-type': kind, [`:${kind}-type`]: type, ':content-type': 'application/json' };
  const headers = Buffer.concat(
    Object.entries(fields).flatMap(([name, value]) => [
      Buffer.of(name.length),
      Buffer.from(name),
      Buffer.of(STRING_TYPE, 0, value.length),
      Buffer.from(value),
    ]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const lengths = Buffer.concat([uint32(16 + headers.length + body.length), uint32(headers.length)]);
  return withChecksum(Buffer.concat([withChecksum(lengths), headers, body]));
}

function uint32(value: number) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

const withChecksum = (bytes: Buffer) => Buffer.concat([bytes, uint32(crc32(bytes))]);
