import type { Interval, Schedule, Tick, Timetable } from "../../src/model/schedule.js";
import { backfillTicks } from "../../src/schedule/backfill.js";

/** An instant from UTC text such as "2024-03-01T06:00". */
export const at = (text: string) => Date.parse(`${text}Z`);

export const minuteOf = (instant: number) => new Date(instant).toISOString().slice(0, 16);

export const spell = ({ start, end }: Interval) => `${minuteOf(start)} to ${minuteOf(end)}`;

export function scheduleOf(timetable: Timetable | string | null, options: Partial<Schedule> = {}): Schedule {
  return {
    timetable: typeof timetable === "string" ? { kind: "cron", cron: timetable } : timetable,
    timezone: "UTC",
    start: null,
    end: null,
    catchup: false,
    ...options,
  };
}

export function ticksBetween(schedule: Schedule, from: number, to: number, backwards = false): Tick[] {
  return [...backfillTicks(schedule, { from, to, backwards, after: null }, at("2200-01-01T00:00"))];
}
