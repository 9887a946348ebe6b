import { expect, test } from "vitest";
import { describeSchedule, summarizeSchedule } from "../../src/schedule/describe.js";
import { scheduleOf } from "./support.js";

test.each([
  [null, undefined, null, "Only when triggered"],
  [{ kind: "once" }, undefined, "@once", "Once"],
  ["@daily", undefined, "0 0 * * *", "At 00:00 (Europe/Berlin)"],
  ["0 6 * * * 30", undefined, "0 6 * * * 30", "At 06:00:30 (Europe/Berlin)"],
  ["*/15 * * * *", undefined, "*/15 * * * *", "Every 15 minutes (Europe/Berlin)"],
  ["*/45 * * * *", undefined, "*/45 * * * *", "At 0 and 45 minutes past the hour (Europe/Berlin)"],
  ["*/90 * * * *", undefined, "*/90 * * * *", "Every hour (Europe/Berlin)"],
  ["0 */10 * * *", undefined, "0 */10 * * *", "At 00:00, 10:00 and 20:00 (Europe/Berlin)"],
  ["0 17 * * L5", undefined, "0 17 * * L5", "At 17:00, on the last Friday of the month (Europe/Berlin)"],
  [{ kind: "every", everyMs: 90_000 }, undefined, "every 90 seconds", "Every 90 seconds"],
  [{ kind: "delta_data_interval", deltaMs: 86_400_000 }, undefined, "every day", "Every day"],
  [null, { all: ["a", { any: ["b", "c"] }] }, "Asset", "After an update to a and (b or c)"],
  ["0 6 * * *", "orders", "Asset or 0 6 * * *", "At 06:00 (Europe/Berlin), or after an update to orders"],
])("%j with assets %j", (timetable, consumes, summary, description) => {
  const dag = { schedule: scheduleOf(timetable, { timezone: "Europe/Berlin" }), consumes };
  expect(summarizeSchedule(dag)).toBe(summary);
  expect(describeSchedule(dag)).toBe(description);
});
