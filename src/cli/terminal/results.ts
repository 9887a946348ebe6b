import type { DagSpec } from "../../model/dag.js";
import { isRecord, type Json } from "../../model/values.js";
import type { Screen } from "./screen.js";
import { harmless, paint } from "./text.js";

const MAX_RESULTS = 10;
const MAX_LINES = 40;

export interface Result {
  taskId: string;
  label: string;
  value(): Json;
}

const isLines = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((line) => typeof line === "string");

function fieldText(value: unknown, screen: Screen): string {
  if (typeof value === "string") return value;
  const isFile = isRecord(value) && Object.keys(value).sort().join() === "bytes,key,name";
  return isFile ? `${value.name} (${value.bytes} bytes, saved with the run)` : screen.fit(JSON.stringify(value), 0);
}

/** A `summary` of lines comes first as it stands, and other fields as `name: value`. */
function linesOf(value: Json, screen: Screen): string[] {
  if (!isRecord(value)) return fieldText(value, screen).split("\n");
  const { summary, ...rest } = value;
  const fields = Object.entries(isLines(summary) ? rest : value).map(
    ([name, field]) => `${name}: ${fieldText(field, screen)}`,
  );
  return [...(isLines(summary) ? summary : []), ...fields];
}

/** Prints the results that no later result came after. */
export function printLastResults(screen: Screen, spec: DagSpec, results: Result[]): void {
  const withResult = new Set(results.map(({ taskId }) => taskId));
  const followed = new Set<string>();
  for (const { id, upstream } of spec.tasks.toReversed()) {
    if (withResult.has(id) || followed.has(id)) for (const parent of upstream) followed.add(parent);
  }
  const last = results.filter(({ taskId }) => !followed.has(taskId));
  for (const { label, value } of last.slice(0, MAX_RESULTS)) {
    const lines = linesOf(value(), screen);
    const shown = [...lines.slice(0, MAX_LINES), ...(lines.length > MAX_LINES ? ["…"] : [])];
    screen.print(
      `\n${paint("bold", harmless(label), screen.stream)}\n${harmless(shown.join("\n")).replace(/^/gm, "  ")}`,
    );
  }
  if (last.length > MAX_RESULTS) screen.print(`\n… and ${last.length - MAX_RESULTS} more results`);
}
