// The text and the reasoning of one step of a reply. A model call that is tried again often says the same, so what a page
// has been shown is taken back only once the new text differs.
import type { UIMessageChunk } from 'ai';

const KINDS = ['reasoning', 'text'] as const;
type Kind = (typeof KINDS)[number];

const DISCARDED = { coppice: { isDiscarded: true } };

export class StepText {
  #written = { reasoning: '', text: '' };
  #shown = { reasoning: '', text: '' };
  #ids: Partial<Record<Kind, string>> = {};
  #parts = 0;
  #wasReset = false;

  /** `resetStep` says that the page knows the chunk of that name. */
  constructor(private readonly resetStep: boolean) {}

  get isEmpty(): boolean {
    return KINDS.every((kind) => !this.#written[kind] && !this.#shown[kind]);
  }

  add(kind: Kind, text: string): void {
    this.#written[kind] += text;
  }

  reset(): void {
    this.#written = { reasoning: '', text: '' };
    this.#wasReset = true;
  }

  /** What the page lacks. Text waits for this, so a replay never shows what was reset. */
  *news(isWhole = false): Generator<UIMessageChunk> {
    if (this.#wasReset && this.#differs(isWhole)) yield* this.#takeBack();
    for (const kind of KINDS) {
      const delta = this.#written[kind].slice(this.#shown[kind].length);
      if (!delta) continue;
      if (!this.#ids[kind]) yield { type: `${kind}-start`, id: (this.#ids[kind] = `${++this.#parts}`) };
      yield { type: `${kind}-delta`, id: this.#ids[kind], delta };
      this.#shown[kind] = this.#written[kind];
    }
  }

  /** Ends the parts, and starts afresh. */
  *end(): Generator<UIMessageChunk> {
    yield* this.news(true);
    yield* this.#endParts();
    this.#written = { reasoning: '', text: '' };
  }

  /** A new stream knows none of the parts that an earlier one began. */
  forgetParts(): void {
    this.#ids = {};
  }

  #differs(isWhole: boolean): boolean {
    return KINDS.some((kind) => {
      const [written, shown] = [this.#written[kind], this.#shown[kind]];
      // A reply that is said anew from the store comes without its reasoning.
      return !written.startsWith(shown) && !(shown.startsWith(written) && (!isWhole || kind === 'reasoning'));
    });
  }

  *#takeBack(): Generator<UIMessageChunk> {
    yield* this.#endParts(DISCARDED);
    if (this.resetStep) yield { type: 'reset-step' } as unknown as UIMessageChunk;
  }

  *#endParts(providerMetadata?: typeof DISCARDED): Generator<UIMessageChunk> {
    for (const kind of KINDS) {
      const id = this.#ids[kind];
      if (id) yield { type: `${kind}-end`, id, providerMetadata };
    }
    [this.#ids, this.#shown, this.#wasReset] = [{}, { reasoning: '', text: '' }, false];
  }
}
