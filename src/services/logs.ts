import { hash } from "node:crypto";
import { closeSync, fstatSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { LogRef } from "../model/jobs.js";
import type { LogWriter } from "../runtimes/runtime.js";
import { LineWriter, MAX_LINE_LENGTH, MAX_LOG_BYTES, type Sink, type Stream } from "./log-writer.js";

/** With its prefix, at four bytes a character. */
const MAX_LINE_BYTES = 4 * MAX_LINE_LENGTH + 64;
const MAX_PAGE_BYTES = 4 * 2 ** 20;
const DEFAULT_PAGE_BYTES = 256 * 1024;
const LINE = /^(\S{24}) (stdout|stderr|system) (.*)$/s;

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
  size(ref: LogRef): Promise<number>;
  /** Adds lines that a worker has stamped. Giving the same ones at the same offset again changes nothing. */
  append(ref: LogRef, offset: number, lines: Buffer): Promise<void>;
  /** The lines that start within `maxBytes` of `offset`. A log that was never written is empty. */
  read(ref: LogRef, range?: { offset?: number; maxBytes?: number }): Promise<LogPage>;
  /** The text of the log's last lines. */
  tail(ref: LogRef, maxBytes: number): Promise<string>;
  removeRun(runKey: number): Promise<void>;
  removeCallback(id: number): Promise<void>;
}

/** Where logs are kept, by names that are relative paths. */
export interface LogStorage {
  writer(name: () => string): LogWriter;
  /** `read` fills the buffer from a position. */
  open(
    name: string,
  ): Promise<
    { size: number; read(buffer: Buffer, position: number): Promise<unknown>; close(): Promise<void> } | undefined
  >;
  append(name: string, offset: number, lines: Buffer): Promise<void>;
  /** A log, or a folder of them. */
  remove(name: string): Promise<void>;
}

/** Writes synchronously: a task that prints faster than the disk takes it then waits, and nothing piles up here. */
function openSink(path: string): Sink {
  mkdirSync(dirname(path), { recursive: true });
  const descriptor = openSync(path, "a");
  const { size } = fstatSync(descriptor);
  return { size, write: (lines) => writeFileSync(descriptor, lines), close: () => closeSync(descriptor) };
}

export function createLogs(folder: string, maxLogBytes: number = MAX_LOG_BYTES): Logs {
  return logsOn({
    writer(name) {
      const path = (): string => join(folder, name());
      return new LineWriter(path, () => openSink(path()), maxLogBytes);
    },
    async open(name) {
      const file = await open(join(folder, name)).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "ENOENT") throw error;
      });
      if (!file) return undefined;
      const { size } = fstatSync(file.fd);
      return {
        size,
        read: (buffer, position) => file.read(buffer, 0, buffer.length, position),
        close: () => file.close(),
      };
    },
    async append(name, offset, lines) {
      const sink = openSink(join(folder, name));
      try {
        sink.write(lines.subarray(Math.max(0, sink.size - offset)));
      } finally {
        sink.close();
      }
    },
    remove: (name) => rm(join(folder, name), { recursive: true, force: true }),
  });
}

export function logsOn(storage: LogStorage): Logs {
  const nameOf = (ref: LogRef): string =>
    "callbackId" in ref
      ? `callbacks/${ref.callbackId}.log`
      : `runs/${ref.runKey}/${fileNameOf(ref.taskId)}.${ref.mapIndex}.${ref.tryNumber}.log`;

  return {
    open: (ref) => storage.writer(() => nameOf(ref)),
    async size(ref) {
      const log = await storage.open(nameOf(ref));
      await log?.close();
      return log?.size ?? 0;
    },
    append: (ref, offset, lines) => storage.append(nameOf(ref), offset, lines),
    read: (ref, { offset = 0, maxBytes = DEFAULT_PAGE_BYTES } = {}) =>
      readPage(storage, nameOf(ref), () => offset, Math.min(maxBytes, MAX_PAGE_BYTES)),
    async tail(ref, maxBytes) {
      // Reaching back by a whole line more finds the end of a last line that is longer than `maxBytes`.
      const reach = maxBytes + MAX_LINE_BYTES;
      const { lines } = await readPage(storage, nameOf(ref), (size) => size - reach, reach);
      const bytes = Buffer.from(lines.map((line) => line.text).join("\n"));
      if (bytes.length <= maxBytes) return bytes.toString();
      const from = bytes.length - maxBytes;
      return bytes.toString("utf8", bytes.indexOf("\n", from - 1) + 1 || from).replace(/^\uFFFD+/, "");
    },
    removeRun: (runKey) => storage.remove(`runs/${runKey}`),
    removeCallback: (callbackId) => storage.remove(nameOf({ callbackId })),
  };
}

/** The hash keeps apart ids that differ only in case, in their unsafe characters or far along. */
function fileNameOf(taskId: string): string {
  return `${taskId.replace(/[^\w-]/g, "_").slice(0, 100)}.${hash("sha256", taskId).slice(0, 12)}`;
}

async function readPage(
  storage: LogStorage,
  name: string,
  offsetFor: (size: number) => number,
  maxBytes: number,
): Promise<LogPage> {
  const file = await storage.open(name);
  if (!file) return { lines: [], next: 0, size: 0 };
  try {
    const { size } = file;
    const offset = Math.max(0, Math.min(offsetFor(size), size));
    // The byte before the offset tells whether a line starts there.
    const position = Math.max(0, offset - 1);
    const buffer = Buffer.alloc(Math.min(size - position, maxBytes + 2 * MAX_LINE_BYTES));
    await file.read(buffer, position);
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
