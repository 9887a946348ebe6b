import { availableParallelism } from "node:os";
import type { RuntimeOptions } from "../../runtime.js";
import type { LoadRequest } from "./messages.js";
import { type Loaded, ParserProcess } from "./parser-process.js";

const WIDTH = Math.min(Math.max(availableParallelism(), 2), 4);
/** After this long a file gives up its place, though it goes on loading, so that a hanging one holds nobody up. */
const PATIENCE_MS = 200;
const MAX_PROCESSES = 32;
const IDLE_MS = 10_000;

/** Warm parser processes, started on demand and ended when idle. */
export class ParserPool {
  private readonly all = new Set<ParserProcess>();
  private readonly idle: ParserProcess[] = [];
  private readonly waiting: (() => void)[] = [];
  private prompt = 0;
  private overdue = 0;
  private idleTimer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(private readonly options: RuntimeOptions) {}

  /** `prepare` is called when the file's turn comes, so that a long queue costs nothing. */
  async load(prepare: () => LoadRequest): Promise<Loaded> {
    await new Promise<void>((resolve) => {
      this.waiting.push(resolve);
      this.admit();
    });
    let count: "prompt" | "overdue" = "prompt";
    let patience: NodeJS.Timeout | undefined;
    const giveWay = (): void => {
      this.prompt--;
      this.overdue++;
      count = "overdue";
      this.admit();
    };
    try {
      if (this.closed) throw new Error("Millrace is stopping.");
      const request = prepare();
      const parser = this.take();
      const loaded = await parser.load(request, () => {
        // When many are slow, the machine or a heavy import is the cause, and more processes would make it worse.
        patience = setTimeout(giveWay, PATIENCE_MS * (1 + Math.floor(this.overdue / WIDTH)));
      });
      if (parser.reusable) this.idle.push(parser);
      else parser.kill();
      return loaded;
    } finally {
      clearTimeout(patience);
      this[count]--;
      this.admit();
      clearTimeout(this.idleTimer);
      this.idleTimer = setTimeout(() => this.endIdle(), IDLE_MS).unref();
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const parser of this.all) parser.kill();
    await Promise.all([...this.all].map((parser) => parser.closed));
  }

  private admit(): void {
    while (this.waiting.length > 0 && this.prompt < WIDTH && this.prompt + this.overdue < MAX_PROCESSES) {
      this.prompt++;
      this.waiting.shift()?.();
    }
  }

  private take(): ParserProcess {
    for (let warm = this.idle.pop(); warm; warm = this.idle.pop()) if (warm.reusable) return warm;
    const parser = new ParserProcess(this.options);
    this.all.add(parser);
    void parser.closed.then(() => this.all.delete(parser));
    return parser;
  }

  private endIdle(): void {
    for (const parser of this.idle.splice(0)) parser.kill();
  }
}
