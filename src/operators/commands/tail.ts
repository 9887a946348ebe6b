const NEWLINE = 10;

/** The end of a stream, in flat memory. Only whole lines are given out: half of a secret would escape masking. */
export class Tail {
  readonly #chunks: Buffer[] = [];
  #bytes = 0;

  constructor(private readonly maxBytes: number) {}

  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes <= 2 * this.maxBytes) return;
    const kept = Buffer.concat(this.#chunks.splice(0)).subarray(-this.maxBytes - 1);
    this.#chunks.push(kept);
    this.#bytes = kept.length;
  }

  /** The last lines that fit, less blank ones at the end. Undefined when not even one fits. */
  lines(): string[] | undefined {
    const all = Buffer.concat(this.#chunks);
    const cut = all.length > this.maxBytes;
    const lines = all
      .subarray(-this.maxBytes - 1)
      .toString()
      .split(/\r?\n/)
      .slice(cut ? 1 : 0);
    while (lines.at(-1) === "") lines.pop();
    return cut && lines.length === 0 ? undefined : lines;
  }

  get endsMidLine(): boolean {
    return (this.#chunks.at(-1)?.at(-1) ?? NEWLINE) !== NEWLINE;
  }
}
