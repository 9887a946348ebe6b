import { Refusal } from "../model/errors.js";
import type { RunType } from "../model/records.js";

const MAX_LENGTH = 250;

/** As Airflow writes them: `scheduled__2024-03-01T06:00:00+00:00`, with microseconds when there are any. */
export function runIdFor(type: RunType, instant: number, microseconds = 0): string {
  const iso = new Date(instant).toISOString();
  const fraction = `${iso.slice(-5, -1)}${String(microseconds).padStart(3, "0")}`;
  return `${type}__${iso.slice(0, -5)}${fraction === ".000000" ? "" : fraction}+00:00`;
}

export function checkRunId(runId: string): void {
  const reserved = /^(scheduled|backfill|asset_triggered)__/.exec(runId);
  if (reserved) throw new Refusal("invalid", `Run ids that start with "${reserved[0]}" are reserved. Choose another.`);
  if (runId.length > MAX_LENGTH || !/^[\w.~:+-]+$/.test(runId) || /^(\.+|~)$/.test(runId)) {
    throw new Refusal("invalid", `A run id has up to ${MAX_LENGTH} letters, digits and any of _ . ~ : + -`);
  }
}
