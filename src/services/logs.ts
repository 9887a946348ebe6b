// A log is a text file whose lines read "<ISO time> <stream> <text>".
import { createHash } from "node:crypto";
import { closeSync, fstatSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { LogRef } from "../model/jobs.js";
import type { LogWriter } from "../runtimes/runtime.js";

const MAX_LOG_BYTES = 256 * 2 ** 20;
/** Longer lines are split. */
const MAX_LINE_LENGTH = 16 * 1024;
const LINE_PIECES = new RegExp(`[^]{1,${MAX_LINE_LENGTH}}`, "gu");
/** With its prefix, at four bytes a character. */
const MAX_LINE_BYTES = 4 * MAX_LINE_LENGTH + 64;
const MAX_PAGE_BYTES = 4 * 2 ** 20;
const DEFAULT_PAGE_BYTES = 256 * 1024;
const LINE = /^(\S{24}) (stdout|stderr|system) (.*)$/s;

type Stream = Parameters<LogWriter["write"]>[0];

export interface LogLine {
  at: number;
  stream: Stream;
  text: string;
}

export interface LogPage {
  lines: LogLine[];
  /** The offset of the next page. It equals `size` at the end. */
  next: number;
  size: number;
}

export interface Logs {
  /** Appends. Writing never throws: output that the disk refuses is dropped, with a warning. */
  open(ref: LogRef): LogWriter;
  /** The lines that start within `maxBytes` of `offset`. A log that was never written is empty. */
  read(ref: LogRef, range?: { offset?: number; maxBytes?: number }): Promise<LogPage>;
  /** The text of the log's last lines. */
  tail(ref: LogRef, maxBytes: number): Promise<string>;
  removeRun(runKey: number): Promise<void>;
  removeCallback(id: number): Promise<void>;
}

export function createLogs(folder: string, maxLogBytes: number = MAX_LOG_BYTES): Logs {
  const runFolder = (runKey: number): string => join(folder, "runs", String(runKey));
  const pathOf = (ref: LogRef): string =>
    "callbackId" in ref
      ? join(folder, "callbacks", `${ref.callbackId}.log`)
      : join(runFolder(ref.runKey), `${fileNameOf(ref.taskId)}.${ref.mapIndex}.${ref.tryNumber}.log`);

  return {
    open: (ref) => new FileLogWriter(() => pathOf(ref), maxLogBytes),
    read: (ref, { offset = 0, maxBytes = DEFAULT_PAGE_BYTES } = {}) =>
      readPage(pathOf(ref), () => offset, Math.min(maxBytes, MAX_PAGE_BYTES)),
    async tail(ref, maxBytes) {
      // Reaching back by a whole line more finds the end of a last line that is longer than `maxBytes`.
      const reach = maxBytes + MAX_LINE_BYTES;
      const { lines } = await readPage(pathOf(ref), (size) => size - reach, reach);
      const bytes = Buffer.from(lines.map((line) => line.text).join("\n"));
      if (bytes.length <= maxBytes) return bytes.toString();
      const from = bytes.length - maxBytes;
      return bytes.toString("utf8", bytes.indexOf("\n", from - 1) + 1 || from).replace(/^\uFFFD+/, "");
    },
    removeRun: (runKey) => rm(runFolder(runKey), { recursive: true, force: true }),
    removeCallback: (callbackId) => rm(pathOf({ callbackId }), { force: true }),
  };
}

/** The hash keeps apart ids that differ only in case, in their unsafe characters or far along. */
function fileNameOf(taskId: string): string {
  const hash = createHash("sha256").update(taskId).digest("hex").slice(0, 12);
  return `${taskId.replace(/[^\w-]/g, "_").slice(0, 100)}.${hash}`;
}

/** Writes synchronously: a task that prints faster than the disk takes it then waits, and nothing piles up here. */
class FileLogWriter implements LogWriter {
  private descriptor: number | undefined;
  private size = 0;
  private failed = false;

  constructor(
    private readonly path: () => string,
    private readonly maxBytes: number,
  ) {}

  write(stream: Stream, text: string): void {
    try {
      this.descriptor ??= this.openFile();
      // Millrace still gets to say how the try ended.
      if (stream === "system") this.append(this.descriptor, format(stream, text));
      else if (this.size < this.maxBytes) this.appendOutput(this.descriptor, format(stream, text));
    } catch (error) {
      if (!this.failed) process.emitWarning(`Output is missing from ${this.path()}: ${(error as Error).message}`);
      this.failed = true;
    }
  }

  close(): void {
    try {
      if (this.descriptor !== undefined) closeSync(this.descriptor);
    } catch (error) {
      process.emitWarning(`Output may be missing from ${this.path()}: ${(error as Error).message}`);
    }
    this.descriptor = undefined;
  }

  private openFile(): number {
    const path = this.path();
    mkdirSync(dirname(path), { recursive: true });
    const descriptor = openSync(path, "a");
    this.size = fstatSync(descriptor).size;
    return descriptor;
  }

  private appendOutput(descriptor: number, lines: Buffer): void {
    const room = this.maxBytes - this.size;
    this.append(descriptor, lines.length > room ? lines.subarray(0, lines.indexOf("\n", room) + 1) : lines);
    if (this.size < this.maxBytes) return;
    this.write("system", `This log has reached its limit of ${this.maxBytes / 2 ** 20} MB. Later output is dropped.`);
  }

  private append(descriptor: number, lines: Buffer): void {
    // A failed write may have left half a line.
    if (this.failed) writeFileSync(descriptor, "\n");
    writeFileSync(descriptor, lines);
    this.size += lines.length;
    this.failed = false;
  }
}

function format(stream: Stream, text: string): Buffer {
  const prefix = `${new Date().toISOString()} ${stream} `;
  const lines = text
    .replace(/\r?\n$/, "")
    .split(/\r?\n/)
    .flatMap((line) => (line.length > MAX_LINE_LENGTH ? (line.match(LINE_PIECES) as string[]) : line));
  return Buffer.from(`${prefix}${lines.join(`\n${prefix}`)}\n`);
}

async function readPage(path: string, offsetFor: (size: number) => number, maxBytes: number): Promise<LogPage> {
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  if (!file) return { lines: [], next: 0, size: 0 };
  try {
    const { size } = await file.stat();
    const offset = Math.max(0, Math.min(offsetFor(size), size));
    // The byte before the offset tells whether a line starts there.
    const position = Math.max(0, offset - 1);
    const buffer = Buffer.alloc(Math.min(size - position, maxBytes + 2 * MAX_LINE_BYTES));
    await file.read(buffer, 0, buffer.length, position);
    const start = offset === 0 ? 0 : buffer.indexOf("\n") + 1 || buffer.length;
    const end = buffer.indexOf("\n", Math.max(start, offset - position + Math.max(1, maxBytes)) - 1) + 1;
    const wholeEnd = Math.max(start, end || buffer.lastIndexOf("\n") + 1);
    const lines = buffer.toString("utf8", start, wholeEnd).split("\n").flatMap(parseLine);
    const next = position + wholeEnd;
    // A line that is still being written does not count yet.
    return { lines, next, size: end ? size : next };
  } finally {
    await file.close();
  }
}

function parseLine(line: string): LogLine[] {
  const [, time, stream, text = ""] = LINE.exec(line) ?? [];
  return time ? [{ at: Date.parse(time), stream: stream as Stream, text }] : [];
}
