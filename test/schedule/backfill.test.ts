import fc from "fast-check";
import { expect, test } from "vitest";
import { backfillTicks } from "../../src/schedule/backfill.js";
import { intervalOf } from "../../src/schedule/timetable.js";
import { DAY, HOUR } from "../../src/schedule/units.js";
import { instants, schedules } from "./arbitraries.js";
import { at, minuteOf, scheduleOf, ticksBetween } from "./support.js";

test("backwards is forwards reversed, and either resumes from any of its ticks", () => {
  const property = fc.property(schedules, instants, instants, fc.nat(), (schedule, from, now, choice) => {
    const plan = (backwards: boolean, after: number | null) => [
      ...backfillTicks(schedule, { from, to: from + 2 * DAY, backwards, after }, now),
    ];
    const ticks = plan(false, null);
    expect(plan(true, null)).toEqual(ticks.toReversed());
    expect(ticks.filter((tick) => tick.interval.end >= now)).toEqual([]);
    if (ticks.length === 0) return;
    const index = choice % ticks.length;
    expect(plan(false, ticks[index].logicalDate)).toEqual(ticks.slice(index + 1));
    expect(plan(true, ticks[index].logicalDate)).toEqual(ticks.slice(0, index).reverse());
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a century of seconds is entered anywhere without walking it", () => {
  const schedule = scheduleOf("* * * * * *", { timezone: "Europe/Berlin" });
  const [to, after] = [at("2070-01-01T00:00"), at("2020-01-01T00:00")];
  const first = (backwards: boolean, after: number | null) =>
    backfillTicks(schedule, { from: 0, to, backwards, after }, to + DAY).next().value?.logicalDate;
  expect([first(true, null), first(true, after), first(false, after)]).toEqual([to, after - 1000, after + 1000]);
});

test("ten years of hourly ticks miss no hour", () => {
  const [from, to] = [at("2014-01-01T00:00"), at("2024-01-01T00:00")];
  const ticks = ticksBetween(scheduleOf("@hourly", { timezone: "America/New_York" }), from, to);
  expect(ticks.length).toBe((to - from) / HOUR + 1);
  expect(ticks.filter(({ interval }) => interval.end - interval.start !== HOUR)).toEqual([]);
});

test("outside the start and end, every keeps its anchor, and a date has the interval of a manual run", () => {
  const [start, end] = [at("2024-03-01T01:17"), at("2024-03-02T00:00")];
  const schedule = scheduleOf({ kind: "every", everyMs: 2 * DAY }, { start, end });
  const ticks = ticksBetween(schedule, at("2024-02-27T00:00"), at("2024-03-04T00:00"));
  expect(ticks.map((tick) => minuteOf(tick.logicalDate))).toEqual([
    "2024-02-28T01:17",
    "2024-03-01T01:17",
    "2024-03-03T01:17",
  ]);
  for (const tick of ticks) expect(intervalOf(schedule, tick.logicalDate)).toEqual(tick.interval);
});

test("once has a single tick, and no timetable has none", () => {
  const once = scheduleOf({ kind: "once" });
  expect(ticksBetween(once, HOUR, DAY).map((tick) => tick.logicalDate)).toEqual([HOUR]);
  expect([...backfillTicks(once, { from: HOUR, to: DAY, backwards: false, after: HOUR }, DAY)]).toEqual([]);
  expect(ticksBetween(scheduleOf(null), HOUR, DAY)).toEqual([]);
});
