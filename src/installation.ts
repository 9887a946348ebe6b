import { readFileSync } from "node:fs";
import { join } from "node:path";

/** A path inside this installation of Millrace. Child processes start from `dist/`, even when `src/` is under test. */
export function installed(...path: string[]): string {
  return join(import.meta.dirname, "..", ...path);
}

export function installedVersion(): string {
  return JSON.parse(readFileSync(installed("package.json"), "utf8")).version;
}
