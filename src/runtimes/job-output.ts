import type { MaskedStream, Masker } from "../values/masking.js";
import type { LogWriter } from "./runtime.js";

type Stream = "stdout" | "stderr";
type Chunks = [Stream, string][];

/** Output is gathered for this long, so that a job that prints many short lines does not cost a write for each. */
const GATHER_MS = 5;

/**
 * Calls back once this process has read all that is waiting on its pipes now: a whole poll of the event loop lies
 * between the two immediates. That orders what a child wrote on different pipes, with no marker in its output.
 */
export function afterPendingInput(callback: () => void): void {
  setImmediate(() => setImmediate(callback));
}

/** Carries one job's stdout and stderr to its log, masked. */
export class JobOutput {
  private readonly held: Chunks[] = [];
  private gathering: Chunks | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly streams: Record<Stream, MaskedStream>;

  constructor(log: Pick<LogWriter, "write">, masker: Masker) {
    this.streams = {
      stdout: masker.stream((lines) => log.write("stdout", lines)),
      stderr: masker.stream((lines) => log.write("stderr", lines)),
    };
  }

  write(stream: Stream, chunk: string): void {
    this.gathering ??= this.gather();
    const last = this.gathering.at(-1);
    if (last?.[0] === stream) last[1] += chunk;
    else this.gathering.push([stream, chunk]);
  }

  end(): void {
    clearTimeout(this.timer);
    this.gathering = undefined;
    while (this.held.length > 0) this.release();
    this.streams.stdout.end();
    this.streams.stderr.end();
  }

  private gather(): Chunks {
    const chunks: Chunks = [];
    this.held.push(chunks);
    this.timer = setTimeout(() => {
      this.gathering = undefined;
      // Word of a secret in them may be on its way through another pipe.
      afterPendingInput(() => this.held[0] === chunks && this.release());
    }, GATHER_MS);
    return chunks;
  }

  private release(): void {
    for (const [stream, chunk] of this.held.shift() ?? []) this.streams[stream].write(chunk);
  }
}
