import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { checkScheduleCase, type ScheduleCase } from "../conformance/schedules.js";

const cases: ScheduleCase[] = readFileSync(new URL("../conformance/data/schedules.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

/** Our first ticks, in UTC, where Airflow's look wrong. A data interval runs from each to the next. */
const RIGHT_ANSWERS: Record<string, string> = {
  "dst/new_york-gap/no-catchup-now-near-shift/cron_trigger": "2024 03-09T07:30 03-10T07:30 03-11T06:30",
  "dst/new_york-gap/start-on-the-eve/cron_data_interval": "2024 03-09T07:30 03-10T07:30 03-11T06:30",
  "dst/new_york-gap/half-hours-around/cron_data_interval":
    "2024 03-10T06:00 03-10T06:30 03-10T07:00 03-10T07:30 03-11T05:00",
  "dst/new_york-overlap/no-catchup-now-near-shift/cron_trigger": "2024 11-02T05:30 11-03T06:30 11-04T06:30",
  "dst/berlin-gap/start-on-the-eve/cron_trigger": "2025 03-29T01:30 03-30T01:30 03-31T00:30",
  "dst/berlin-gap/no-catchup-now-near-shift/cron_trigger": "2025 03-29T01:30 03-30T01:30 03-31T00:30",
  "dst/berlin-gap/no-catchup-now-near-shift/cron_data_interval": "2025 03-28T01:30 03-29T01:30 03-30T01:30 03-31T00:30",
  "dst/berlin-overlap/no-catchup-now-near-shift/cron_trigger": "2025 10-25T00:30 10-26T01:30 10-27T01:30",
  "dst/lord_howe-gap/hourly/cron_trigger": "2024 10-05T12:30 10-05T13:30 10-05T14:30 10-05T16:00 10-05T17:00",
  "dst/lord_howe-gap/hourly/cron_data_interval": "2024 10-05T12:30 10-05T13:30 10-05T14:30 10-05T16:00 10-05T17:00",
  "dst/lord_howe-gap/every-20-minutes/cron_trigger":
    "2024 10-05T14:10 10-05T14:30 10-05T14:50 10-05T15:10 10-05T15:40 10-05T16:00",
  "dst/lord_howe-gap/no-catchup-now-near-shift/cron_trigger": "2024 10-04T15:45 10-05T15:45 10-06T15:15",
  "dst/lord_howe-gap/start-on-the-eve/cron_data_interval": "2024 10-04T15:45 10-05T15:45 10-06T15:15",
  "dst/lord_howe-gap/no-catchup-now-near-shift/cron_data_interval":
    "2024 10-03T15:45 10-04T15:45 10-05T15:45 10-06T15:15",
  "dst/lord_howe-overlap/every-20-minutes/cron_trigger":
    "2025 04-05T13:20 04-05T13:40 04-05T14:00 04-05T14:20 04-05T14:40 04-05T15:10 04-05T15:30 04-05T15:50",
  "dst/lord_howe-overlap/every-20-minutes/cron_data_interval":
    "2025 04-05T13:20 04-05T13:40 04-05T14:00 04-05T14:20 04-05T14:40 04-05T15:10 04-05T15:30 04-05T15:50",
  "dst/lord_howe-overlap/no-catchup-now-near-shift/cron_trigger": "2025 04-04T14:45 04-05T15:15 04-06T15:15",
  "dst/lord_howe-overlap/no-catchup-now-near-shift/cron_data_interval": "2025 04-03T14:45 04-04T14:45 04-05T15:15",
  "dst/santiago-gap/start-on-the-eve/cron_data_interval": "2024 09-07T04:00 09-08T04:00 09-09T03:00",
  "dst/santiago-overlap/no-catchup-now-near-shift/cron_trigger": "2025 04-05T02:30 04-06T03:30 04-07T03:30",
  "dst/cairo-gap/start-on-the-eve/cron_trigger": "2025 04-23T22:00 04-24T22:00 04-25T21:00",
  "dst/cairo-gap/start-on-the-eve/cron_data_interval": "2025 04-23T22:00 04-24T22:00 04-25T21:00",
  "dst/cairo-overlap/no-catchup-now-near-shift/cron_trigger": "2024 10-30T20:00 10-31T21:00 11-01T21:00",
  "dst/cairo-overlap/no-catchup-now-near-shift/cron_data_interval": "2024 10-29T20:00 10-30T20:00 10-31T21:00",
  "window/catchup-start-moved-past-previous/delta_trigger": "2024 03-01T00:00 03-01T06:00 03-01T12:00",
  "odd/february-30/cron_trigger": "refused",
};

function corrected(recorded: ScheduleCase): ScheduleCase {
  const answer = RIGHT_ANSWERS[recorded.id];
  if (answer === "refused") return { ...recorded, expect: { error: "never fires" } };
  const [year, ...times] = answer.split(" ");
  const ticks = times.map((time) => `${year}-${time}Z`);
  const runs =
    recorded.timetable === "cron_data_interval"
      ? ticks.slice(1).map((end, index) => [end, ticks[index], ticks[index], end])
      : ticks.map((tick) => [tick, tick, tick, tick]);
  return { ...recorded, limit: runs.length, expect: { runs } };
}

describe("as Airflow recorded", () => {
  for (const recorded of cases.filter(({ suspect }) => !suspect)) test(recorded.id, () => checkScheduleCase(recorded));
});

describe("where Airflow's answer is suspect", () => {
  for (const recorded of cases.filter(({ suspect }) => suspect)) {
    test(recorded.id, () => {
      expect(() => checkScheduleCase(recorded)).toThrow();
      checkScheduleCase(corrected(recorded));
    });
  }
});
