// A payload converter that writes JSON backwards, so that whatever bypasses it fails.
/* global exports, TextDecoder, TextEncoder */
const bytesOf = (text) => new TextEncoder().encode(text);

exports.payloadConverter = {
  toPayload: (value) => ({
    metadata: { encoding: bytesOf('json/reversed') },
    data: bytesOf(JSON.stringify({ value })).reverse(),
  }),
  fromPayload: ({ data }) => JSON.parse(new TextDecoder().decode(Uint8Array.from(data).reverse())).value,
};
