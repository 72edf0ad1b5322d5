const CREDENTIAL =
  /\b(?:Bearer\s+\S+|(?:sk|pk|gsk|xai|key|AIza)[-_][\w*.-]{6,}|(?=[\w-]*\d)[\w-]{32,})|(?<=:\/\/)[^/\s@]+(?=@)|(?<=[?&][\w-]+=)[^&\s]+/g;
/** No more of an error is ever shown, and the pattern is slow on long words. */
const READ_CHARS = 4000;

/** Hides the `credentials` that are known, and whatever looks like one. */
export function redact(text: string, credentials: string[] = []): string {
  return credentials
    .reduce((safe, secret) => safe.replaceAll(secret, '[hidden]'), text)
    .slice(0, READ_CHARS)
    .replace(CREDENTIAL, '[hidden]');
}
