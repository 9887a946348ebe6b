import type { Schedule, Tick } from "../model/schedule.js";
import { Series, tickOver } from "./series.js";

interface BackfillRange {
  from: number;
  to: number;
  backwards: boolean;
  /** Resume beyond this logical date, in the direction of travel. */
  after: number | null;
}

/** The ticks from `from` to `to`, both inclusive, that were due before `now`, whatever the schedule's start and end. */
export function* backfillTicks(
  schedule: Schedule,
  { from, to, backwards, after }: BackfillRange,
  now: number,
): Generator<Tick> {
  const { timetable } = schedule;
  if (!timetable) return;
  if (timetable.kind === "once") {
    if (after === null && from <= to && from < now) yield tickOver(from, from);
    return;
  }
  const series = new Series(timetable, schedule, from);
  let [earliest, latest] = [from, Math.min(to, series.lastDueBy(now - 1))];
  if (after !== null && backwards) latest = Math.min(latest, after + series.lead - 1);
  if (after !== null && !backwards) earliest = Math.max(earliest, after + series.lead + 1);

  const direction = backwards ? -1 : 1;
  let point = series.seek(backwards ? latest : earliest, direction);
  while (point >= earliest && point <= latest) {
    yield series.tickAt(point);
    point = series.seek(point + direction, direction);
  }
}
