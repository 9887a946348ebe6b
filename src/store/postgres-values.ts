// Makes PostgreSQL take and give values as SQLite does, so that no value can fail a commit on only one of them.
import pg from "pg";

/** PostgreSQL's text cannot hold NUL. This non-character stands before a `0` in its place, and doubles itself. */
const ESCAPE = "\uFFFF";

function escaped(text: string): string {
  if (!text.includes("\0") && !text.includes(ESCAPE)) return text;
  return text.replaceAll(ESCAPE, ESCAPE + ESCAPE).replaceAll("\0", `${ESCAPE}0`);
}

function unescaped(text: string): string {
  return text.includes(ESCAPE) ? text.replace(/\uFFFF(.)/g, (_, next) => (next === "0" ? "\0" : next)) : text;
}

export function parameterOf(value: unknown): unknown {
  if (typeof value === "string") return escaped(value);
  if (Array.isArray(value)) return value.map(parameterOf);
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  // Every numeric column is an integer.
  const { MAX_SAFE_INTEGER: most } = Number;
  return Number.isNaN(value) ? null : Math.max(-most, Math.min(most, Math.round(value)));
}

const { INT8, NUMERIC, TEXT } = pg.types.builtins;

export const types = new pg.TypeOverrides();
types.setTypeParser(INT8, Number);
types.setTypeParser(NUMERIC, Number);
types.setTypeParser(TEXT, unescaped);
