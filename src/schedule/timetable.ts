import { Refusal } from "../model/errors.js";
import type { Interval, Schedule, Tick } from "../model/schedule.js";
import { type Repeating, Series, tickOver } from "./series.js";
import { DAY, MINUTE, SECOND } from "./units.js";
import { zoneNamed } from "./zone.js";

const LONGEST_PERIOD = 36_525 * DAY;

/** Refuses a schedule that is malformed or can never fire. */
export function checkSchedule(schedule: Schedule): void {
  const { timetable, timezone, start, end } = schedule;
  zoneNamed(timezone);
  if (start !== null && end !== null && end < start) {
    throw new Refusal("invalid", `The schedule's end (${iso(end)}) is before its start (${iso(start)}).`);
  }
  if (!timetable || timetable.kind === "once") return;
  checkDurations(timetable);
  const first = new Series(timetable, schedule, start ?? 0).seek(start ?? 0, 1);
  if (start !== null && end !== null && first > end) {
    throw new Refusal(
      "invalid",
      `The schedule never fires between its start (${iso(start)}) and its end (${iso(end)}): ` +
        `its first tick would be at ${iso(first)}.`,
    );
  }
}

function checkDurations(timetable: Repeating): void {
  if ("intervalMs" in timetable && !(timetable.intervalMs >= 0)) {
    throw new Refusal("invalid", `A schedule's data interval cannot be negative, but is ${timetable.intervalMs} ms.`);
  }
  if ("cron" in timetable) return;
  const period = timetable.kind === "every" ? timetable.everyMs : timetable.deltaMs;
  if (!Number.isInteger(period) || period < SECOND || period > LONGEST_PERIOD) {
    throw new Refusal(
      "invalid",
      `A schedule cannot repeat every ${period} ms: the period must be from 1 second to 100 years, in whole milliseconds.`,
    );
  }
}

function iso(instant: number): string {
  return new Date(instant).toISOString();
}

/** The timetable's own answer, as Airflow gives it, for the run after the one that covered `previous`. */
export function nextTick(schedule: Schedule, previous: Interval | null, now: number): Tick | null {
  const { timetable, start, end } = schedule;
  if (!timetable) return null;
  if (timetable.kind === "once") {
    const instant = start ?? now;
    return previous || instant > (end ?? Infinity) ? null : tickOver(instant, instant);
  }
  // Each bound counts a delta timetable's points from its own origin.
  const from = (origin: number): Series => new Series(timetable, schedule, origin);
  const bounds: number[] = [];
  if (previous) bounds.push(from(previous.end).firstDueAfter(previous.end));
  if (start !== null) bounds.push(from(start).seek(start, 1));
  if (bounds.length === 0 && timetable.kind === "cron_trigger") bounds.push(recentOrNext(from(now), now));
  if (bounds.length === 0 || !schedule.catchup) {
    bounds.push(from(timetable.kind === "delta_trigger" ? now : 0).lastDueBy(now));
  }
  const point = Math.max(...bounds);
  return point > (end ?? Infinity) ? null : from(point).tickAt(point);
}

/** With nothing else to go by, Airflow still runs a tick that is late by a tenth of its period, or five minutes. */
function recentOrNext(series: Series, now: number): number {
  const [recent, next] = [series.seek(now, -1), series.seek(now, 1)];
  return now - recent <= Math.max((next - recent) / 10, 5 * MINUTE) ? recent : next;
}

/** The interval of a manual run. */
export function intervalOf(schedule: Schedule, logicalDate: number): Interval {
  const { timetable } = schedule;
  if (!timetable || timetable.kind === "once") return { start: logicalDate, end: logicalDate };
  if ("intervalMs" in timetable) return { start: logicalDate - timetable.intervalMs, end: logicalDate };
  const series = new Series(timetable, schedule, logicalDate);
  return series.tickAt(series.lastDueBy(logicalDate)).interval;
}
