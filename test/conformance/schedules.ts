import assert from "node:assert/strict";
import { Refusal } from "../../src/model/errors.js";
import type { Interval, Schedule, Tick, Timetable } from "../../src/model/schedule.js";
import { backfillTicks } from "../../src/schedule/backfill.js";
import { checkSchedule, nextTick } from "../../src/schedule/timetable.js";

/** A line of schedules.jsonl, as data/README.md describes it. */
export interface ScheduleCase {
  id: string;
  timetable: Exclude<Timetable["kind"], "cron" | "every">;
  cron?: string;
  delta?: number;
  interval?: number;
  timezone: string;
  start_date: string | null;
  end_date: string | null;
  catchup: boolean;
  now: string;
  previous?: [string, string] | null;
  limit?: number;
  backfill?: { from: string; to: string };
  expect: { runs: string[][] } | { error: string };
  suspect?: string;
}

/** Throws unless Millrace answers as the case expects. */
export function checkScheduleCase(recorded: ScheduleCase): void {
  const schedule = scheduleOf(recorded);
  if ("error" in recorded.expect) {
    assert.throws(() => checkSchedule(schedule), Refusal);
    return;
  }
  // Airflow accepts bounds that hold no tick, and makes no runs; Millrace's refusal of them is not under test here.
  checkSchedule({ ...schedule, end: null });
  const runs = ticksOf(recorded, schedule).map(({ runAfter, logicalDate, interval }) =>
    [runAfter, logicalDate, interval.start, interval.end].map(iso),
  );
  assert.deepEqual(
    runs,
    recorded.expect.runs.map((run) => run.map(iso)),
  );
}

function iso(instant: number | string): string {
  return new Date(instant).toISOString();
}

function scheduleOf(recorded: ScheduleCase): Schedule {
  return {
    timetable: timetableOf(recorded),
    timezone: recorded.timezone,
    start: recorded.start_date ? Date.parse(recorded.start_date) : null,
    end: recorded.end_date ? Date.parse(recorded.end_date) : null,
    catchup: recorded.catchup,
  };
}

function timetableOf({ timetable: kind, cron = "", delta = 0, interval = 0 }: ScheduleCase): Timetable {
  switch (kind) {
    case "cron_trigger":
      return { kind, cron, intervalMs: interval * 1000 };
    case "cron_data_interval":
      return { kind, cron };
    case "delta_trigger":
      return { kind, deltaMs: delta * 1000, intervalMs: interval * 1000 };
    case "delta_data_interval":
      return { kind, deltaMs: delta * 1000 };
    case "once":
      return { kind };
  }
}

function ticksOf(recorded: ScheduleCase, schedule: Schedule): Tick[] {
  const now = Date.parse(recorded.now);
  if (recorded.backfill) {
    const [from, to] = [Date.parse(recorded.backfill.from), Date.parse(recorded.backfill.to)];
    return [...backfillTicks(schedule, { from, to, backwards: false, after: null }, now)];
  }
  const ticks: Tick[] = [];
  let previous: Interval | null = recorded.previous
    ? { start: Date.parse(recorded.previous[0]), end: Date.parse(recorded.previous[1]) }
    : null;
  while (ticks.length < (recorded.limit ?? 0)) {
    const tick = nextTick(schedule, previous, now);
    if (!tick) break;
    ticks.push(tick);
    previous = tick.interval;
  }
  return ticks;
}
