// Reads stack traces. A bundle's source map is read only when an error passes through it.
import { SourceMap, type SourceMapping } from "node:module";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { StackFrame } from "../../model/errors.js";
import { CODE_FILE, manifestIn } from "./layout.js";

const FRAME = /^\s+at (?:async )?(?:(.+?) \()?(.+):(\d+):(\d+)\)?$/;
/** How Node begins the stack of an error in linking: the place, the line, and carets under the culprit. */
const HEADER = /^(file:\/\/.+):(\d+)\n.*\n(\s*)\^/;
const MAX_LINE_LENGTH = 5000;

type Mapper = (frame: StackFrame) => StackFrame | undefined;

function mapperFor(folder: string): Mapper {
  const manifest = manifestIn(folder);
  const map = new SourceMap(JSON.parse(manifest.map));
  return (frame) => {
    const entry = map.findEntry(frame.line - 1, (frame.column ?? 1) - 1) as SourceMapping;
    // The bundler's own helpers have no source.
    if (entry.generatedLine !== frame.line - 1) return undefined;
    const { originalSource: file, originalLine: line, originalColumn: column } = entry;
    return {
      ...frame,
      file,
      line: line + 1,
      // The bundler may have put a declaration ahead of the first line's code.
      column: line === 0 ? undefined : column + 1,
      own: true,
      source: manifest.texts[file]?.split(/\r\n?|\n/)[line]?.trim(),
    };
  };
}

/** The innermost first. Frames in a bundle are given as the user's file and line, in that version. */
export function framesOf(stack: string): StackFrame[] {
  const header = HEADER.exec(stack);
  const lines = stack.split("\n").filter((line) => line.length < MAX_LINE_LENGTH);
  if (header) lines.unshift(` at ${header[1]}:${header[2]}:${(header[3]?.length ?? 0) + 1}`);
  const mappers = new Map<string, Mapper>();
  return lines.flatMap((text) => {
    const [, name, file, line, column] = FRAME.exec(text) ?? [];
    if (!file) return [];
    const frame = { function: name, file, line: Number(line), column: Number(column), own: false };
    try {
      if (file.startsWith("file://")) frame.file = fileURLToPath(file);
      if (basename(frame.file) !== CODE_FILE) return [frame];
      const mapper = mappers.get(file) ?? mapperFor(dirname(frame.file));
      mappers.set(file, mapper);
      return [mapper(frame) ?? frame];
    } catch {
      // The cache may have been emptied. The error still has to be reported.
      return [frame];
    }
  });
}
