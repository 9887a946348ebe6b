import { Refusal } from "../model/errors.js";
import type { Schedule } from "../model/schedule.js";
import { Series } from "./series.js";
import { DAY } from "./units.js";
import { trailingOffset, zoneNamed } from "./zone.js";

const DATE = /(\d{4}-\d\d-\d\d)/;
const TIME = /(\d\d:\d\d)(?::(\d\d)(?:[.,](\d+))?)?/;
const OFFSET = /(Z|UTC|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)/;
const DATE_TIME = new RegExp(`^${DATE.source}(?:[T ]${TIME.source} ?${OFFSET.source}?)?$`, "i");

/** Reads an ISO 8601 date or time. Without an offset it is in `timezone`; a bare date is that day's given edge. */
export function parseInstant(text: string | Date, timezone: string, edge: "start" | "end"): number {
  if (text instanceof Date && !Number.isNaN(text.getTime())) return text.getTime();
  if (typeof text !== "string") throw notADate(String(text));
  const [, date, time, seconds = "00", fraction = "", offset] = DATE_TIME.exec(text.trim()) ?? [];
  const written = `${date}T${time ?? "00:00"}:${seconds}.${fraction.padEnd(3, "0").slice(0, 3)}Z`;
  // Date rolls February 30 over into March, so only a date that reads back the same is real.
  if (new Date(written).toJSON() !== written) throw notADate(text);
  const wall = Date.parse(written);
  if (offset) return wall - trailingOffset(offset);
  const zone = zoneNamed(timezone);
  if (time) return zone.instantAt(wall);
  return edge === "start" ? zone.firstReaches(wall) : zone.firstReaches(wall + DAY) - 1;
}

function notADate(text: string): Refusal {
  return new Refusal(
    "invalid",
    `"${text}" is not a valid date. Write a day of the calendar as 2024-03-01, 2024-03-01 06:30, ` +
      "2024-03-01T06:30:00Z or 2024-03-01T06:30:00+01:00.",
  );
}

/** Reads a run's date. A bare date means that day's first tick, or the day's start if it has none. */
export function parseLogicalDate(text: string, schedule: Schedule): number {
  const { timetable, timezone } = schedule;
  const start = parseInstant(text, timezone, "start");
  if (!timetable || timetable.kind === "once") return start;
  const tick = new Series(timetable, schedule, start).seek(start, 1);
  return tick <= parseInstant(text, timezone, "end") ? tick : start;
}

/** The day of `instant` in a zone, as YYYY-MM-DD. */
export function dateIn(timezone: string, instant: number): string {
  return new Date(zoneNamed(timezone).wallAt(instant)).toISOString().slice(0, 10);
}
