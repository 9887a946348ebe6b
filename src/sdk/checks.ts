// DAG files are not type-checked when they load, and may be plain JavaScript: so every option is checked here.

import { parseDuration } from "../model/duration.js";
import { didYouMean } from "../model/suggest.js";
import { isRecord } from "../model/values.js";

/** Throws if the value is bad. `where` names it, as in `Task "load": retries`. */
export type Check = (value: unknown, where: string) => void;

const MAX_ID_LENGTH = 250;
/** Counts are stored as 32-bit integers. */
const MAX_INTEGER = 2 ** 31 - 1;

export function toArray<T>(value: T | readonly T[] | undefined): T[] {
  return value === undefined ? [] : ([value].flat() as T[]);
}

export function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 80));
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return value.length === 0 ? "an empty array" : "this array";
  return value instanceof Promise ? "a promise" : "this object";
}

export function must(be: string, test: (value: unknown) => boolean): Check {
  return (value, where) => {
    if (!test(value)) throw new Error(`${where} must be ${be}, not ${show(value)}.`);
  };
}

export const text = must("text", (value) => typeof value === "string" && !value.includes("\0"));
export const name = must("a name", (value) => typeof value === "string" && /^[^\0]+$/.test(value));
export const flag = must("true or false", (value) => typeof value === "boolean");
export const callable = must("a function", (value) => typeof value === "function");
export const record = must("an object", isRecord);
/** For what is checked where it is used. */
export const anything: Check = () => {};

export function integer(least = -MAX_INTEGER): Check {
  const inRange = (value: number): boolean => value >= least && value <= MAX_INTEGER;
  return must(
    `a whole number from ${least} to ${MAX_INTEGER}`,
    (value) => Number.isInteger(value) && inRange(Number(value)),
  );
}

export function oneOf(...choices: string[]): Check {
  return (value, where) => {
    if (choices.includes(value as string)) return;
    const hint = typeof value === "string" ? didYouMean(value, choices) : "";
    throw new Error(`${where} must be one of ${choices.join(", ")}, not ${show(value)}.${hint}`);
  };
}

export function arrayOf(check: Check): Check {
  return (value, where) => {
    must("an array", Array.isArray)(value, where);
    for (const [index, item] of (value as unknown[]).entries()) check(item, `${where}[${index}]`);
  };
}

export const callbacks: Check = (value, where) => (Array.isArray(value) ? arrayOf(callable) : callable)(value, where);

export function duration(leastMs: number): Check {
  return (value, where) => {
    must('a duration such as "30s" or "5m"', (given) => typeof given === "string")(value, where);
    let milliseconds: number;
    try {
      milliseconds = parseDuration(value as string);
    } catch (error) {
      throw new Error(`${where}: ${(error as Error).message}`);
    }
    if (milliseconds < leastMs) throw new Error(`${where} must be at least ${leastMs}ms, not ${show(value)}.`);
  };
}

/** Airflow's names for options, where ours are not just another spelling. */
const RENAMED = new Map([
  ["trigger_rule", "rule"],
  ["default_args", "defaults"],
  ["start_date", "start"],
  ["end_date", "end"],
  ["schedule_interval", "schedule"],
  ["execution_timeout", "timeout"],
  ["priority_weight", "priority"],
  ["on_failure_callback", "onFailure"],
  ["on_success_callback", "onSuccess"],
  ["outlets", "produces"],
  ["poke_interval", "every"],
]);

/** An object with these options and no others. One that is `undefined` counts as absent. */
export function shape(checks: Record<string, Check>, required: string[] = []): Check {
  const known = Object.keys(checks);
  return (value, where) => {
    record(value, `${where}: the options`);
    const options = value as Record<string, unknown>;
    for (const [key, given] of Object.entries(options)) {
      if (!Object.hasOwn(checks, key)) {
        const renamed = RENAMED.get(key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
        const hint = didYouMean(renamed ?? key, known) || ` The options are ${known.join(", ")}.`;
        throw new Error(`${where}: unknown option "${key}".${hint}`);
      }
      if (given !== undefined) checks[key]?.(given, `${where}: ${key}`);
    }
    const missing = required.find((key) => options[key] === undefined);
    if (missing) throw new Error(`${where}: the option "${missing}" is required.`);
  };
}

export function checkId(id: unknown, kind: string, prefix = ""): void {
  if (typeof id !== "string" || !/^[\w.-]+$/.test(id) || /^\.+$/.test(id)) {
    throw new Error(`A ${kind} id must be made of A-Z, a-z, 0-9, "_", "-" and "." (not only dots), not ${show(id)}.`);
  }
  if (prefix.length + id.length > MAX_ID_LENGTH) {
    throw new Error(`The ${kind} id ${show(prefix + id)}... is longer than ${MAX_ID_LENGTH} characters.`);
  }
}

/** Calls a function that declares tasks. Those declared after an `await` would be lost, so it may not be async. */
export function declareWith<A extends unknown[], O>(where: string, build: (...given: A) => O, ...given: A): O {
  callable(build, `${where}: the last argument`);
  const output = build.constructor.name === "AsyncFunction" ? Promise.resolve() : build(...given);
  if (output instanceof Promise) {
    throw new Error(
      `${where}: the function that declares tasks must not be async. Await at the top of the file, or in a task's body.`,
    );
  }
  return output;
}
