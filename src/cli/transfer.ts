// The files of `import` and `export`. `-` stands for stdin or stdout.
import { closeSync, fchmodSync, fstatSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { FileFormat } from "../services/secrets/files.js";
import { note, say } from "./terminal/text.js";

const OWNER_ONLY = 0o600;

export const readInput = async (file: string): Promise<string> =>
  file === "-" ? text(process.stdin) : readFileSync(file, "utf8");

export async function formatOf(file: string): Promise<FileFormat> {
  return file === "-" ? "json" : (await import("../services/secrets/files.js")).formatOfFile(file);
}

/** Only its owner may read the file, since most exports hold secrets. */
export function writeExport(file: string, content: string): void {
  if (file === "-") {
    process.stdout.write(content);
    return;
  }
  const descriptor = openSync(file, "w", OWNER_ONLY);
  if (fstatSync(descriptor).isFile()) fchmodSync(descriptor, OWNER_ONLY);
  writeFileSync(descriptor, content);
  closeSync(descriptor);
  note(`Wrote ${file}.`);
}

export function reportImport({ created, updated, skipped }: Record<"created" | "updated" | "skipped", string[]>): void {
  say(`Created ${created.length}, updated ${updated.length}, skipped ${skipped.length}.`);
  if (skipped.length > 0) note(`Left as they were: ${skipped.join(", ")}`);
}
