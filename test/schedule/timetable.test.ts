import { describe, expect, test } from "vitest";
import { Refusal } from "../../src/model/errors.js";
import { checkSchedule, intervalOf, nextTick } from "../../src/schedule/timetable.js";
import { DAY, HOUR } from "../../src/schedule/units.js";
import { at, minuteOf, scheduleOf, spell, ticksBetween } from "./support.js";

describe("checkSchedule", () => {
  const [start, end] = [at("2024-03-02T01:00"), at("2024-03-02T05:00")];

  test.each([
    [scheduleOf("0 24 * * *"), 'the hour cannot be "24". It takes 0 to 23'],
    [scheduleOf("0 0 0 * *"), 'the day of the month cannot be "0"'],
    [scheduleOf("0 0 * JUNE *"), 'the month cannot be "JUNE"'],
    [scheduleOf("0 0 * * MO"), 'the day of the week cannot be "MO"'],
    [scheduleOf("0 0 * * * 60"), 'the second cannot be "60"'],
    [scheduleOf("1,,2 * * * *"), 'the minute cannot be ""'],
    [scheduleOf("*/0 * * * *"), "steps of 1 or more"],
    [scheduleOf("daily"), "@daily"],
    [scheduleOf(""), "five fields"],
    [scheduleOf("0 0 * * * 0 2030"), "five fields"],
    [scheduleOf("0 0 1W,15W * *"), "W takes a single day"],
    [scheduleOf("0 0 15 * MON#1"), "the day of the month must be *"],
    [scheduleOf("0 0 30 2 *"), "never fires"],
    [scheduleOf("0 0 31 4,6 *", { timezone: "Europe/Berlin" }), "never fires"],
    [scheduleOf(null, { timezone: "Europe/Berln" }), 'Unknown time zone "Europe/Berln"'],
    [scheduleOf("@daily", { start: end, end: start }), "is before its start"],
    [scheduleOf("@daily", { start, end }), "its first tick would be at 2024-03-03T00:00"],
    [scheduleOf({ kind: "every", everyMs: 999 }), "from 1 second"],
    [scheduleOf({ kind: "every", everyMs: Number.NaN }), "from 1 second"],
    [scheduleOf({ kind: "every", everyMs: 1e16 }), "to 100 years"],
    [scheduleOf({ kind: "cron_trigger", cron: "@daily", intervalMs: -1 }), "cannot be negative"],
  ])("refuses %j", (schedule, cause) => {
    expect(() => checkSchedule(schedule)).toThrow(Refusal);
    expect(() => checkSchedule(schedule)).toThrow(cause);
  });

  test.each([
    scheduleOf(null),
    scheduleOf({ kind: "once" }, { start, end }),
    scheduleOf({ kind: "every", everyMs: 1000 }),
    scheduleOf("0 5 * * *", { start, end }),
    scheduleOf("0 0 30 2 MON"),
  ])("accepts %j", (schedule) => {
    expect(() => checkSchedule(schedule)).not.toThrow();
  });
});

describe("cron syntax", () => {
  test.each([
    ["@quarterly", "2024-04-01T00:00", "2024-07-01T00:00"],
    [" @Daily\n", "2024-02-02T00:00", "2024-02-03T00:00"],
    ["0\t9  ? * mon", "2024-02-05T09:00", "2024-02-12T09:00"],
    ["0 0 15,L * *", "2024-02-15T00:00", "2024-02-29T00:00"],
    ["0 0 28-L * *", "2024-02-28T00:00", "2024-02-29T00:00"],
    ["0 0 1W 6,9 *", "2024-06-03T00:00", "2024-09-02T00:00"],
    ["0 0 31W 3,6 *", "2024-03-29T00:00", "2024-06-28T00:00"],
    ["0 0 * * 7/3", "2024-02-03T00:00", "2024-02-04T00:00"],
    ["0 5-5 * * *", "2024-02-01T05:00", "2024-02-02T05:00"],
    ["0 21-4/5 * * *", "2024-02-01T02:00", "2024-02-01T21:00"],
    ["0 0 * 2 THU#5", "2024-02-29T00:00", "2052-02-29T00:00"],
  ])("%j fires at %s and %s", (cron, first, second) => {
    const schedule = scheduleOf(cron, { start: at("2024-02-01T01:00"), catchup: true });
    const tick = nextTick(schedule, null, 0);
    expect(tick?.runAfter).toBe(at(first));
    expect(nextTick(schedule, tick?.interval ?? null, 0)?.interval).toEqual({ start: at(first), end: at(second) });
  });

  test("a sixth field is the second", () => {
    const ticks = ticksBetween(scheduleOf("* * * * * */20"), 1, 60_000);
    expect(ticks.map((tick) => tick.runAfter)).toEqual([20_000, 40_000, 60_000]);
  });

  test("a zone may be a fixed offset", () => {
    const [tick] = ticksBetween(scheduleOf("@daily", { timezone: "+05:30" }), 0, DAY);
    expect(minuteOf(tick.runAfter)).toBe("1970-01-01T18:30");
  });
});

describe("Millrace's timetables", () => {
  const now = at("2024-03-05T10:20");

  test("the logical date is the tick, and the interval is the period just ended", () => {
    const monday = at("2024-03-04T06:00");
    expect(nextTick(scheduleOf("0 6 * * 1-5", { start: monday, catchup: true }), null, now)).toEqual({
      runAfter: monday,
      logicalDate: monday,
      interval: { start: at("2024-03-01T06:00"), end: monday },
    });
  });

  test("every is anchored to the start, else the epoch", () => {
    const timetable = { kind: "every", everyMs: 6 * HOUR } as const;
    const previous = { start: now, end: now };
    expect(nextTick(scheduleOf(timetable), previous, now)?.runAfter).toBe(at("2024-03-05T12:00"));
    const anchored = scheduleOf(timetable, { start: at("2024-01-01T01:17") });
    expect(nextTick(anchored, previous, now)?.runAfter).toBe(at("2024-03-05T13:17"));
  });
});

test.each([
  [null, "2024-03-05T10:20 to 2024-03-05T10:20"],
  [{ kind: "once" }, "2024-03-05T10:20 to 2024-03-05T10:20"],
  [{ kind: "cron", cron: "0 6 * * *" }, "2024-03-04T06:00 to 2024-03-05T06:00"],
  [{ kind: "cron", cron: "20 10 * * *" }, "2024-03-04T10:20 to 2024-03-05T10:20"],
  [{ kind: "every", everyMs: HOUR }, "2024-03-05T09:00 to 2024-03-05T10:00"],
  [{ kind: "cron_trigger", cron: "0 6 * * *", intervalMs: HOUR }, "2024-03-05T09:20 to 2024-03-05T10:20"],
  [{ kind: "cron_data_interval", cron: "0 6 * * *" }, "2024-03-04T06:00 to 2024-03-05T06:00"],
  [{ kind: "delta_trigger", deltaMs: DAY, intervalMs: 0 }, "2024-03-05T10:20 to 2024-03-05T10:20"],
  [{ kind: "delta_data_interval", deltaMs: DAY }, "2024-03-04T10:20 to 2024-03-05T10:20"],
] as const)("a manual run of %j covers %s", (timetable, interval) => {
  expect(spell(intervalOf(scheduleOf(timetable), at("2024-03-05T10:20")))).toBe(interval);
});
