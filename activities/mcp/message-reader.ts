import { deserializeMessage, type JSONRPCMessage } from '@modelcontextprotocol/client';
import { MAX_MESSAGE_BYTES, oversizedReply } from './faults.ts';

const NEWLINE = 0x0a;
const EDGE_BYTES = 256;
/** A reply has three keys, so its id is at one end or the other of its large result. */
const ID_FIRST = /^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)/;
const ID_LAST = /"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;

/** Splits a server's output into messages. The client's own reader would end the connection at one that is too large. */
export class MessageReader {
  /** The line so far. Of one that is too large, only its two edges. */
  #pieces: Buffer[] = [];
  #bytes = 0;

  *read(chunk: Buffer): Generator<JSONRPCMessage> {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
      this.#add(chunk.subarray(start, end));
      const message = this.#take();
      if (message) yield message;
    }
    this.#add(chunk.subarray(start));
  }

  #add(piece: Buffer): void {
    this.#pieces.push(piece);
    this.#bytes += piece.length;
    if (this.#bytes <= MAX_MESSAGE_BYTES) return;
    const tail = Buffer.concat(this.#pieces.slice(-2)).subarray(-EDGE_BYTES);
    this.#pieces = [Buffer.concat(this.#pieces, EDGE_BYTES), tail];
  }

  #take(): JSONRPCMessage | undefined {
    const line = Buffer.concat(this.#pieces).toString();
    const isTooLarge = this.#bytes > MAX_MESSAGE_BYTES;
    this.#pieces = [];
    this.#bytes = 0;
    if (isTooLarge) {
      const id = (ID_FIRST.exec(line) ?? ID_LAST.exec(line))?.[1];
      return id === undefined ? undefined : oversizedReply(Number(id));
    }
    try {
      return deserializeMessage(line);
    } catch {
      // Servers print banners and logs there too.
      return undefined;
    }
  }
}
