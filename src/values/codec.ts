import { DevalueError, parse, stringify } from "devalue";
import { isRecord, type Json, MAX_VALUE_BYTES, type StoredValue } from "../model/values.js";
import { JSON_STRING_OR_NUMBER, maskValue } from "./masking.js";

const MAX_DEPTH = 1000;
/** Past this many parts a value is refused unmeasured: shared references can make its text astronomically long. */
const MAX_PARTS = 2 * MAX_VALUE_BYTES;
const USE_A_FILE = "Write it to a file with saveFile, and pass on the handle that it gives.";

// Left to itself, devalue would give a Buffer back as a Uint8Array.
const reducers = { Buffer: (value: unknown): unknown => Buffer.isBuffer(value) && [value.toString("base64")] };
const revivers = { Buffer: ([base64]: [string]): Buffer => Buffer.from(base64, "base64") };

/** Trying again would not help. */
export class UnstorableValue extends Error {
  override name = "UnstorableValue";
}

/** `undefined` is no value at all. Throws `UnstorableValue`, with the path or the size. */
export function encodeValue(value: unknown): StoredValue | undefined {
  if (value === undefined) return undefined;
  const stored = serialise(value);
  const bytes = Buffer.byteLength(stored.text);
  if (bytes > MAX_VALUE_BYTES) throw tooLarge(`${megabytes(bytes)} (${bytes} bytes),`);
  return stored;
}

export function decodeValue(stored: StoredValue): unknown {
  return stored.encoding === "json" ? JSON.parse(stored.text) : parse(stored.text, revivers);
}

/** The value for people to read, masked: `"NaN"`, `"12n"`, an ISO date, `{ Map: entries }`, `{ Bytes: base64 }`. */
export function displayValue(stored: StoredValue): Json {
  const masked = maskValue(stored);
  if (masked.encoding === "devalue") return render(decodeValue(masked), new Set(), { parts: MAX_VALUE_BYTES });
  // Other languages write integers that a number would round.
  const isRounded = (token: string): boolean => /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;
  return JSON.parse(masked.text.replace(JSON_STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${token}n"` : token)));
}

function serialise(value: unknown): StoredValue {
  try {
    return isJson(value, [], { parts: MAX_PARTS })
      ? { encoding: "json", text: JSON.stringify(value) }
      : { encoding: "devalue", text: stringify(value, reducers) };
  } catch (error) {
    if (error instanceof DevalueError) {
      throw new UnstorableValue(
        `The value cannot be stored: value${error.path} is ${describe(error.value)}. Tasks can pass on plain data, ` +
          "dates, big integers, maps, sets and bytes. For anything else, write a file with saveFile.",
      );
    }
    if (!(error instanceof RangeError)) throw error;
    throw new UnstorableValue(`The value is too large or too deeply nested to be stored. ${USE_A_FILE}`);
  }
}

/** Whether JSON gives the value back unchanged. */
function isJson(value: unknown, ancestors: unknown[], budget: { parts: number }): boolean {
  if (--budget.parts < 0) throw tooLarge("far");
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value === "string" || typeof value === "boolean" || value === null) return true;
  if (ancestors.length === MAX_DEPTH || ancestors.includes(value)) return false;
  if (isRecord(value) ? Object.getOwnPropertySymbols(value).length > 0 : !Array.isArray(value)) return false;
  ancestors.push(value);
  for (const part of Array.isArray(value) ? value : Object.values(value as object)) {
    if (!isJson(part, ancestors, budget)) return false;
  }
  ancestors.pop();
  return true;
}

function describe(value: unknown): string {
  if (typeof value !== "object") return `a ${typeof value}`;
  if (value instanceof Promise) return "a promise (await it)";
  if (isRecord(value)) return "an object with a symbol, `then` or `__proto__` as a key";
  if (Symbol.for("millrace.target") in Object(value)) return "a Ref (to get its value, pass it in `inputs`)";
  return `an instance of ${value?.constructor?.name || "a class"}`;
}

function tooLarge(extent: string): UnstorableValue {
  return new UnstorableValue(`The value is ${extent} over the limit of ${megabytes(MAX_VALUE_BYTES)}. ${USE_A_FILE}`);
}

function megabytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toFixed(1))} MB`;
}

function render(value: unknown, ancestors: Set<unknown>, budget: { parts: number }): Json {
  if (--budget.parts < 0) return "…";
  if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
  if (typeof value === "bigint") return `${value}n`;
  if (Object.is(value, -0)) return "-0";
  if (typeof value !== "object") return Number.isFinite(value) ? (value as number) : String(value);
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof Uint8Array || value instanceof ArrayBuffer) {
    return { Bytes: Buffer.from(value as Uint8Array).toString("base64") };
  }
  if (ancestors.has(value)) return "[Circular]";

  const part = (inner: unknown): Json => render(inner, ancestors, budget);
  ancestors.add(value);
  try {
    if (Array.isArray(value)) return Array.from(value.slice(0, budget.parts), part);
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, part(inner)]));
    if (value instanceof URLSearchParams || !(Symbol.iterator in value)) return String(value);
    return { [value.constructor.name]: Array.from(value as Iterable<unknown>, part) };
  } finally {
    ancestors.delete(value);
  }
}
