import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const RECORDED = join(import.meta.dirname, "data");

/** The cases in `<folder>/<name>.jsonl`, or none if it is not there. */
export function readCases(name: string, folder = RECORDED) {
  const path = join(folder, `${name}.jsonl`);
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
  return lines.filter((line) => line.trim()).map((line) => JSON.parse(line.trim()));
}
