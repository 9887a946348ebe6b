import type { MaskedStream, Masker } from "../values/masking.js";
import type { LogWriter } from "./runtime.js";

type Stream = "stdout" | "stderr";

/**
 * Calls back once this process has read all that is waiting on its pipes now: a whole poll of the event loop lies
 * between the two immediates. That orders what a child wrote on different pipes, with no marker in its output.
 */
export function afterPendingInput(callback: () => void): void {
  setImmediate(() => setImmediate(callback));
}

/** Carries one job's stdout and stderr to its log, masked. */
export class JobOutput {
  private readonly held: [Stream, string][] = [];
  private readonly streams: Record<Stream, MaskedStream>;

  constructor(log: Pick<LogWriter, "write">, masker: Masker) {
    this.streams = {
      stdout: masker.stream((lines) => log.write("stdout", lines)),
      stderr: masker.stream((lines) => log.write("stderr", lines)),
    };
  }

  /** The chunk waits a moment, because word of a secret in it may be on its way through another pipe. */
  write(stream: Stream, chunk: string): void {
    this.held.push([stream, chunk]);
    afterPendingInput(() => this.release(1));
  }

  end(): void {
    this.release(this.held.length);
    this.streams.stdout.end();
    this.streams.stderr.end();
  }

  private release(count: number): void {
    for (const [stream, chunk] of this.held.splice(0, count)) this.streams[stream].write(chunk);
  }
}
