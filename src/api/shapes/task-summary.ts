import * as z from "zod";
import type { InstanceState } from "../../model/records.js";
import type { TaskCount } from "../../store/views/instances.js";
import { integer, maybeIso, maybeNumber, maybeTime, secondsBetween, text } from "../fields.js";
import { groupBy } from "../lists.js";
import { InstanceStateShape } from "./instance.js";

/** A mapped task is shown in the first of these that any of its instances has. */
const URGENCY: InstanceState[] = [
  "failed",
  "upstream_failed",
  "up_for_retry",
  "awaiting_input",
  "running",
  "deferred",
  "up_for_reschedule",
  "scheduled",
  "none",
  "success",
  "skipped",
  "removed",
];

export const StateCounts = z.partialRecord(InstanceStateShape, integer);

export const TaskSummary = z
  .object({
    task_id: text,
    state: InstanceStateShape,
    mapped: StateCounts.nullable().describe("Its instances by state, once it has expanded."),
    try_number: integer,
    start_date: maybeTime,
    end_date: maybeTime,
    duration: maybeNumber,
  })
  .meta({ id: "TaskSummary" });

/** One entry per task of a run. */
export function summarizeTasks(counts: TaskCount[]): z.output<typeof TaskSummary>[] {
  return [...groupBy(counts, ({ task_id }) => task_id)].map(([task_id, parts]) => {
    const byState = Object.fromEntries(parts.map(({ state, count }) => [state, count]));
    const starts = parts.flatMap(({ started_at }) => started_at ?? []);
    const start = starts.length > 0 ? Math.min(...starts) : null;
    const over = parts.every(({ ended_at }) => ended_at !== null);
    const end = over ? Math.max(...parts.map(({ ended_at }) => ended_at ?? 0)) : null;
    return {
      task_id,
      state: URGENCY.find((state) => byState[state]) ?? "none",
      mapped: parts.some(({ last_index }) => last_index >= 0) ? byState : null,
      try_number: Math.max(...parts.map(({ try_number }) => try_number)),
      start_date: maybeIso(start),
      end_date: maybeIso(end),
      duration: secondsBetween(start, end),
    };
  });
}
