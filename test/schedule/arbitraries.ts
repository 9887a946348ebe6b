import fc from "fast-check";
import type { Timetable } from "../../src/model/schedule.js";
import { HOUR, MINUTE } from "../../src/schedule/units.js";
import { at, scheduleOf } from "./support.js";

/** Five days around New York's spring clock change. */
export const instants = fc.integer({ min: at("2024-03-08T00:00"), max: at("2024-03-13T00:00") });

const cron = fc.constantFrom("*/20 * * * *", "30 2 * * *", "0,30 1-3 * * *", "0 */2 * * *", "@daily");
const period = fc.constantFrom(25 * MINUTE, HOUR, 7 * HOUR, 24 * HOUR);
const intervalMs = fc.constantFrom(0, 5 * HOUR);

const timetables = fc.oneof(
  fc.record({ kind: fc.constantFrom("cron", "cron_data_interval"), cron }),
  fc.record({ kind: fc.constant("cron_trigger"), cron, intervalMs }),
  fc.record({ kind: fc.constant("every"), everyMs: period }),
  fc.record({ kind: fc.constant("delta_trigger"), deltaMs: period, intervalMs }),
  fc.record({ kind: fc.constant("delta_data_interval"), deltaMs: period }),
);

export const schedules = fc
  .tuple(timetables, fc.option(instants, { freq: 2 }), fc.option(instants, { freq: 2 }), fc.boolean())
  .map(([timetable, start, end, catchup]) =>
    scheduleOf(timetable as Timetable, { timezone: "America/New_York", start, end, catchup }),
  );
