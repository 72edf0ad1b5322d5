// eslint-disable-next-line @typescript-eslint/no-require-imports, no-undef -- Temporal loads converters with require.
const { defaultPayloadConverter } = require('@temporalio/common');

/** Marks what it writes, so that a test can tell who wrote a payload. */
// eslint-disable-next-line no-undef
exports.payloadConverter = {
  toPayload(value) {
    const { metadata, data } = defaultPayloadConverter.toPayload(value);
    return { metadata: { ...metadata, tagged: Uint8Array.of(1) }, data };
  },
  fromPayload: (payload) => defaultPayloadConverter.fromPayload(payload),
};
