import { Refusal } from "./errors.js";

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const MAX_DAYS = 36_500;

/** Milliseconds, from a number and a unit: "250ms", "30s", "5m", "1.5h", "7d". */
export function parseDuration(text: string): number {
  const [, amount, unit] = /^((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)(ms|s|m|h|d)$/.exec(text) ?? [];
  if (!unit) {
    throw new Refusal("invalid", `"${text}" is not a duration. Write a number and ms, s, m, h or d, such as "30s".`);
  }
  const milliseconds = Math.round(Number(amount) * UNITS[unit as keyof typeof UNITS]);
  if (milliseconds > MAX_DAYS * UNITS.d) {
    throw new Refusal("invalid", `"${text}" is too long. A duration is at most ${MAX_DAYS}d.`);
  }
  return milliseconds;
}

/** For people: "250ms", "1.5s", "5m", "1h 30m". From a minute up, it is rounded to seconds. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < UNITS.s) return `${Math.round(milliseconds)}ms`;
  if (milliseconds < UNITS.m) return `${Math.round(milliseconds / 10) / 100}s`;
  let rest = Math.round(milliseconds / UNITS.s) * UNITS.s;
  const parts: string[] = [];
  for (const [unit, size] of Object.entries(UNITS)) {
    if (rest >= size) parts.push(`${Math.floor(rest / size)}${unit}`);
    rest %= size;
  }
  return parts.join(" ");
}
