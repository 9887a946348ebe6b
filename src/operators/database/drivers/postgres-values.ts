import pg from "pg";
import { fromJson, integer, timestamp, toHex, toJson } from "../values.js";

type Parser = (text: string) => unknown;

const { builtins } = pg.types;
const standard = pg.types.getTypeParser as (oid: number) => Parser;
const TEXT_ARRAY = 1009;

/** The types that the driver would round or move to local time: the type, that of its arrays, and our parser. */
const EXACT: [number, number, Parser][] = [
  [builtins.INT8, 1016, integer],
  [builtins.NUMERIC, 1231, String],
  [builtins.DATE, 1182, String],
  [builtins.INTERVAL, 1187, String],
  [builtins.TIMESTAMP, 1115, timestamp],
  [builtins.TIMESTAMPTZ, 1185, timestamp],
  [builtins.JSON, 199, fromJson],
  [builtins.JSONB, 3807, fromJson],
  [600, 1017, String], // point
  [builtins.CIRCLE, 719, String],
];

function parseItems(item: unknown, parse: Parser): unknown {
  if (Array.isArray(item)) return item.map((inner) => parseItems(inner, parse));
  return item === null ? null : parse(item as string);
}

const parsers = new Map<number, Parser>(
  EXACT.flatMap(([type, arrayType, parse]) => [
    [type, parse],
    [arrayType, (text: string) => parseItems(standard(TEXT_ARRAY)(text), parse)],
  ]),
);

export const types = { getTypeParser: (oid: number) => parsers.get(oid) ?? standard(oid) } as pg.CustomTypesConfig;

export const isJson = (oid: number): boolean => oid === builtins.JSON || oid === builtins.JSONB;

function arrayItem(item: unknown): string {
  if (item === null || item === undefined) return "NULL";
  return Array.isArray(item) ? toText(item) : `"${toText(item).replace(/["\\]/g, "\\$&")}"`;
}

/** As the server reads a value that is not null. The driver would write a date in local time. */
export function toText(value: unknown): string {
  if (typeof value !== "object") return String(value);
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return `\\x${toHex(value)}`;
  return Array.isArray(value) ? `{${value.map(arrayItem).join(",")}}` : toJson(value);
}

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** Rows in COPY's text format. `json` marks the columns in which an array is a document. */
export function copyText(rows: unknown[][], json: boolean[]): string {
  const field = (value: unknown, column: number): string => {
    if (value === null) return "\\N";
    const text = json[column] && typeof value === "object" ? toJson(value) : toText(value);
    return text.replace(/[\\\t\n\r]/g, (character) => ESCAPES[character] as string);
  };
  return rows.map((row) => `${row.map(field).join("\t")}\n`).join("");
}
