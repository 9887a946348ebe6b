import fc from "fast-check";
import { IANAZone } from "luxon";
import { describe, expect, test } from "vitest";
import { intervalOf, nextTick } from "../../src/schedule/timetable.js";
import { DAY, MINUTE } from "../../src/schedule/units.js";
import { at, minuteOf, scheduleOf, spell, ticksBetween } from "./support.js";

function fires(cron: string, timezone: string, from: string, to: string) {
  return ticksBetween(scheduleOf(cron, { timezone }), at(from), at(to)).map((tick) => minuteOf(tick.runAfter));
}

test("scenario 1: a range of hours follows the clocks over a spring change", () => {
  expect(fires("0 7-8 * * *", "America/Los_Angeles", "2020-03-07T00:00", "2020-03-09T00:00")).toEqual([
    "2020-03-07T15:00",
    "2020-03-07T16:00",
    "2020-03-08T14:00",
    "2020-03-08T15:00",
  ]);
});

test("scenario 2: every two hours goes on through a gap, with no tick twice", () => {
  expect(fires("0 */2 * * *", "America/Toronto", "2023-03-12T03:00", "2023-03-12T12:00")).toEqual(
    ["03", "05", "07", "08", "10", "12"].map((hour) => `2023-03-12T${hour}:00`),
  );
});

test("scenario 3: a daily time that is skipped or repeated runs exactly once that day", () => {
  expect(fires("30 2 * * *", "America/New_York", "2024-03-10T05:00", "2024-03-11T04:00")).toEqual(["2024-03-10T07:30"]);
  expect(fires("30 1 * * *", "America/New_York", "2024-11-03T04:00", "2024-11-04T05:00")).toEqual(["2024-11-03T06:30"]);
});

test("scenario 4: a manual run just after a gap gets the whole day as its interval", () => {
  for (const kind of ["cron", "cron_data_interval"] as const) {
    const schedule = scheduleOf({ kind, cron: "0 2 * * *" }, { timezone: "America/New_York" });
    expect(spell(intervalOf(schedule, at("2024-03-10T07:30")))).toBe("2024-03-09T07:00 to 2024-03-10T07:00");
  }
});

test("scenario 5: every minute gives one tick per real minute through a repeated hour", () => {
  const schedule = scheduleOf("* * * * *", { timezone: "America/New_York" });
  for (let minute = at("2024-11-03T04:30"); minute < at("2024-11-03T07:30"); minute += MINUTE) {
    const previous = { start: minute - MINUTE, end: minute };
    expect(nextTick(schedule, previous, minute + 30_000)?.runAfter).toBe(minute + MINUTE);
  }
});

test("scenario 6: a missing midnight runs once, when the day begins", () => {
  expect(fires("0 0 * * *", "America/Sao_Paulo", "2014-10-18T04:00", "2014-10-20T01:00")).toEqual(["2014-10-19T03:00"]);
});

describe("agrees with a minute-by-minute evaluator", () => {
  const subset = (size: number) =>
    fc.uniqueArray(fc.integer({ min: 0, max: size - 1 }), { minLength: 1, maxLength: 5 });
  const everyHour = Array.from({ length: 24 }, (_, hour) => hour);
  const rules = fc.record({
    minutes: subset(60),
    hours: fc.oneof(subset(24), fc.subarray([0, 1, 2, 3, 4, 23], { minLength: 1 }), fc.constant(everyHour)),
    weekdays: fc.oneof(subset(7), fc.constant([0, 1, 2, 3, 4, 5, 6])),
  });

  function naiveTicks(walls: Map<number, number>, rule: { minutes: number[]; hours: number[]; weekdays: number[] }) {
    const matches = (wall: number) => {
      const date = new Date(wall);
      return (
        rule.minutes.includes(date.getUTCMinutes()) &&
        rule.hours.includes(date.getUTCHours()) &&
        rule.weekdays.includes(date.getUTCDay())
      );
    };
    if (rule.hours.length === 24) return [...walls].filter(([, wall]) => matches(wall)).map(([instant]) => instant);
    const lastShown = new Map<number, number>();
    for (const [instant, wall] of walls) {
      const expected = (walls.get(instant - MINUTE) ?? wall) + MINUTE;
      for (let skipped = expected; skipped < wall; skipped += MINUTE) {
        if (matches(skipped)) lastShown.set(skipped, instant + skipped - expected);
      }
      if (matches(wall)) lastShown.set(wall, instant);
    }
    return [...new Set(lastShown.values())].sort((a, b) => a - b);
  }

  test.each([
    ["America/New_York", "2024-03-10"],
    ["America/New_York", "2024-11-03"],
    ["Australia/Lord_Howe", "2024-10-06"],
    ["Australia/Lord_Howe", "2025-04-06"],
    ["America/Havana", "2024-11-03"],
    ["America/Santiago", "2024-09-08"],
    ["America/St_Johns", "2006-10-29"],
    ["Antarctica/Troll", "2024-10-27"],
    ["Pacific/Chatham", "2024-09-29"],
    ["Pacific/Apia", "2011-12-30"],
    ["Pacific/Kwajalein", "1969-09-30"],
    ["Asia/Kathmandu", "1986-01-01"],
    // These changes fall on or beside a bound between two cached eras.
    ["Asia/Jerusalem", "2023-03-24"],
    ["America/Cancun", "1998-08-02"],
    ["Antarctica/McMurdo", "2021-04-03"],
  ])("in %s around %s", (timezone, day) => {
    const zone = IANAZone.create(timezone);
    const [from, to] = [Date.parse(day) - 2 * DAY, Date.parse(day) + 3 * DAY];
    const walls = new Map<number, number>();
    for (let instant = from - MINUTE; instant <= to; instant += MINUTE) {
      walls.set(instant, instant + zone.offset(instant) * MINUTE);
    }
    expect(zone.offset(from)).not.toBe(zone.offset(to));

    const agrees = fc.property(rules, fc.integer({ min: from, max: to }), (rule, probe) => {
      const schedule = scheduleOf(`${rule.minutes} ${rule.hours} * * ${rule.weekdays}`, { timezone });
      const expected = naiveTicks(walls, rule).filter((instant) => instant >= from);
      const ticks = ticksBetween(schedule, from, to);
      expect(ticks.map((tick) => tick.runAfter)).toEqual(expected);
      expect(ticks.slice(1).map((tick) => tick.interval.start)).toEqual(expected.slice(0, -1));
      expect(ticksBetween(schedule, from, to, true)).toEqual(ticks.toReversed());

      const { end } = intervalOf(schedule, probe);
      expect(end < from ? undefined : end).toBe(expected.findLast((instant) => instant <= probe));
      const next = nextTick(schedule, { start: probe, end: probe }, probe);
      expect(next?.interval.start).toBe(end);
      expect(next?.runAfter).toBeGreaterThan(probe);
    });
    fc.assert(agrees, { seed: 1, numRuns: 40 });
  });
});
