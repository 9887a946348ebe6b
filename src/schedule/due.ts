import type { Interval, Schedule, Tick } from "../model/schedule.js";
import { Series } from "./series.js";
import { nextTick } from "./timetable.js";

interface History {
  /** The interval of the latest scheduled run. */
  previous: Interval | null;
  /** When the DAG was added, unpaused or rescheduled. */
  since: number;
}

/**
 * The tick to create a run for next, which may lie in the future. Both its due time and its logical date are later
 * than the previous tick's. `now` only chooses among ticks and never shifts them, so asking late loses none.
 */
export function dueTick(schedule: Schedule, history: History, now: number): Tick | null {
  const { timetable, start, catchup } = schedule;
  const { previous, since } = history;
  if (!timetable || timetable.kind === "once") return nextTick(schedule, previous, since);

  const series = new Series(timetable, schedule, originOf(schedule, history));
  const bounds: number[] = [];
  if (start !== null) bounds.push(series.seek(start, 1));
  if (previous) bounds.push(series.firstDueAfter(previous.end), series.after(previous.start + series.lead));
  if (!catchup || bounds.length === 0) bounds.push(series.firstDueAfter(since - 1));
  // This timetable's first answer is always "right now", which is the surprise run that we promise not to make.
  if (!catchup && timetable.kind === "delta_trigger" && start !== since) bounds.push(series.after(since));

  const end = schedule.end ?? Infinity;
  const first = Math.max(...bounds);
  if (first > end) return null;
  if (catchup) return series.tickAt(first);
  const latest = series.lastDueBy(now);
  return series.tickAt(Math.max(first, latest > end ? series.seek(end, -1) : latest));
}

/** A delta timetable goes on from the previous run, or else from its own first answer. */
function originOf(schedule: Schedule, { previous, since }: History): number {
  if (previous) return Math.max(previous.end, schedule.start ?? -Infinity);
  return nextTick({ ...schedule, end: null }, null, since)?.runAfter ?? since;
}
