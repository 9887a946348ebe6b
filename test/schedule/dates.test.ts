import fc from "fast-check";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { Refusal } from "../../src/model/errors.js";
import { dateIn, parseInstant, parseLogicalDate } from "../../src/schedule/dates.js";
import { HOUR } from "../../src/schedule/units.js";
import { at, scheduleOf } from "./support.js";

test.each([
  ["2024-03-01T06:30", "2024-03-01T11:30"],
  [" 2024-03-01 06:30:15\r\n", "2024-03-01T11:30:15"],
  ["2024-03-01t06:30:00z", "2024-03-01T06:30"],
  ["2024-03-01 06:30:00 UTC", "2024-03-01T06:30"],
  ["2024-03-01 06:30:00.123456+00:00", "2024-03-01T06:30:00.123"],
  ["2024-03-01T06:30:00,5+0530", "2024-03-01T01:00:00.500"],
  ["2024-03-01 06:30:00-08", "2024-03-01T14:30"],
  ["2024-03-10 02:30", "2024-03-10T07:30"],
  ["2024-11-03 01:30", "2024-11-03T06:30"],
  [new Date("2024-03-01T06:30Z"), "2024-03-01T06:30"],
])("%j in New York is %sZ", (text, instant) => {
  expect(parseInstant(text, "America/New_York", "start")).toBe(at(instant));
  expect(parseInstant(text, "America/New_York", "end")).toBe(at(instant));
});

test.each([
  ["2024-02-29", "UTC", "2024-02-29T00:00", "2024-02-29T23:59:59.999"],
  ["2024-03-10", "America/New_York", "2024-03-10T05:00", "2024-03-11T03:59:59.999"],
  ["2014-10-19", "America/Sao_Paulo", "2014-10-19T03:00", "2014-10-20T01:59:59.999"],
  ["2024-11-03", "America/Havana", "2024-11-03T04:00", "2024-11-04T04:59:59.999"],
  ["2025-04-05", "America/Santiago", "2025-04-05T03:00", "2025-04-06T03:59:59.999"],
])("%s in %s lasts from %sZ to %sZ", (date, timezone, start, end) => {
  expect(parseInstant(date, timezone, "start")).toBe(at(start));
  expect(parseInstant(date, timezone, "end")).toBe(at(end));
});

test.each([
  "01/02/2024",
  "2024-02-30",
  "2023-02-29T00:00Z",
  "2024-13-01",
  "2024-03-01T25:00",
  "2024-03-01T06:30+25:00",
  "2024-03-01T06:30 EST",
  "March 1, 2024",
  "2024",
  "",
  new Date(Number.NaN),
])("%j is refused, with the accepted forms", (text) => {
  expect(() => parseInstant(text, "UTC", "start")).toThrow(Refusal);
  expect(() => parseInstant(text, "UTC", "start")).toThrow("2024-03-01 06:30");
});

test.each([
  ["2024-03-01", "30 6,18 * * 1-5", "2024-03-01T05:30"],
  ["2024-03-02", "30 6,18 * * 1-5", "2024-03-01T23:00"],
  ["2024-03-01 05:00", "30 6,18 * * 1-5", "2024-03-01T04:00"],
  ["2024-03-01", { kind: "every", everyMs: 6 * HOUR }, "2024-03-01T00:00"],
  ["2024-03-01", null, "2024-02-29T23:00"],
] as const)("the run date %s of %j in Berlin is %sZ", (text, timetable, instant) => {
  expect(parseLogicalDate(text, scheduleOf(timetable, { timezone: "Europe/Berlin" }))).toBe(at(instant));
});

test("dateIn agrees with luxon", () => {
  const zones = fc.constantFrom("UTC", "Pacific/Kiritimati", "Africa/Casablanca", "America/St_Johns", "Asia/Gaza");
  const instants = fc.noBias(fc.integer({ min: at("1960-01-01T00:00"), max: at("2040-01-01T00:00") }));
  const property = fc.property(zones, instants, (zone, instant) => {
    expect(dateIn(zone, instant)).toBe(DateTime.fromMillis(instant, { zone }).toISODate());
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
