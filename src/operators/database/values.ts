// How values look on our side, whatever the database and the process's time zone.
import { isInteger, parse, stringify } from "lossless-json";
import type { Dialect } from "./dialects.js";

export type Row = Record<string, unknown>;

/** A number where that is exact, else a bigint. */
export function integer(value: string | bigint): number | bigint {
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : BigInt(value);
}

export function fromJson(text: string): unknown {
  return /\d{16}/.test(text)
    ? parse(text, null, (digits) => (isInteger(digits) ? integer(digits) : Number(digits)))
    : JSON.parse(text);
}

export const toJson = (value: unknown): string => stringify(value) ?? "null";

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?)?$/;

/** ISO text, since a `Date` would drop microseconds. One with a zone is moved to UTC. `infinity` and the like stay. */
export function timestamp(text: string): string {
  const [, day, time, digits = "", zone, sign, hours = 0, minutes = 0, seconds = 0] = TIMESTAMP.exec(text) ?? [];
  if (!day) return text;
  const fraction = digits.replace(/0+$/, "").padEnd(3, "0");
  const offset = (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  const whole =
    offset === 0 ? `${day}T${time}` : new Date(Date.parse(`${day}T${time}Z`) - offset).toISOString().slice(0, -5);
  return `${whole}.${fraction}${zone ? "Z" : ""}`;
}

/** For a database without a type of its own for dates, booleans or documents. */
export function toPlain(value: unknown): null | string | number | bigint | Uint8Array {
  if (value instanceof Date) return value.toISOString();
  if (typeof value === "boolean") return Number(value);
  if (typeof value === "object" && value !== null && !(value instanceof Uint8Array)) return toJson(value);
  return value as null | string | number | bigint | Uint8Array;
}

export const toHex = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("hex");

/** Why a value cannot be stored, if it cannot. Drivers would store each of these as NULL, `{}` or the like. */
export function faultOf(value: unknown, dialect: Dialect): string | undefined {
  if (typeof value === "number")
    return dialect.nonFinite || Number.isFinite(value) ? undefined : `is ${value}, which ${dialect.name} cannot hold`;
  if (value === undefined) return "is undefined. For NULL, give null";
  if (typeof value === "function" || typeof value === "symbol") return `is a ${typeof value}`;
  if (typeof value !== "object" || value === null || value instanceof Uint8Array || Array.isArray(value))
    return undefined;
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? "is an invalid date" : undefined;
  const kind = value.constructor?.name ?? "Object";
  return kind === "Object" ? undefined : `is a ${kind}. Give text, a number, a Date, bytes or plain JSON`;
}

export function checkValue(value: unknown, dialect: Dialect, place: string): unknown {
  const list = Array.isArray(value) && !dialect.arrays;
  const fault = list
    ? "is an array. Use sql.in() for a list, or JSON.stringify() for a document"
    : faultOf(value, dialect);
  if (fault) throw new TypeError(`${place} ${fault}.`);
  return value;
}

const MAX_SHOWN_LENGTH = 200;

/** For people. Text is neither escaped nor cut, since a secret in it would then slip past masking. */
export function show(value: unknown): string {
  if (value instanceof Uint8Array) return `(${value.length} bytes)`;
  if (value instanceof Date) return value.toISOString();
  const text = typeof value === "object" && value !== null ? toJson(value) : String(value);
  if (text.length > MAX_SHOWN_LENGTH) return `(${text.length} characters)`;
  return typeof value === "string" ? `'${text}'` : text;
}
